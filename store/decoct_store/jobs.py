"""What a user does with jobs: submit, read, cancel, retry and delete."""

import hashlib
import json
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from decoct import __version__
from decoct.resources import Event, JobState, Page
from decoct_store import job_logs
from decoct_store.database import Database
from decoct_store.objects import Objects, job_prefix
from decoct_store.rows import Conflict, find, make_once, new_id, page
from decoct_store.tables import datasets, events, jobs, users
from decoct_store.transitions import FINISHED, change, tell
from decoct_store.users import Viewer, check_limits
from decoct_store.workers import why_jobs_wait

_EVENTS_AT_ONCE = 1000


class Position(NamedTuple):
    job_id: str
    after: int  # the number of the last event that was seen


class News(NamedTuple):
    events: list[Event]
    over: bool  # no more will follow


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
        key, made = self.viewer.key(idempotency_key), list[JobState]()

        def make(connection: sa.Connection) -> str:
            job = self.insert(connection, spec, plan, idempotency_key=key, priority=priority)
            self._explain(connection, [job])
            check_limits(connection, self.viewer.name)
            made.append(job)
            return job.id

        job_id = make_once(self.database, jobs, spec, key, make)
        return made[0] if made else self.get(job_id)

    def insert(
        self, connection: sa.Connection, spec: dict[str, Any], plan: dict[str, Any], **columns: Any
    ) -> JobState:
        new = {"id": new_id(), "kind": self.kind, "owner": self.viewer.name, "spec": spec, "plan": plan}
        new |= {"plan_digest": plan_digest(plan), "dataset": plan.get("dataset", {}).get("id"), **columns}
        row = connection.execute(self.database.stamped_whole(jobs), new | {"last_event": 1}).mappings().one()
        tell(self.database, connection, row, "status")
        return _state(row)

    def get(self, job_id: str) -> JobState:
        with self.database.reading() as connection:
            self._explain(connection, [job := self._find(connection, job_id)])
        return job

    def page(self, status: str | None, before: int | None, limit: int, **plan: str) -> Page[JobState]:
        """`plan` picks by how the name of the `dataset` or of the `method` starts."""
        wanted = jobs.c.status == status if status else sa.true()
        for part, name in plan.items():
            wanted &= (
                jobs.c.plan[part, "name"].as_string().startswith(name.replace("\0", ""), autoescape=True)
            )
        with self.database.reading() as connection:
            self._explain(
                connection, (found := page(connection, jobs, _state, before, limit, self._own, wanted)).items
            )
        return found

    def next_up(self, limit: int) -> list[JobState]:
        queued = sa.select(jobs).where(self._own, jobs.c.status == "queued")
        with self.database.reading() as connection:
            rows = connection.execute(queued.order_by(jobs.c.priority.desc(), jobs.c.position).limit(limit))
            return list(map(_state, rows.mappings()))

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
        with self.database.reading() as connection:
            self._find(connection, job_id)
            items = _events(connection, Position(job_id, after), limit + 1)
        return Page(items=items[:limit], next=str(items[limit - 1].number) if len(items) > limit else None)

    def news(self, positions: Collection[Position]) -> dict[Position, News]:
        """A job that has been deleted is over."""
        query = sa.select(*jobs.c["id", "last_event", "status"])
        query = query.where(self._own, jobs.c.id.in_({each.job_id for each in positions}))
        with self.database.reading() as connection:
            known, found = {row.id: row for row in connection.execute(query)}, {}
            for position in positions:
                job = known.get(position.job_id)
                behind = job.last_event - position.after if job else 0
                items = _events(connection, position, min(behind, _EVENTS_AT_ONCE)) if behind > 0 else []
                ended = job is None or job.status in FINISHED
                found[position] = News(items, ended and behind <= _EVENTS_AT_ONCE)
        return found

    def log(self, job_id: str) -> str:
        with self.database.reading() as connection:
            return job_logs.read(connection, self._find(connection, job_id).id)

    def queued(self, most: int = 1) -> int:
        """How many, counting no further than `most`."""
        with self.database.reading() as connection:
            waiting = sa.select(jobs.c.id).where(self._own, jobs.c.status == "queued")
            return len(connection.execute(waiting.limit(most)).all())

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


def _events(connection: sa.Connection, start: Position, limit: int) -> list[Event]:
    query = sa.select(events).where(events.c.job_id == start.job_id, events.c.number > start.after)
    rows = connection.execute(query.order_by(events.c.number).limit(limit)).mappings()
    return [Event.model_validate(dict(row)) for row in rows]
