"""All that a job's process writes to its standard error, passed on to the worker's log and to the job's."""

import logging
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO

from sqlalchemy.exc import DBAPIError

from decoct_store import job_logs
from decoct_store.leases import Lease

log = logging.getLogger(__name__)

_FIRST_LINES, _LAST_LINES = 2000, 200  # that are kept of one attempt
_LONGEST_LINE = 2000


class Transcript:
    def __init__(self, lease: Lease) -> None:
        self.lease, self.unsaved = lease, deque[str]()

    def say(self, line: str, level: int = logging.INFO) -> None:
        log.log(level, "%s", line, extra={"job": self.lease.job_id, "attempt": self.lease.attempt})
        self.unsaved.append(line)

    def listen(self, stream: IO[bytes]) -> threading.Thread:
        def read() -> None:
            lines = (
                each.decode(errors="replace").rstrip()
                for each in iter(partial(stream.readline, _LONGEST_LINE), b"")
            )
            for line in islice(lines, _FIRST_LINES):
                self.say(line)
            for line in deque(lines, _LAST_LINES):
                self.say(line)

        (thread := threading.Thread(target=read, daemon=True)).start()
        return thread

    def save(self) -> None:
        """Lines that the database cannot take now wait for the next call."""
        with suppress(DBAPIError):
            if lines := list(self.unsaved.copy()):
                job_logs.append(self.lease.leases.database, self.lease.job_id, self.lease.attempt, lines)
            for _ in lines:
                self.unsaved.popleft()
