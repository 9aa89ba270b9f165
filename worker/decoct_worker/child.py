"""One attempt at a job, from inside: the engine, with the store as its host."""

import logging
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from obstore.exceptions import BaseError as StorageError
from sqlalchemy.exc import DBAPIError

from decoct.errors import DecoctError
from decoct.plan import ScoringPlan, read_plan
from decoct.resources import Progress
from decoct_core import pipeline
from decoct_core.data.library import Library
from decoct_core.host import Host, Stopped
from decoct_report.files import write_files
from decoct_store.dataset_copies import local_copy
from decoct_store.leases import Lease
from decoct_store.objects import Objects, cache_prefix
from decoct_store.store import Store
from decoct_worker.attempt import run_attempt
from decoct_worker.slots import visible_gpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedCache:
    objects: Objects
    prefix: str

    def get(self, name: str) -> bytes | None:
        return self.objects.get(f"{self.prefix}/{name}")

    def put(self, name: str, data: bytes) -> None:
        self.objects.put(f"{self.prefix}/{name}", data)


@dataclass(frozen=True)
class FencedCheckpoints:
    lease: Lease

    def get(self, name: str) -> bytes | None:
        return self.lease.load_checkpoint(name)

    def put(self, name: str, data: bytes) -> None:
        try:
            self.lease.save_checkpoint(name, data)
        except (DBAPIError, StorageError, OSError) as error:
            # No reason to throw away the work since the last one.
            log.warning("Job %s: a checkpoint was not saved: %s", self.lease.job_id, error)


class ProgressWriter:
    """The job's row is always current. Events thin out with time, so a day's job has under a thousand."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.started = self.next_event = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        as_event = now >= self.next_event or progress.done in (0, progress.total)
        if as_event:
            self.next_event = now + max(1, (now - self.started) / 100)
        with suppress(DBAPIError):  # the work goes on through a restart of the database
            self.lease.report_progress(progress, as_event=as_event)


def attempt(store: Store, lease: Lease, out: Path) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    plan = pipeline.placed(read_plan(lease.plan()))
    lease.record_plan(plan.model_dump(mode="json"))
    if plan.device == "cpu" and visible_gpus():
        raise DecoctError(
            "The worker has a GPU that torch cannot use. Update its NVIDIA driver, "
            'or start it with CUDA_VISIBLE_DEVICES="" to use the CPU'
        )
    imported, source = local_copy(store, plan.dataset.id) if plan.dataset.id else None, None
    if isinstance(plan, ScoringPlan) and plan.source:
        (out / "source").mkdir()
        source = store.sets.fetch(plan.source.name, out / "source")

    cache = SharedCache(store.objects, cache_prefix(plan.dataset.id))
    host = Host(cache, FencedCheckpoints(lease), ProgressWriter(lease), stop.is_set)
    try:
        report = pipeline.run(plan, Library.of_this_machine(imported), host, out, source)
        lease.succeed(report, write_files(report, out))
    except Stopped:
        lease.release()
    except (torch.OutOfMemoryError, MemoryError):
        lease.fail("The job ran out of memory; lower ipc or the network's width")


if __name__ == "__main__":
    run_attempt(attempt)
