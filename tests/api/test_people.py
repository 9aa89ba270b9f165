import httpx
import numpy as np
import pytest

from benchmarks.servers import eventually
from decoct import Client, ServiceError
from tests.services import TINY, decoct
from tests.uploads import IMAGES, LABELS, npz, written


def client_of(embedded, user):
    return Client(embedded.client.url, embedded.client.people.make_token(user).token)


def test_nothing_of_one_user_exists_for_another(embedded, tmp_path):
    ada, token = client_of(embedded, "ada"), embedded.client.people.make_token("bo")
    dataset = ada.add_dataset(IMAGES, LABELS, name="private").wait(60, progress=False)
    comparison = ada.compare(base=TINY | {"dataset": "private"}, axes={"seed": [0]}).wait(90, progress=False)
    upload = written(npz(images=np.zeros((10, 8, 8)), labels=np.arange(10)), tmp_path / "set.npz")
    job_id, set_id = comparison.state.cells[0].job, ada.upload_set(upload)
    names = {"job_id": job_id, "comparison_id": comparison.id, "set_id": set_id, "token_id": token.id}
    names |= {"kind": "md", "file": "preview.png", "user": "bo", "worker_id": "a"}

    with httpx.Client(
        base_url=ada.url, headers={"Authorization": f"Bearer {token.token}"}, trust_env=False
    ) as http:
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            for method in methods:
                for name in ("private", "ada:private", "report.json") if "{" in path else ():
                    status = http.request(method, path.format(**names, name=name), json={}).status_code
                    assert status == (403 if path.startswith(("/tokens", "/users", "/workers")) else 404), (
                        method,
                        path,
                    )
        for path in ("/jobs", "/comparisons", "/sets", "/datasets"):
            assert http.get(path).json()["items"] == []
        assert [
            http.get("/tokens").status_code,
            http.post("/tokens", json={"user": "admin"}).status_code,
        ] == [403, 403]
        assert [each["name"] for each in http.get("/users").json()["items"]] == ["bo"]

    bo = Client(ada.url, token.token)
    for spec in (
        {"dataset": "privat"},
        {"dataset": "ada:private"},
        *({"dataset": "digits", "task": "evaluate", "source": each} for each in (job_id, set_id)),
    ):
        with pytest.raises(ServiceError, match=r"unknown data set|There is no") as refusal:
            bo.plan(spec)
        assert "mean 'private'" not in str(refusal.value)
    assert bo.upload_set(upload) != set_id
    assert embedded.client.job(job_id).state.owner == "ada"
    assert embedded.client.dataset("ada:private").state.id == dataset.state.id


def test_a_shared_data_set_can_be_used_but_not_changed(embedded):
    cy, di = client_of(embedded, "cy"), client_of(embedded, "di")
    cy.add_dataset(IMAGES, LABELS, name="birds").wait(60, progress=False)
    assert di.add_dataset(IMAGES // 2, LABELS, name="birds").name == "birds@1"
    cy.share_dataset("birds")
    assert [each.name for each in di.datasets()] == ["birds@1", "cy:birds@1"]
    assert (
        di.submit(TINY, dataset="cy:birds").wait(90, progress=False).report["dataset"]["digest"]
        == cy.dataset("birds").state.digest
    )
    for change in (
        di.delete_dataset,
        di.share_dataset,
        lambda name: di.correct_dataset(name, {"0.png": "1"}),
    ):
        with pytest.raises(ServiceError, match="is cy's to change"):
            change("cy:birds")
    job = di.submit(TINY, dataset="cy:birds", method={"name": "dm", "steps": 10**6}).cancel()
    eventually(lambda: job.refresh().state.done)
    cy.share_dataset("birds", shared=False)
    with pytest.raises(ServiceError, match="no longer shared"):
        job.retry()
    assert [each.name for each in di.datasets()] == ["birds@1"]


def test_a_comparison_reuses_no_other_users_job_and_is_refused_whole_past_a_limit(embedded):
    ed, flo = client_of(embedded, "ed"), client_of(embedded, "flo")
    made = [each.compare(base=TINY, axes={"seed": [77]}) for each in (ed, flo)]
    assert len({each.cancel().state.cells[0].job for each in made}) == 2
    embedded.client.people.limit("ed", most_queued=2)
    with pytest.raises(ServiceError, match="you may have 2") as refusal:
        ed.compare(base=TINY, axes={"seed": [1, 2, 3]})
    assert (refusal.value.status, len(list(ed.jobs()))) == (429, 1)


def test_the_commands_make_limit_and_revoke(embedded, monkeypatch):
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    gus = Client(embedded.client.url, decoct("tokens", "make", "gus").stdout)
    limited = decoct("users", "limit", "gus", "--set", "most_hours=10", "--set", "most_queued=null")
    assert limited.stdout == "gus: 0 running, 0 queued, 0 GB, 0 of 10 h\n"
    assert decoct("tokens", "revoke", decoct("tokens").stdout.split()[0]).returncode == 0
    with pytest.raises(ServiceError, match="not valid"):
        gus.people.users()
