"""What the API does beside its requests: wake workers, take back lapsed leases, and clean up."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from decoct_api.service import Service
from decoct_store.cleanup import clean_up
from decoct_store.settings import ServiceSettings
from decoct_store.store import Store

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 2
_REST_SECONDS = 0.25  # a burst of submissions needs only one round
_CLEANING_SECONDS = 6 * 3600
_FIRST_CLEANING_SECONDS = 600
_MOST_WAKE_UPS = 16  # a slot that is awake goes on until the queue is empty


def reconcile(service: Service[Store]) -> None:
    service.store.leases.reclaim_lapsed()
    if queued := service.store.jobs.queued(_MOST_WAKE_UPS):
        for _ in range(queued - service.broker.waiting()):
            service.broker.wake()


@contextmanager
def reconciling(service: Service[Store], settings: ServiceSettings) -> Iterator[None]:
    stop = threading.Event()

    def keep_the_queue() -> None:
        while not stop.wait(_REST_SECONDS):
            service.new_work.wait(_INTERVAL_SECONDS)
            service.new_work.clear()
            _try("reconcile the queue", lambda: reconcile(service))

    def keep_clean() -> None:
        pause = _FIRST_CLEANING_SECONDS
        while not stop.wait(pause):
            _try("clean up", lambda: log.info("Bytes freed: %s", dict(clean_up(service.store, settings))))
            pause = _CLEANING_SECONDS

    for duty in (keep_the_queue, keep_clean):
        threading.Thread(target=duty, name=duty.__name__, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _try(what: str, action: Callable[[], None]) -> None:
    try:
        action()
    except Exception as error:  # whatever is down may be back by the next round
        log.warning("Could not %s: %s", what, error)
