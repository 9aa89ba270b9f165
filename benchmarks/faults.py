"""Jobs on PostgreSQL, Redis and S3 with three workers, while every part is killed in turn.

python -m benchmarks.faults [--jobs 100] [--faults 50] [--seed 0]
"""

import argparse
import os
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import redis
import torch

from benchmarks.jobs import run
from benchmarks.servers import TOKEN, Lab, Server, busy_child, children, eventually, whole_lab
from decoct import Client, load
from decoct.job import Job

_NARROW = {"name": "convnet", "width": 8}


class Outcome(NamedTuple):
    faults: Counter[str]
    interrupted: int  # jobs that took more than one attempt
    violations: list[str]


def spec_of(seed: int) -> dict[str, Any]:
    """A teacher, images and a student, in about a second."""
    method = {
        "name": "auto",
        "steps": 60,
        "teachers": 1,
        "teacher_epochs": 2,
        "snapshots": 4,
        "mean_images": 16,
    }
    evaluation = {"runs": 1, "epochs": 20, "networks": [_NARROW], "baseline": False}
    return {
        "dataset": "digits",
        "method": method,
        "network": _NARROW,
        "ipc": 2,
        "evaluation": evaluation,
        "seed": seed,
    }


def faults_of(lab: Lab, lease_seconds: float, draw: random.Random) -> dict[str, Callable[[], object]]:
    def busy_worker() -> Server:
        return draw.choice([each for each in lab.workers if busy_child(each.process.pid)] or lab.workers)

    def kill_child() -> None:
        for child in children(busy_worker().process.pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)

    def freeze() -> None:
        (process := busy_worker().process).send_signal(signal.SIGSTOP)
        time.sleep(lease_seconds + 3)
        process.send_signal(signal.SIGCONT)

    return {
        "worker killed": lambda: busy_worker().restart(),
        "child killed": kill_child,
        "API killed": lab.api.restart,
        "worker frozen": freeze,
        "Redis flushed": lambda: redis.from_url(lab.environment["DECOCT_BROKER_URL"]).flushall(),
        "Redis killed": lab.redis.restart,
        "PostgreSQL killed": lab.postgres.restart,
        "storage killed": lab.storage.restart,
    }


def fault_run(job_count: int, fault_count: int, seed: int, lease_seconds: float = 6) -> Outcome:
    """Jobs are submitted between the faults, so that each fault meets work."""
    settings, draw = (
        {"DECOCT_LEASE_SECONDS": str(lease_seconds), "DECOCT_LOG_LEVEL": "warning"},
        random.Random(seed),
    )
    with whole_lab(3, settings) as lab, Client(lab.url, TOKEN) as client:
        faults, jobs = faults_of(lab, lease_seconds, draw), list[Job]()
        order = [name for _ in range(fault_count) for name in draw.sample(list(faults), len(faults))][
            :fault_count
        ]

        def unfinished() -> int:
            return sum(not (job.state.done or job.refresh().state.done) for job in jobs)

        for number, name in enumerate(order, start=1):
            due = -(-job_count * number // fault_count)
            jobs.extend(client.submit(spec_of(each)) for each in range(len(jobs), due))
            eventually(lambda: unfinished() <= 5, 300, pause=0.5)
            eventually(
                lambda: any(busy_child(each.process.pid) for each in lab.workers) or not unfinished(),
                300,
                pause=0.5,
            )
            time.sleep(draw.uniform(0, 4))
            faults[name]()
        eventually(lambda: not unfinished(), 600, pause=0.5)
        violations = [f"Job {job.id} {each}" for job in jobs for each in violations_of(job)]
        if len(list(client.jobs())) != job_count:
            violations.append("The number of jobs is wrong")
    return Outcome(Counter(order), sum(job.state.attempt > 1 for job in jobs), violations)


def violations_of(job: Job) -> Iterator[str]:
    ends = [
        each.data["status"]
        for each in job.events()
        if each.data.get("status", "queued") not in ("queued", "running")
    ]
    if ends != ["succeeded"] or job.report is None:
        yield f"ended as {ends}: {job.error}\n{job.log()}"
        return
    threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        job.download(served := Path(folder, "served"))  # which verifies every file
        torch.set_num_threads(1)
        undisturbed = run(job.state.spec, Path(folder))
        torch.set_num_threads(threads)
        if not torch.equal(load(served).images, load(folder).images):
            yield "has other images than an undisturbed run"
    if job.report["evaluations"][0]["clean"] != undisturbed.evaluations[0].clean.model_dump():
        yield "has another accuracy than an undisturbed run"


def recovery_seconds() -> float:
    """From kill -9 of a job's worker until it runs on another, at the default lease."""
    with whole_lab(3, {"DECOCT_LOG_LEVEL": "warning"}) as lab, Client(lab.url, TOKEN) as client:
        job = client.submit(spec_of(0), method={"name": "dm", "steps": 10**6})
        eventually(lambda: job.refresh().state.progress)
        next(each for each in lab.workers if busy_child(each.process.pid)).process.kill()
        killed = time.monotonic()
        eventually(lambda: "attempt 2: Stage" in job.log())
        return time.monotonic() - killed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"--jobs": 100, "--faults": 50, "--seed": 0}.items():
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    print(f"Running again {recovery_seconds():.1f} s after kill -9", flush=True)
    outcome = fault_run(options.jobs, options.faults, options.seed)
    print(f"{options.jobs} jobs, {outcome.interrupted} of them interrupted, by {dict(outcome.faults)}")
    if outcome.violations:
        raise SystemExit("\n".join(outcome.violations))
    print("Each ended once, with the result of an undisturbed run")


if __name__ == "__main__":
    main()
