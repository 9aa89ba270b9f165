"""What a worker does with jobs. A job has one writer: the holder of its current attempt's lease."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from decoct.resources import Artifact, Progress
from decoct_store.database import Database
from decoct_store.objects import Objects, artifact_key, job_prefix
from decoct_store.tables import jobs, users
from decoct_store.transitions import change

MOST_CRASHES = 3


class LeaseLost(Exception):
    """The job has moved on without this attempt."""


@dataclass(frozen=True)
class Leases:
    database: Database
    objects: Objects
    seconds: float

    def claim(self, kind: str = "job") -> Lease | None:
        """The next job of the user with the fewest running, or among those, of whoever has waited longest."""
        theirs, now = (jobs.c.owner == users.c.name) & (jobs.c.kind == kind), self.database.now
        running = sa.select(sa.func.count()).where(theirs, jobs.c.status == "running").scalar_subquery()
        waiting = sa.select(users.c.name).where(sa.exists().where(theirs, jobs.c.status == "queued"))
        with self.database.writing() as connection:
            self.database.take_turn(connection)  # or workers that wake together would all serve one user
            for user in connection.scalars(waiting.order_by(running, users.c.last_turn, users.c.name)).all():
                queued = sa.select(jobs.c.id).where(
                    jobs.c.owner == user, jobs.c.kind == kind, jobs.c.status == "queued"
                )
                first = queued.order_by(jobs.c.priority.desc(), jobs.c.position).limit(1)
                job = change(
                    self.database,
                    connection,
                    jobs.c.id == connection.scalar(first.with_for_update(skip_locked=True)),
                    status="running",
                    attempt=jobs.c.attempt + 1,
                    lease_until=now + self.seconds,
                    started_at=sa.func.coalesce(jobs.c.started_at, now),
                )
                if job and kind == "job":
                    connection.execute(sa.update(users).where(users.c.name == user).values(last_turn=now))
                if job:
                    return Lease(self, job["id"], job["attempt"])
        return None

    def reclaim_lapsed(self) -> None:
        lapsed = sa.select(jobs).where(jobs.c.status == "running", jobs.c.lease_until < self.database.now)
        with self.database.writing() as connection:
            for job in connection.execute(lapsed.with_for_update(skip_locked=True)).mappings().all():
                outcome = _after_interruption(job, "its worker stopped answering")
                change(self.database, connection, jobs.c.id == job["id"], **outcome)


@dataclass(frozen=True)
class Lease:
    """Every method raises LeaseLost once the lease has lapsed or the attempt is over."""

    leases: Leases
    job_id: str
    attempt: int

    def plan(self) -> dict[str, Any]:
        with self._held() as (_, job):
            return dict(job["plan"])

    def record_plan(self, plan: dict[str, Any]) -> None:
        self._write(plan=plan)

    def renew(self) -> Literal["cancelled", "overdue"] | None:
        """Counts the time since the last renewal as used. Returns why the job must stop, if it must."""
        until = self.leases.database.now + self.leases.seconds
        with self._held() as (connection, job):
            used = until - jobs.c.lease_until if job["kind"] == "job" else 0
            self._change(connection, lease_until=until, device_seconds=jobs.c.device_seconds + used)
            cap = connection.scalar(sa.select(users.c.most_job_hours).where(users.c.name == job["owner"]))
            if overdue := cap is not None and job["device_seconds"] > 3600 * cap:
                error = f"The job has run for its {cap:g} hours. Once the administrator allows more, retry it"
                self._change(connection, error=error)
        return "cancelled" if job["cancel_requested"] else "overdue" if overdue else None

    def report_progress(self, progress: Progress, *, as_event: bool) -> None:
        self._write(progress=progress.model_dump(), as_event=as_event)

    def load_checkpoint(self, name: str) -> bytes | None:
        with self._held() as (_, job):
            key = job["checkpoints"].get(name)
        return self.leases.objects.get(key) if key else None

    def save_checkpoint(self, name: str, data: bytes) -> None:
        """It counts once its row is committed; only then does the one before it go."""
        key = artifact_key(self.job_id, self.attempt, f"checkpoints/{uuid.uuid4().hex}")
        self.leases.objects.put(key, data)
        with self._held() as (connection, job):
            self._change(connection, checkpoints=job["checkpoints"] | {name: key}, crashes=0)
        if name in job["checkpoints"]:
            self.leases.objects.delete(job["checkpoints"][name])

    def succeed(self, report: BaseModel, files: Sequence[Path]) -> None:
        keys = {file: artifact_key(self.job_id, self.attempt, file.name) for file in files}
        for file, key in keys.items():
            self.leases.objects.put(key, file)
        self._write(
            status="succeeded",
            report=report.model_dump(mode="json"),
            artifacts=[Artifact.of(file).model_dump() for file in files],
            bytes=sum(file.stat().st_size for file in files),
            checkpoints={},
            error=None,
        )
        self.leases.objects.delete_under(job_prefix(self.job_id), keep=frozenset(keys.values()))

    def fail(self, error: str) -> None:
        """For a cause that another attempt would meet again."""
        self._write(status="failed", error=error)

    def release(self, crash: str | None = None) -> None:
        """Ends the attempt with the job unfinished: cancelled, handed over, or crashed."""
        with self._held() as (connection, job):
            self._change(connection, **_after_interruption(job, crash))

    def _write(self, **values: Any) -> None:
        with self._held() as (connection, _):
            self._change(connection, **values)

    def _change(self, connection: sa.Connection, **values: Any) -> None:
        change(self.leases.database, connection, jobs.c.id == self.job_id, **values)

    @contextmanager
    def _held(self) -> Iterator[tuple[sa.Connection, sa.RowMapping]]:
        """The fence: a transaction in which the job is locked and is this attempt's."""
        mine = sa.select(jobs).where(
            jobs.c.id == self.job_id,
            jobs.c.attempt == self.attempt,
            jobs.c.status == "running",
            jobs.c.lease_until >= self.leases.database.now,
        )
        with self.leases.database.writing() as connection:
            if (job := connection.execute(mine.with_for_update()).mappings().first()) is None:
                raise LeaseLost
            yield connection, job


def _after_interruption(job: sa.RowMapping, crash: str | None) -> dict[str, Any]:
    if job["cancel_requested"]:
        return {"status": "cancelled"}
    if job["error"]:  # it was stopped for that
        return {"status": "failed"}
    crashes = job["crashes"] + (crash is not None)
    if crashes >= MOST_CRASHES:
        return {
            "status": "failed",
            "error": f"The job broke off {crashes} times in a row. Last time, {crash}",
        }
    return {"status": "queued", "crashes": crashes}
