"""What ends a job early, and what it leaves to read."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from benchmarks.servers import children, eventually
from decoct import Client, JobFailed
from decoct_worker.scratch import drop_abandoned_scratch, scratch_folder
from tests.services import LONGER, TINY, decoct


def test_a_job_fails_at_its_users_cap_and_goes_on_once_that_is_lifted(embedded):
    client = Client(embedded.client.url, embedded.client.people.make_token("capped").token)
    embedded.client.people.limit("capped", most_job_hours=1 / 3600)
    with pytest.raises(JobFailed, match="has run for its"):
        (job := client.submit(LONGER)).wait(90, progress=False)
    embedded.client.people.limit("capped", most_job_hours=None)
    assert job.retry().wait(120, progress=False).error is None


def test_a_job_that_cannot_fit_fails_at_once_with_the_estimate(embedded):
    spec = {"dataset": "imagenette", "network": {"width": 1024, "depth": 6, "growth": 2}, "method": "idm"}
    assert embedded.client.plan(spec)["memory_bytes"] > 2**40
    with pytest.raises(JobFailed, match=r"needs at least [\d,.]+ GiB .* lower method.pool_size"):
        (job := embedded.client.submit(spec)).wait(90, progress=False)
    assert job.state.attempt == 1


def test_the_log_holds_what_a_crash_wrote_and_repeated_crashes_fail_the_job(embedded, monkeypatch):
    job = embedded.client.submit(TINY, method={"name": "dm", "steps": 10**6})
    for attempt in (1, 2, 3):
        eventually(lambda attempt=attempt: f"attempt {attempt}: Stage condense" in job.log())
        (worker,) = children(embedded.pid)
        os.kill(*children(worker), signal.SIGSEGV)
    with pytest.raises(JobFailed, match=r"broke off 3 times.*code -11"):
        job.wait(60, progress=False)
    monkeypatch.setenv("DECOCT_HOME", str(embedded.home))
    eventually(lambda: "attempt 3: Is over" in job.log())
    assert decoct("jobs", "log", job.id).stdout.count("Segmentation fault") == 3


def test_only_a_dead_workers_scratch_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (abandoned := tmp_path / "decoct-attempt-left").mkdir()
    with scratch_folder() as used:
        for folder in (abandoned, used.parent):
            os.utime(folder, (0, time.time() - 3600))
        drop_abandoned_scratch()
        assert (abandoned.exists(), used.exists()) == (False, True)


def test_a_waiting_process_that_has_died_costs_the_next_job_no_attempt(embedded):
    last = embedded.client.submit(TINY).wait(90, progress=False)
    eventually(lambda: "Is over" in last.log())
    (worker,) = children(embedded.pid)
    (waiting,) = eventually(lambda: children(worker))
    os.kill(waiting, signal.SIGKILL)
    status = Path(f"/proc/{waiting}/status")
    eventually(lambda: not status.exists() or re.search(r"(?s)zombie.*Threads:\s1\n", status.read_text()))
    assert embedded.client.submit(TINY).wait(90, progress=False).state.attempt == 1
