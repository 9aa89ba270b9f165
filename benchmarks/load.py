"""The API on PostgreSQL, Redis and S3, with many jobs stored and many event streams open.

python -m benchmarks.load [--jobs 100000] [--streams 200] [--gigabytes 2]
"""

import argparse
import http.client
import json
import os
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import quantiles
from unittest.mock import patch

import sqlalchemy as sa

from benchmarks.faults import spec_of
from benchmarks.memory import resident_bytes
from benchmarks.servers import TOKEN, Lab, whole_lab
from decoct import Client
from decoct.resources import Limits, Progress
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store
from decoct_store.tables import jobs

_USERS = 5
_READS = 300
_SUBMITTERS = 4
_SUBMISSIONS = 2000


class Caller(http.client.HTTPConnection):
    """Far lighter than httpx, which matters where it shares cores with what it measures."""

    def __init__(self, lab: Lab, token: str) -> None:
        super().__init__(lab.url.removeprefix("http://"))
        self.token = token

    def ask(self, path: str, body: object = None, **headers: str) -> http.client.HTTPResponse:
        headers |= {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        self.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None, headers)
        if (answer := self.getresponse()).status >= 300:
            raise RuntimeError(answer.read())
        return answer


def fill(store: Store, job_id: str, count: int) -> None:
    """With copies of a finished job, shared out among the users."""
    number = sa.func.generate_series(1, count).column_valued("number", joins_implicitly=True)
    own = {"id": sa.func.concat("copy", number), "owner": sa.func.concat("user", number % _USERS)}
    columns = {each.name: each for each in jobs.c if each.name not in ("position", "idempotency_key")} | own
    with store.database.writing() as connection:
        copies = sa.select(*columns.values()).where(jobs.c.id == job_id)
        connection.execute(sa.insert(jobs).from_select(list(columns), copies))
    with store.database.reading() as connection:  # what PostgreSQL would otherwise do during the timings
        connection.execute(sa.text("VACUUM ANALYZE"))
        connection.execute(sa.text("CHECKPOINT"))


@contextmanager
def streaming(lab: Lab, store: Store, count: int) -> Iterator[None]:
    """Three jobs that report each second, and streams that follow them. No engine competes for the cores."""
    for seed in range(3):
        store.jobs.submit(spec_of(seed), {})
    leases, stop = [lease for _ in range(3) if (lease := store.leases.claim())], threading.Event()
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        streams = [
            stack.enter_context(closing(Caller(lab, TOKEN))).ask(
                f"/jobs/{leases[n % 3].job_id}/events", Accept="text/event-stream"
            )
            for n in range(count)
        ]

        def report() -> None:
            while not stop.wait(1):
                for lease in leases:
                    lease.renew()
                    lease.report_progress(Progress(stage="condense", done=1, total=2), as_event=True)

        reporting = pool.submit(report)
        try:
            yield
        finally:
            stop.set()
        reporting.result()
        for lease in leases:
            lease.fail("over")
        print(
            f"Each of {count} streams had at least "
            f"{min(each.read().count(b'event: progress') for each in streams)} events"
        )


def time_reads(name: str, caller: Caller, path: Callable[[], str]) -> None:
    times = []
    for _ in range(_READS):
        started = time.perf_counter()
        caller.ask(path()).read()
        times.append(1000 * (time.perf_counter() - started))
    cuts = quantiles(times, n=20)
    print(f"{name}: median {cuts[9]:.1f} ms, 95th percentile {cuts[18]:.1f} ms", flush=True)


def time_submissions(lab: Lab, tokens: list[str]) -> None:
    def submit(token: str) -> None:
        with closing(Caller(lab, token)) as caller:
            for seed in range(_SUBMISSIONS // _SUBMITTERS):
                caller.ask(
                    "/jobs",
                    {"dataset": "cifar10", "rdc": True, "seed": seed},
                    **{"Idempotency-Key": str(seed)},
                ).read()

    started = time.perf_counter()
    with ThreadPoolExecutor(_SUBMITTERS) as pool:
        list(pool.map(submit, tokens[:_SUBMITTERS]))
    print(f"{_SUBMISSIONS / (time.perf_counter() - started):.0f} submissions a second", flush=True)


def weigh_download(lab: Lab, store: Store, size: int) -> None:
    store.jobs.submit({}, {})
    lease = store.leases.claim()
    assert lease is not None
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "large")).touch()
        os.truncate(file, size)
        lease.succeed(Limits(), [file])
    before, received = resident_bytes("VmRSS", lab.api.process.pid), 0
    answer = Caller(lab, TOKEN).ask(f"/jobs/{lease.job_id}/artifacts/large")
    while chunk := answer.read(1 << 20):
        received += len(chunk)
    added = resident_bytes("VmHWM", lab.api.process.pid) - before
    print(f"A download of {received / 1e9:.1f} GB added {added / 1e6:.0f} MB to the API", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"--jobs": 100_000, "--streams": 200, "--gigabytes": 2}.items():
        parser.add_argument(name, type=int, default=default)
    options, draw = parser.parse_args(), random.Random(0)
    settings = {"DECOCT_LOG_LEVEL": "warning", "DECOCT_LEASE_SECONDS": "600"}
    with (
        whole_lab(1, settings) as lab,
        patch.dict(os.environ, lab.environment),
        Client(lab.url, TOKEN) as client,
    ):
        first = client.submit(spec_of(0), rdc={"epochs": 6}, attacks=["linf"]).wait(progress=False)
        lab.workers[0].process.kill()
        store, tokens = (
            Store(ServiceSettings()),
            [client.people.make_token(f"user{n}").token for n in range(_USERS)],
        )
        fill(store, first.id, options.jobs)
        weigh_download(lab, store, options.gigabytes * 10**9)
        with streaming(lab, store, options.streams):
            user = Caller(lab, tokens[0])
            time_reads("A job", user, lambda: f"/jobs/copy{draw.randrange(_USERS, options.jobs, _USERS)}")
            time_reads("A page of 50", user, lambda: f"/jobs?cursor={draw.randrange(options.jobs)}")
            time_reads(
                "A page by status", user, lambda: f"/jobs?status={draw.choice(['failed', 'succeeded'])}"
            )
            time_submissions(lab, tokens)


if __name__ == "__main__":
    main()
