"""Separate API and worker processes on PostgreSQL, Redis and S3."""

import json
import os
import signal
from pathlib import Path

import pytest
import redis
import safetensors.torch
import torch
from torch import nn

from benchmarks.servers import busy_child, eventually
from decoct import JobFailed, load
from decoct_store.broker import Broker
from tests.engine import digits
from tests.services import LONGER, TINY, decoct


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def under_way(job, attempt=1, beyond=0):
    def stepping():
        state = job.refresh().state
        return state.attempt == attempt and state.progress and state.progress.done > beyond

    eventually(stepping)


def train_and_score(images, labels, preprocess, seed):
    """DC's recipe, in plain PyTorch."""
    torch.manual_seed(seed)
    layers = []
    for channels, pool in [(1, 2), (128, 2), (128, 1)]:
        norm = nn.InstanceNorm2d(128, affine=True)
        layers += [nn.Conv2d(channels, 128, 3, padding=1), norm, nn.ReLU(), nn.AvgPool2d(pool)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 10))
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)
    for epoch in range(300):
        optimizer.param_groups[0]["lr"] = 0.01 if epoch < 150 else 0.001
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(preprocess(images)), labels).backward()
        optimizer.step()
    test = digits().test
    predicted = network(preprocess(torch.from_numpy(test.images) / 255)).argmax(1)
    return (predicted.numpy() == test.labels).mean()


def test_a_set_from_plain_http_trains_to_the_reported_accuracy_in_plain_pytorch(lab):
    lab.start_worker()
    spec = {
        "dataset": "digits",
        "method": {"name": "dc", "steps": 30},
        "ipc": 3,
        "effort": "quick",
        "evaluation": {"protocol": "native", "runs": 2},
    }
    url = lab.http.post("/jobs", json=spec).headers["location"]
    job = eventually(lambda: (state := lab.http.get(url).json())["done"] and state, seconds=180)
    stored = safetensors.torch.load(lab.http.get(f"{url}/artifacts/condensed.safetensors").content)

    def normalise(pixels):
        return (pixels - stored["mean"]) / stored["std"]

    ours = sum(train_and_score(stored["images"], stored["labels"], normalise, seed) for seed in range(2)) / 2
    reported = job["report"]["evaluations"][0]["clean"]["mean"]
    assert reported > 0.8
    assert ours == pytest.approx(reported, abs=0.03)


def test_a_job_outlives_every_kind_of_interruption_and_equals_an_undisturbed_run(lab, tmp_path):
    first, job = lab.start_worker(), lab.client.submit(LONGER)
    under_way(job)
    assert job.state.plan["device"] == "cpu"

    with pytest.raises(JobFailed, match="was cancelled"):
        job.cancel().wait(60, progress=False)
    assert job.state.progress.done < job.state.progress.total
    under_way(job.retry(), attempt=2, beyond=job.state.progress.done)

    first.terminate()  # hands the job over
    assert first.wait(60) == 0
    assert job.refresh().status == "queued"
    second = lab.start_worker()
    eventually(lambda: job.refresh().state.attempt == 3)

    os.kill(eventually(lambda: busy_child(second.pid)), signal.SIGKILL)
    eventually(lambda: job.refresh().state.attempt == 4)

    orphan = eventually(lambda: busy_child(second.pid))
    second.kill()
    eventually(lambda: is_gone(orphan))
    lab.start_worker()
    job.wait(120, progress=False).download(tmp_path / "resumed")

    assert job.state.attempt == 5
    steps = [each.data["done"] for each in job.events() if each.data.get("stage") == "condense"]
    assert steps.count(0) == 1  # no attempt started over
    (tmp_path / "spec.json").write_text(json.dumps(LONGER))
    assert decoct("run", tmp_path / "spec.json", "--out", tmp_path / "whole").returncode == 0
    assert torch.equal(load(tmp_path / "resumed").images, load(tmp_path / "whole").images)


def test_a_job_that_outlasts_its_lease_runs_once_whatever_the_broker_does(lab, redis_url):
    job = lab.client.submit(LONGER)
    eventually(redis.from_url(redis_url).keys)
    redis.from_url(redis_url).flushall()  # the wake-up is lost
    lab.start_worker()
    lab.start_worker()
    under_way(job)
    for _ in range(3):
        Broker(redis_url).wake()  # and now there are too many
    assert job.wait(120, progress=False).state.attempt == 1


def test_a_frozen_worker_loses_its_job_to_another(lab):
    frozen, job = lab.start_worker(), lab.client.submit(TINY | {"method": TINY["method"] | {"steps": 10**6}})
    under_way(job)
    child = busy_child(frozen.pid)
    frozen.send_signal(signal.SIGSTOP)
    eventually(lambda: is_gone(child))
    lab.start_worker()
    eventually(lambda: job.refresh().state.attempt == 2)
    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: not busy_child(frozen.pid))
    assert (job.refresh().status, job.state.attempt) == ("running", 2)
