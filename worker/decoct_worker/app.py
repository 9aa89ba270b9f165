"""The worker: Celery wakes a slot, and the slot claims jobs until none is left."""

import logging
import queue
import threading
import warnings

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging, worker_shutting_down
from sqlalchemy.exc import DBAPIError

from decoct.errors import DecoctError
from decoct_store.broker import WAKE_TASK, Broker
from decoct_store.logs import start_logging
from decoct_store.settings import ServiceSettings, read_settings
from decoct_store.store import Store
from decoct_worker.import_slot import import_until
from decoct_worker.lifeline import stop_with_parent
from decoct_worker.presence import report_until
from decoct_worker.slots import Slot, slots
from decoct_worker.supervisor import supervise

log = logging.getLogger("decoct_worker")


def work(settings: ServiceSettings) -> None:
    """Returns after TERM or Ctrl-C, once the running jobs are back in the queue."""
    store, celery = Store(settings), Broker(settings.broker_url).celery
    store.prepare()
    shutting_down = threading.Event()
    free: queue.SimpleQueue[Slot] = queue.SimpleQueue()
    for slot in (own := slots()):
        slot.ready_child()
        free.put(slot)

    def wake() -> None:
        slot = free.get()
        try:
            while not shutting_down.is_set() and not store.workers.is_draining(slot.id):
                store.objects.prepare()  # while storage is down, jobs wait instead of crashing one by one
                child = slot.ready_child()
                if (lease := store.leases.claim()) is None:
                    return
                slot.job = lease.job_id
                supervise(lease, child, shutting_down)
        except (DecoctError, DBAPIError) as error:  # the reconciler will wake a worker again
            log.warning("No job can be taken now: %s", error)
        finally:
            slot.job = None
            free.put(slot)

    celery.task(name=WAKE_TASK)(wake)
    worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
    setup_logging.connect(lambda **_: None, weak=False)  # with a receiver, Celery leaves logging alone
    warnings.simplefilter("ignore", SecurityWarning)  # about root; a message here carries nothing to run
    start_logging(settings)
    log.info("Worker ready, with %d slot(s)", free.qsize())
    beside = [
        threading.Thread(target=import_until, args=(store, shutting_down), daemon=True),
        threading.Thread(target=report_until, args=(store.workers, own, shutting_down), daemon=True),
    ]
    for thread in beside:
        thread.start()
    celery.Worker(
        pool_cls="threads",
        concurrency=free.qsize(),
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
    shutting_down.set()
    for thread in beside:
        thread.join()


if __name__ == "__main__":  # as the child of `decoct serve`
    stop_with_parent()
    work(read_settings())
