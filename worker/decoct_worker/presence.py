"""Telling the service that this worker's slots are alive."""

import logging
import platform
import threading
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.exc import DBAPIError

from decoct_store.workers import Workers
from decoct_worker.slots import Slot

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 2


def report_until(workers: Workers, slots: Sequence[Slot], shutting_down: threading.Event) -> None:
    while not shutting_down.is_set():
        try:
            for slot in slots:
                workers.report(
                    slot.id,
                    host=platform.node(),
                    device=slot.device,
                    memory_bytes=slot.memory_bytes,
                    job=slot.job,
                )
        except DBAPIError as error:
            log.warning("The database does not answer: %s", error.orig)
        shutting_down.wait(_INTERVAL_SECONDS)
    with suppress(DBAPIError):
        for slot in slots:
            workers.leave(slot.id)
