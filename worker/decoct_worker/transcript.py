"""All that a job's process writes to its standard error, passed on to the worker's log and to the job's."""

import logging
import threading
from collections import deque
from contextlib import suppress
from typing import IO

from sqlalchemy.exc import DBAPIError

from decoct_store import job_logs
from decoct_store.leases import Lease

log = logging.getLogger(__name__)

_MOST_LINES = 2000  # of one attempt
_LONGEST_LINE = 2000


class Transcript:
    def __init__(self, lease: Lease) -> None:
        self.lease, self.lines, self.unsaved = lease, 0, deque[str]()

    def say(self, line: str, level: int = logging.INFO) -> None:
        log.log(level, "%s", line, extra={"job": self.lease.job_id, "attempt": self.lease.attempt})
        self.unsaved.append(line)

    def listen(self, stream: IO[bytes]) -> threading.Thread:
        def read() -> None:
            while line := stream.readline(_LONGEST_LINE):
                self.lines += 1
                if self.lines <= _MOST_LINES:
                    self.say(line.decode(errors="replace").rstrip())

        (thread := threading.Thread(target=read, daemon=True)).start()
        return thread

    def save(self) -> None:
        """Lines that the database cannot take now wait for the next call."""
        with suppress(DBAPIError):
            if lines := list(self.unsaved.copy()):
                job_logs.append(self.lease.leases.database, self.lease.job_id, self.lease.attempt, lines)
            for _ in lines:
                self.unsaved.popleft()
