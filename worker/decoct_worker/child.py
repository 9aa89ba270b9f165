"""One attempt at a job, from inside: the engine, with the store as its host."""

import logging
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch._dynamo  # every optimiser imports it, and here no job waits for that
from numpy.typing import NDArray
from sqlalchemy.exc import DBAPIError

from decoct.errors import DecoctError
from decoct.plan import BasePlan, ScoringPlan, read_plan
from decoct.resources import Progress
from decoct_core import pipeline
from decoct_core.data.library import Library
from decoct_core.device import pick_device
from decoct_core.host import Host, Stopped
from decoct_report.files import write_files
from decoct_report.preview import as_png, sheet_of
from decoct_store.cache import SharedCache
from decoct_store.dataset_copies import local_copy
from decoct_store.leases import Lease
from decoct_store.objects import cache_prefix, glimpse_key
from decoct_store.outages import OUTAGES
from decoct_store.store import Store
from decoct_worker.attempt import run_attempt
from decoct_worker.slots import visible_gpus

log = logging.getLogger("decoct_worker.child")


@dataclass(frozen=True)
class FencedCheckpoints:
    lease: Lease

    def get(self, name: str) -> bytes | None:
        return self.lease.load_checkpoint(name)

    def put(self, name: str, data: bytes) -> None:
        try:
            self.lease.save_checkpoint(name, data)
        except OUTAGES as error:
            # No reason to throw away the work since the last one.
            log.warning("A checkpoint was not saved: %s", error)


class ProgressWriter:
    """The job's row is always current. Events thin out with time, so a day's job has under a thousand."""

    def __init__(self, lease: Lease) -> None:
        self.lease, self.stage = lease, ""
        self.started = self.next_event = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if progress.stage != self.stage:
            self.stage = progress.stage
            log.info("Stage %s, from step %d of %d", progress.stage, progress.done, progress.total)
        now = time.monotonic()
        as_event = now >= self.next_event or progress.done in (0, progress.total)
        if as_event:
            self.next_event = now + max(1, (now - self.started) / 100)
        with suppress(DBAPIError):  # the work goes on through a restart of the database
            self.lease.report_progress(progress, as_event=as_event)


def attempt(store: Store, lease: Lease, out: Path) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    plan = read_plan(lease.plan())
    if pick_device().type == "cpu" and visible_gpus():
        raise DecoctError(
            "The worker has a GPU that torch cannot use. Update its NVIDIA driver, "
            'or start it with CUDA_VISIBLE_DEVICES="" to use the CPU'
        )
    imported, source = local_copy(store, plan.dataset.id) if plan.dataset.id else None, None
    if isinstance(plan, ScoringPlan) and plan.source:
        (out / "source").mkdir()
        source = store.sets.fetch(plan.source.name, out / "source")

    def planned(placed: BasePlan) -> None:
        log.info("Runs on %s, with %s thread(s), %s", placed.device, placed.threads, placed.arithmetic)
        lease.record_plan(placed.model_dump(mode="json"))

    def glimpse(images: NDArray[Any], labels: NDArray[Any]) -> None:
        with suppress(*OUTAGES):
            store.objects.put(glimpse_key(lease.job_id), as_png(sheet_of(images, labels)))

    cache = SharedCache(store.database, store.objects, cache_prefix(plan.dataset.id))
    host = Host(
        cache, FencedCheckpoints(lease), ProgressWriter(lease), stop.is_set, planned=planned, glimpse=glimpse
    )
    try:
        report = pipeline.run(plan, Library.of_this_machine(imported), host, out, source)
        lease.succeed(report, write_files(report, out))
        log.info("Succeeded")
    except Stopped:
        log.info("Stopped at a checkpoint")
        lease.release()
    except torch.OutOfMemoryError, MemoryError:
        lease.fail("The job ran out of memory; lower ipc or the network's width")


if __name__ == "__main__":
    run_attempt(attempt)
