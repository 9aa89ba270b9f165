"""Errors whose message is written for the user."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from decoct.job import Job


class DecoctError(Exception):
    """A failure with a known cause. It is shown as it stands, without a traceback."""


@dataclass(frozen=True)
class Fault:
    """What is wrong with one field of a request."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class SpecError(DecoctError):
    """The job spec cannot run."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults


class ServiceError(DecoctError):
    """The service refused a request. `faults` names the fields, where there are any."""

    def __init__(self, status: int, detail: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(detail)
        self.status = status
        self.faults = tuple(faults)


class JobFailed(DecoctError):
    """The awaited job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(f"Job {job.id} {f'failed: {job.error}' if job.error else 'was cancelled'}")
        self.job = job


def suggest(unknown: str, valid: Iterable[str]) -> str:
    """The mend for a name that does not exist: the nearest valid one, or else all of them."""
    names = list(valid)
    nearest = get_close_matches(unknown.lower(), names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
