"""What a child process does around its work: find its lease, and end the attempt for the right cause."""

import errno
import faulthandler
import json
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from decoct.errors import DecoctError
from decoct_store.leases import Lease, LeaseLost
from decoct_store.outages import OUTAGES
from decoct_store.settings import read_settings
from decoct_store.store import Store
from decoct_worker.lifeline import stop_with_parent

log = logging.getLogger(__name__)


def run_attempt(work: Callable[[Store, Lease, Path], None]) -> None:
    """A line on the standard input names the job, the attempt and a scratch folder."""
    if not (assignment := sys.stdin.readline()):
        return  # the worker has left
    stop_with_parent(signal.SIGKILL)
    faulthandler.enable()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("decoct_worker").setLevel(logging.INFO)
    (job_id, number, scratch), settings = json.loads(assignment), read_settings()
    store = Store(settings, patience_seconds=settings.lease_seconds)
    lease = Lease(store.leases, job_id, number)
    with suppress(LeaseLost):
        try:
            work(store, lease, Path(scratch))
        except DecoctError as error:
            log.error("Failed: %s", error)
            lease.fail(str(error))
        except LeaseLost:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                lease.fail(
                    "The worker's disk is full; free some, or point its TMPDIR and "
                    "DECOCT_HOME at a larger one"
                )
            elif _is_outage(error, store):
                log.warning("Goes back to the queue, as the database or the storage was down")
                lease.release()
            else:
                log.exception("Broke off")
                lease.release(f"it met {type(error).__name__}: {error}")


def _is_outage(error: Exception, store: Store) -> bool:
    """No fault of the job's, so no crash to count. Storage that answers but refuses a file is one."""
    if isinstance(error, DBAPIError):
        return error.connection_invalidated
    try:
        if isinstance(error, OUTAGES):
            store.objects.prepare()
    except DecoctError:
        return True
    return False
