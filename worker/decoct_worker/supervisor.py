"""One attempt at a job, seen from outside: renew its lease, pass on a stop, and notice a crash."""

import logging
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy.exc import DBAPIError

from decoct_store.leases import Lease, LeaseLost
from decoct_worker.lifeline import spawn

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
# How long the child has to write a checkpoint before it is killed.
_CANCEL_GRACE_SECONDS = 3
_HANDOVER_GRACE_SECONDS = 25


def supervise(
    lease: Lease, environment: Mapping[str, str], shutting_down: threading.Event, module: str
) -> None:
    log.info("Job %s: attempt %d starts", lease.job_id, lease.attempt)
    with (
        tempfile.TemporaryDirectory(prefix="decoct-") as out,
        spawn(module, lease.job_id, str(lease.attempt), out, environment=environment) as child,
    ):
        try:
            stopped = _watch(child, lease, shutting_down)
            lease.release(None if stopped else _cause(child.returncode))
        except LeaseLost:  # the child has ended the job, or someone else has it now
            with suppress(subprocess.TimeoutExpired):
                child.wait(_CANCEL_GRACE_SECONDS)
        finally:
            child.kill()
    log.info("Job %s: attempt %d is over", lease.job_id, lease.attempt)


def _watch(child: "subprocess.Popen[bytes]", lease: Lease, shutting_down: threading.Event) -> bool:
    """Returns when the child has ended: whether it had been told to."""
    kill_at, renewed = None, time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_TICK_SECONDS)
            return kill_at is not None
        try:
            cancelled, renewed = lease.renew(), time.monotonic()
        except DBAPIError as error:
            log.warning("Job %s: the lease could not be renewed: %s", lease.job_id, error.orig)
            if time.monotonic() - renewed > lease.leases.seconds:
                raise LeaseLost from error
            cancelled = False
        if kill_at is None and (cancelled or shutting_down.is_set()):
            child.terminate()
            kill_at = time.monotonic() + (_CANCEL_GRACE_SECONDS if cancelled else _HANDOVER_GRACE_SECONDS)
        elif kill_at is not None and time.monotonic() > kill_at:
            child.kill()


def _cause(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, most often for want of memory; lower ipc or the network's width"
    return f"its process ended with code {exit_code}; the worker's log has more"
