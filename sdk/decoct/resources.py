"""What the service says about what it holds. Readers ignore the fields that they do not know."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field

TableFormat = Literal["md", "csv", "tex"]
TABLE_FORMATS: tuple[TableFormat, ...] = get_args(TableFormat)


class Progress(BaseModel):
    stage: str = Field(description="`relabel`, `prepare`, `condense` or `evaluate`.")
    done: int
    total: int  # 0 where it is not known
    eta_seconds: float | None = Field(None, description="Until the whole job ends, at the measured speed.")
    loss: float | None = None


class Artifact(BaseModel):
    name: str
    bytes: int
    sha256: str

    @classmethod
    def of(cls, file: Path) -> Self:
        with file.open("rb") as content:
            checksum = hashlib.file_digest(content, "sha256").hexdigest()
        return cls(name=file.name, bytes=file.stat().st_size, sha256=checksum)


class JobState(BaseModel):
    id: str
    owner: str = "admin"
    priority: int = 0
    status: str = Field(description="`queued`, `running`, `succeeded`, `failed` or `cancelled`.")
    done: bool
    waiting: str | None = Field(None, description="Why no worker takes a queued job.")
    cancel_requested: bool
    spec: dict[str, Any]
    plan: dict[str, Any]
    progress: Progress | None
    attempt: int
    error: str | None
    report: dict[str, Any] | None
    artifacts: list[Artifact]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Event(BaseModel):
    number: int
    kind: str = Field(description="`status` or `progress`.")
    data: dict[str, Any]
    created_at: datetime


class DatasetState(BaseModel):
    """One version of a user's data set."""

    id: str
    owner: str
    name: str
    version: int
    reference: str = Field(description="What you give a job as its `dataset`.")
    shared: bool
    status: str = Field(description="`importing`, `ready` or `failed`.")
    files_read: int
    digest: str | None
    error: str | None
    report: dict[str, Any] | None = Field(description="The import's manifest.")
    created_at: datetime


class SetState(BaseModel):
    """An uploaded set. Its `id` is a `source` for the task `evaluate`."""

    id: str
    source: dict[str, Any]
    bytes: int
    created_at: datetime


class CellState(BaseModel):
    labels: list[str] = Field(description="Its row's value on each axis but `seed`.")
    job: str | None = None
    reused: bool = Field(False, description="The job was there before the comparison.")
    status: str = Field(description="The job's, or `refused` or `deleted`.")
    error: str | None = None


class ComparisonState(BaseModel):
    id: str
    spec: dict[str, Any]
    cells: list[CellState]
    finished: int
    done: bool
    created_at: datetime


class WorkerState(BaseModel):
    id: str
    host: str
    device: str
    memory_bytes: int | None
    busy: bool
    job: str | None = Field(description="What it runs, if you may see that.")
    draining: bool


class TokenState(BaseModel):
    id: str
    user: str
    created_at: datetime


class NewToken(TokenState):
    token: str = Field(repr=False)


class Limits(BaseModel, extra="forbid"):
    """Null is no limit. All but the last are checked when work is submitted."""

    most_queued: int | None = Field(None, ge=0, le=10**9, description="Jobs that wait at once.")
    most_bytes: int | None = Field(
        None, ge=0, le=10**18, description="Of results, data sets and uploaded sets."
    )
    most_hours: float | None = Field(
        None, ge=0, le=10**9, description="On a device, since the user was made."
    )
    most_job_hours: float | None = Field(
        None, ge=0, le=10**9, description="For one job, which then fails at a checkpoint."
    )


class UserState(Limits, extra="ignore"):
    name: str
    queued: int
    running: int
    stored_bytes: int
    device_hours: float


class Page[Item](BaseModel):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the following page; null on the last.")
