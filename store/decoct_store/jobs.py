"""What a user does with jobs: submit, read, cancel, retry and delete."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa

from decoct import __version__
from decoct.resources import Event, JobState, Page
from decoct_store.database import Database
from decoct_store.objects import Objects, job_prefix
from decoct_store.rows import Conflict, find, make_once, new_id, page
from decoct_store.tables import datasets, events, jobs, users
from decoct_store.transitions import FINISHED, change
from decoct_store.users import Viewer, check_limits
from decoct_store.workers import why_jobs_wait


def plan_digest(plan: dict[str, Any]) -> str:
    """Jobs with the same one give the same result."""
    return hashlib.sha256(json.dumps([__version__, plan], sort_keys=True).encode()).hexdigest()


class Jobs:
    """Those of one kind. An import is queued and run like a job, but users see only its data set."""

    def __init__(self, database: Database, objects: Objects, viewer: Viewer, kind: str = "job") -> None:
        self.database, self.objects, self.viewer, self.kind = database, objects, viewer, kind
        self._own = (jobs.c.kind == kind) & viewer.sees(jobs)

    def submit(
        self,
        spec: dict[str, Any],
        plan: dict[str, Any],
        idempotency_key: str | None = None,
        priority: int = 0,
    ) -> JobState:
        key = self.viewer.key(idempotency_key)

        def make(connection: sa.Connection) -> str:
            job_id = self.insert(connection, spec, plan, idempotency_key=key, priority=priority)
            check_limits(connection, self.viewer.name)
            return job_id

        return self.get(make_once(self.database, jobs, spec, key, make))

    def insert(
        self, connection: sa.Connection, spec: dict[str, Any], plan: dict[str, Any], **columns: Any
    ) -> str:
        new = {"id": new_id(), "kind": self.kind, "owner": self.viewer.name, "created_at": self.database.now}
        new |= {"plan_digest": plan_digest(plan), "dataset": plan.get("dataset", {}).get("id"), **columns}
        connection.execute(sa.insert(jobs).values(**new, spec=spec, plan=plan))
        return self._change(connection, str(new["id"]), status="queued").id

    def get(self, job_id: str) -> JobState:
        with self.database.reading() as connection:
            self._explain(connection, [job := self._find(connection, job_id)])
        return job

    def page(self, status: str | None, before: int | None, limit: int) -> Page[JobState]:
        wanted = jobs.c.status == status if status else sa.true()
        with self.database.reading() as connection:
            self._explain(
                connection, (found := page(connection, jobs, _state, before, limit, self._own, wanted)).items
            )
        return found

    def _explain(self, connection: sa.Connection, states: list[JobState]) -> None:
        queued = [each for each in states if each.status == "queued"]
        reason = why_jobs_wait(self.database, connection) if queued else None
        for state in queued:
            state.waiting = reason

    def counts(self) -> dict[str, int]:
        """By status."""
        query = sa.select(jobs.c.status, sa.func.count()).where(self._own).group_by(jobs.c.status)
        with self.database.reading() as connection:
            return dict.fromkeys(("queued", "running", *FINISHED), 0) | {
                row[0]: row[1] for row in connection.execute(query)
            }

    def events(self, job_id: str, after: int, limit: int) -> Page[Event]:
        query = sa.select(events).where(events.c.job_id == job_id, events.c.number > after)
        with self.database.reading() as connection:
            self._find(connection, job_id)
            rows = connection.execute(query.order_by(events.c.number).limit(limit + 1)).mappings().all()
        items = [Event.model_validate(dict(row)) for row in rows[:limit]]
        return Page(items=items, next=str(items[-1].number) if len(rows) > limit else None)

    def any_queued(self) -> bool:
        with self.database.reading() as connection:
            return bool(connection.scalar(sa.select(sa.exists().where(self._own, jobs.c.status == "queued"))))

    def cancel(self, job_id: str) -> JobState:
        """A running job is only asked: its worker ends it. A finished one stays as it is."""
        with self.database.writing() as connection:
            job = self._find(connection, job_id, lock=True)
            if job.status == "queued":
                return self._change(connection, job_id, status="cancelled", cancel_requested=True)
            return job if job.done else self._change(connection, job_id, cancel_requested=True)

    def retry(self, job_id: str) -> JobState:
        """A job that is on its way already stays as it is, so that the request can be repeated."""
        with self.database.writing() as connection:
            job = self._find(connection, job_id, lock=True)
            if job.status == "succeeded":
                raise Conflict(f"Job {job_id} has succeeded; submit its spec to run it again")
            if job.done:
                its_data = sa.select(jobs.c.dataset).where(jobs.c.id == job_id).scalar_subquery()
                usable = sa.select(datasets.c.shared | (datasets.c.owner == job.owner)).where(
                    datasets.c.id == its_data
                )
                if connection.scalar(usable) is False and not self.viewer.is_admin:
                    raise Conflict(f"The data set of job {job_id} is no longer shared")
                job = self._change(
                    connection, job_id, status="queued", cancel_requested=False, error=None, crashes=0
                )
                check_limits(connection, job.owner)
            if job.cancel_requested:
                raise Conflict(f"Job {job_id} is being cancelled; retry it once it has stopped")
            return job

    def delete(self, job_id: str) -> None:
        """The files go first: if storage is down, the job stays and can be deleted again."""
        with self.database.writing() as connection:
            status = self._find(connection, job_id, lock=True).status
            if status == "running":
                raise Conflict(f"Job {job_id} is running; cancel it first")
            if status == "queued":  # no worker may claim it meanwhile
                self._change(connection, job_id, status="cancelled", cancel_requested=True)
        self.objects.delete_under(job_prefix(job_id))
        with self.database.writing() as connection:
            gone = sa.delete(jobs).where(jobs.c.id == job_id).returning(jobs.c.owner, jobs.c.device_seconds)
            for owner, seconds in connection.execute(gone).all():
                used = users.c.device_seconds + seconds
                connection.execute(sa.update(users).where(users.c.name == owner).values(device_seconds=used))

    def _change(self, connection: sa.Connection, job_id: str, **values: Any) -> JobState:
        row = change(self.database, connection, jobs.c.id == job_id, **values)
        assert row is not None
        return _state(row)

    def _find(self, connection: sa.Connection, job_id: str, *, lock: bool = False) -> JobState:
        return _state(find(connection, jobs, job_id, self._own, lock=lock))


def _state(row: sa.RowMapping) -> JobState:
    return JobState.model_validate({**row, "done": row["status"] in FINISHED})
