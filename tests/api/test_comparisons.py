"""Comparisons and the task `evaluate`, through a service."""

import csv
import io
import json

import numpy as np
import pytest

from decoct import ServiceError
from tests.services import TINY, decoct

SCORING = {"task": "evaluate", "dataset": "digits", "evaluation": TINY["evaluation"]}


def test_a_comparison_reuses_jobs_and_keeps_its_table_when_cells_fail(embedded, tmp_path, monkeypatch):
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    variants = {
        "good": {},
        "diverging": {"method": {"image_rate": 1e6}},
        "impossible": {"method": "random", "guard": True},
    }
    spec = {"base": TINY | {"seed": 41}, "axes": {"variant": variants}}
    first = embedded.client.compare(spec, axes={"seed": [41]})
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    assert "3 jobs" in decoct("compare", tmp_path / "spec.json", "--dry-run").stderr
    command = decoct("compare", tmp_path / "spec.json", "--out", tmp_path / "out")
    assert command.returncode == 1
    assert "3 jobs, 1 of them reused" in command.stderr
    assert "diverging: failed: The condense stage diverged" in command.stdout
    assert "impossible: refused: guard: random synthesises nothing" in command.stdout

    job = embedded.client.job(first.wait(progress=False).state.cells[0].job)
    good, *others = csv.DictReader(io.StringIO(next((tmp_path / "out").glob("*.csv")).read_text()))
    assert float(good["clean"]) == pytest.approx(100 * job.report["evaluations"][0]["clean"]["mean"])
    assert float(good["bytes"]) == job.state.artifacts[0].bytes
    assert [row["sets"] for row in others] == ["0", "0"]

    job.delete()
    assert first.refresh().state.cells[0].status == "deleted"
    first.delete()
    assert first.id not in [each.id for each in embedded.client.comparisons()]


def test_a_comparison_of_which_nothing_can_run_is_refused(embedded):
    with pytest.raises(ServiceError, match="did you mean 'digits'") as refusal:
        embedded.client.compare(base={"dataset": "digit"}, axes={"ipc": [1, 2]})
    assert refusal.value.status == 422


def test_cancelling_a_comparison_spares_the_jobs_that_it_reused(embedded):
    base = TINY | {"method": {"name": "dm", "steps": 10**6}}
    first, second = (embedded.client.compare(base=base, axes={"seed": seeds}) for seeds in ([1], [1, 2]))
    reused, own = second.cancel().state.cells
    assert (reused.status in ("queued", "running"), own.status) == (True, "cancelled")
    assert first.cancel().wait(60, progress=False).state.cells[0].status == "cancelled"


def test_an_earlier_jobs_set_faces_new_attacks(embedded, finished_job, tmp_path):
    job = embedded.client.submit(SCORING, source=finished_job.id, attacks=["fgsm"]).wait(90, progress=False)
    again, first = job.report["evaluations"][0], finished_job.report["evaluations"][0]
    assert (again["clean"], again["attacks"][0]["name"]) == (first["clean"], "fgsm")
    assert job.state.artifacts[0] == finished_job.state.artifacts[0]
    with pytest.raises(ServiceError, match="this set was made from digits"):
        embedded.client.submit(SCORING, source=job.id, dataset="mnist")
    with pytest.raises(ServiceError, match="source: There is no job '/etc/passwd'"):
        embedded.client.submit(SCORING, source="/etc/passwd")


def test_an_uploaded_set_is_scored_and_can_be_deleted(embedded, tmp_path):
    np.savez(
        tmp_path / "theirs.npz", images=np.random.default_rng(0).random((20, 8, 8)), labels=np.arange(20) % 10
    )
    set_id = embedded.client.upload_set(tmp_path / "theirs.npz")
    assert embedded.client.upload_set(tmp_path / "theirs.npz") == set_id
    job = embedded.client.submit(SCORING, source=set_id).wait(90, progress=False)
    assert (job.state.plan["ipc"], job.state.plan["source"]["label"]) == (2, "theirs.npz")
    assert embedded.http.delete(f"/sets/{set_id}").status_code == 204
    assert embedded.http.get("/sets").json()["items"] == []

    refusal = embedded.http.post("/sets", content=b"not a set" * 200_000)
    assert (refusal.status_code, "neither safetensors nor npz" in refusal.json()["detail"]) == (422, True)
