import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest
import torch

from benchmarks.servers import children, eventually
from decoct import Client, DecoctError, load
from decoct_cli.spec_options import build_spec
from tests.services import DECOCT, LONGER, TINY, decoct, service


@pytest.fixture
def spec_file(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(TINY))
    return tmp_path / "spec.json"


def test_the_demo_beats_random_selection_and_leaves_only_its_results(tmp_path, home, monkeypatch):
    monkeypatch.setenv("DECOCT_DATABASE_URL", "not for the demo")
    result = decoct("demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    rows = (map(float, re.findall(r"([\d.]+) ±", line)) for line in result.stdout.splitlines() if "±" in line)
    assert [ours > baseline + 10 for ours, baseline in rows] == [True, True]
    assert len(load(tmp_path / "decoct-demo")) == 100
    assert not list(home.iterdir())


def test_flags_override_the_file_and_keep_the_settings_that_still_apply(spec_file):
    spec_file.write_text(json.dumps(TINY | {"guard": {"weight": 1}, "rdc": True}))
    spec = build_spec(
        spec_file, noise="human:worse", method="dm", network="resnet18", ipc=5, guard=True, rdc=False
    )
    assert spec == TINY | {
        "noise": {"kind": "human", "variant": "worse"},
        "network": "resnet18",
        "ipc": 5,
        "guard": {"weight": 1},
        "rdc": False,
    }


def test_set_reaches_into_names_and_switches():
    settings = ["method.steps=7", "guard.weight=0.5", "evaluation.split=validation", "network.width=8"]
    assert build_spec(method="dm", guard=True, settings=settings) == {
        "method": {"name": "dm", "steps": 7},
        "guard": {"weight": 0.5},
        "evaluation": {"split": "validation"},
        "network": {"width": 8},
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(spec_file, encoding):
    spec_file.write_text(json.dumps(TINY, indent=2), encoding=encoding, newline="\r\n")
    assert build_spec(spec_file) == TINY


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["run", "--dataset", "mnst"],
            "dataset: unknown data set 'mnst', and there is no such path; did you mean 'mnist'?",
        ),
        (["run", "missing.json"], "No such file or directory: 'missing.json'"),
        (["run", "--dataset", "digits", "--set", "ipc"], "--set takes KEY=VALUE"),
        (["jobs"], "Start one with `decoct serve`"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, home):
    result = decoct(*arguments, cwd=home)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr


def test_a_dry_run_prints_the_plan_and_writes_nothing(home):
    result = decoct("run", "--dataset", "cifar10", "--method", "dc", "--guard", "--dry-run", cwd=home)
    assert json.loads(result.stdout)["guard"]["weight"] == 0.39
    assert re.match(r"About \d+ (h|days) on two CPU cores", result.stderr)
    assert not list(home.iterdir())


def test_an_interrupted_run_goes_on_to_the_same_result(spec_file, tmp_path, home):
    spec_file.write_text(
        json.dumps(LONGER | {"rdc": {"epochs": 2}, "method": LONGER["method"] | {"steps": 300}})
    )
    with subprocess.Popen([DECOCT, "run", spec_file, "--out", tmp_path / "resumed"]) as interrupted:
        eventually(lambda: list(tmp_path.glob("resumed/.checkpoints/*/relabel-*")))
        interrupted.send_signal(signal.SIGINT)
    assert interrupted.returncode == 130
    assert list(tmp_path.glob("resumed/.checkpoints/*/condense-*"))
    for out in ("resumed", "whole"):
        assert decoct("run", spec_file, "--out", tmp_path / out).returncode == 0
    assert torch.equal(load(tmp_path / "resumed").images, load(tmp_path / "whole").images)
    assert len(list((tmp_path / "resumed").iterdir())) == 6


def test_a_result_is_replaced_only_on_request(spec_file, tmp_path):
    run = ("run", spec_file, "--out", tmp_path / "out", "--json")
    first = decoct(*run).stdout
    assert decoct(*run).stdout == first
    assert "holds another result" in decoct(*run, "--seed", 1).stderr
    assert json.loads((tmp_path / "out/report.json").read_text()) == json.loads(first)
    assert json.loads(decoct(*run, "--seed", 1, "--overwrite").stdout)["plan"]["seed"] == 1


def test_a_job_is_submitted_listed_and_deleted(embedded, spec_file, tmp_path, monkeypatch):
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    job_id = json.loads(decoct("submit", spec_file, "--out", tmp_path / "out", "--json").stdout)["id"]
    assert len(load(tmp_path / "out")) == 20
    assert decoct("jobs", "--limit", 1).stdout == f"{job_id}  succeeded  digits, dm, ipc 2, full\n"
    assert "1 × convnet, native to dm, width 8, 3 epochs" in decoct("jobs", "show", job_id).stdout
    assert decoct("jobs", "delete", job_id).returncode == 0
    assert "There is no job" in decoct("jobs", "show", job_id).stderr


def test_a_service_keeps_its_token_and_its_jobs_over_a_restart(home):
    with service("serve", home) as first:
        job_id, header = first.client.submit(TINY).id, first.http.headers["Authorization"]
        assert "running in" in decoct("serve", "--port", 0).stderr
    assert first.returncode == 0
    with pytest.raises(DecoctError, match="No service is running here"):
        Client()
    with service("serve", home) as second:
        assert second.http.headers["Authorization"] == header
        assert second.client.job(job_id).wait(90, progress=False).status == "succeeded"


def test_a_service_whose_worker_dies_stops_too(home):
    with service("serve", home) as server:
        os.kill(*children(server.pid), signal.SIGKILL)
        assert server.wait(60) == 1


def test_a_gpu_that_torch_cannot_use_fails_the_job_with_the_mend(home, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    with service("serve", home) as server, pytest.raises(DecoctError, match="a GPU that torch cannot use"):
        server.client.submit(TINY).wait(90, progress=False)


def test_a_taken_port_and_a_short_token_are_named(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another --port" in decoct("serve", "--port", taken.getsockname()[1]).stderr
    monkeypatch.setenv("DECOCT_ADMIN_TOKEN", "hunter2")
    refusal = decoct("api", "--port", 0).stderr
    assert "DECOCT_ADMIN_TOKEN" in refusal
    assert "at least 16 characters" in refusal
    assert "hunter2" not in refusal


def test_help_loads_nothing_heavy():
    code = (
        "import sys, decoct_cli.main; print({'httpx', 'pydantic', 'sqlalchemy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
