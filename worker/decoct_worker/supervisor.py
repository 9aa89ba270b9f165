"""One attempt at a job, seen from outside: renew its lease, pass on a stop, and notice a crash."""

import json
import logging
import os
import platform
import signal
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy.exc import DBAPIError

from decoct_store.leases import Lease, LeaseLost
from decoct_worker.lifeline import Child, spawn
from decoct_worker.scratch import scratch_folder
from decoct_worker.transcript import Transcript

_TICK_SECONDS = 0.5
# How long the child has to write a checkpoint before it is killed.
_CANCEL_GRACE_SECONDS = 3
_HANDOVER_GRACE_SECONDS = 25


def standby(module: str, environment: Mapping[str, str]) -> Child:
    """A process that loads its libraries now, and waits to be given an attempt."""
    return spawn(module, environment=environment, stderr=subprocess.PIPE)


def supervise(lease: Lease, child: Child, shutting_down: threading.Event) -> None:
    transcript = Transcript(lease)
    with child, scratch_folder() as scratch:
        assert child.stdin is not None
        assert child.stderr is not None
        transcript.say(f"Starts on {platform.node()}")
        assignment = json.dumps([lease.job_id, lease.attempt, str(scratch)])
        with suppress(BrokenPipeError):  # a child that has died is a crash like any other
            os.write(child.stdin.fileno(), f"{assignment}\n".encode())
        listening = transcript.listen(child.stderr)
        try:
            stopped = _watch(child, lease, shutting_down, transcript)
            if crash := None if stopped else _cause(child.returncode):
                lease.plan()  # raises if the child ended the job in good order
                transcript.say(f"Broke off: {crash}", logging.WARNING)
            lease.release(crash)
        except LeaseLost:  # the child has ended the job, or someone else has it now
            with suppress(subprocess.TimeoutExpired):
                child.wait(_CANCEL_GRACE_SECONDS)
        finally:
            child.kill()
            child.wait()
            listening.join(_TICK_SECONDS)
            transcript.say("Is over")
            transcript.save()


def _watch(child: Child, lease: Lease, shutting_down: threading.Event, transcript: Transcript) -> bool:
    """Returns when the child has ended: whether it had been told to."""
    kill_at, renewed = None, time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_TICK_SECONDS)
            return kill_at is not None
        try:
            reason, renewed = lease.renew(), time.monotonic()
            transcript.save()
        except DBAPIError as error:
            transcript.say(f"The lease could not be renewed: {type(error.orig).__name__}", logging.WARNING)
            if time.monotonic() - renewed > lease.leases.seconds:
                raise LeaseLost from error
            reason = None
        if kill_at is None and (reason or shutting_down.is_set()):
            child.terminate()
            kill_at = time.monotonic() + (
                _CANCEL_GRACE_SECONDS if reason == "cancelled" else _HANDOVER_GRACE_SECONDS
            )
        elif kill_at is not None and time.monotonic() > kill_at:
            child.kill()


def _cause(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, most often for want of memory; lower ipc or the network's width"
    return f"its process ended with code {exit_code}; the job's log has more"
