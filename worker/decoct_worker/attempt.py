"""What a child process does around its work: find its lease, and end the attempt for the right cause."""

import errno
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from decoct.errors import DecoctError
from decoct_store.leases import Lease, LeaseLost
from decoct_store.settings import read_settings
from decoct_store.store import Store
from decoct_worker.lifeline import stop_with_parent

log = logging.getLogger(__name__)


def run_attempt(work: Callable[[Store, Lease, Path], None]) -> None:
    """The command line names the job, the attempt and a scratch folder."""
    stop_with_parent(signal.SIGKILL)
    (job_id, number, scratch), store = sys.argv[1:], Store(read_settings())
    lease = Lease(store.leases, job_id, int(number))
    with suppress(LeaseLost):
        try:
            work(store, lease, Path(scratch))
        except DecoctError as error:
            lease.fail(str(error))
        except LeaseLost:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                lease.fail(
                    "The worker's disk is full; free some, or point its TMPDIR and "
                    "DECOCT_HOME at a larger one"
                )
            else:
                log.exception("Job %s broke off", job_id)
                lease.release(f"it met {type(error).__name__}: {error}")
