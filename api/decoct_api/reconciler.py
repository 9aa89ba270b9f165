"""Puts right what a crash or a lost message left behind."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from decoct_api.service import Service
from decoct_store.store import Store

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 2


def reconcile(service: Service[Store]) -> None:
    service.store.leases.reclaim_lapsed()
    if service.store.jobs.any_queued() and not service.broker.waiting():
        service.broker.wake()


@contextmanager
def reconciling(service: Service[Store]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(_INTERVAL_SECONDS):
            try:
                reconcile(service)
            except Exception as error:  # whatever is down may be back by the next round
                log.warning("Could not reconcile the queue: %s", error)

    threading.Thread(target=repeat, name="reconciler", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
