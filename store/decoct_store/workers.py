"""The workers that are alive: one for each GPU, or for a machine's CPU."""

from functools import cache
from typing import Any

import sqlalchemy as sa

from decoct.resources import WorkerState
from decoct_store.database import Database
from decoct_store.rows import find
from decoct_store.tables import jobs, workers
from decoct_store.users import Viewer

_SILENT_SECONDS = 15
_FORGOTTEN_SECONDS = 86_400


class Workers:
    def __init__(self, database: Database, viewer: Viewer) -> None:
        self.database, self.viewer = database, viewer

    def report(self, worker_id: str, **about: Any) -> None:
        """That it is alive, and what it is doing."""
        values, now = {**about, "seen_at": self.database.now}, self.database.now
        with self.database.writing() as connection:
            if not connection.execute(
                sa.update(workers).where(workers.c.id == worker_id).values(values)
            ).rowcount:
                connection.execute(sa.delete(workers).where(workers.c.seen_at < now - _FORGOTTEN_SECONDS))
                connection.execute(sa.insert(workers).values(id=worker_id, **values))

    def leave(self, worker_id: str) -> None:
        with self.database.writing() as connection:
            connection.execute(sa.delete(workers).where(workers.c.id == worker_id))

    def all(self) -> list[WorkerState]:
        """Another user's job is not named."""
        seen = workers.outerjoin(jobs, (jobs.c.id == workers.c.job) & self.viewer.sees(jobs))
        query = sa.select(workers, jobs.c.id.label("seen_job")).select_from(seen).where(_alive(self.database))
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(workers.c.host, workers.c.id)).mappings().all()
        return [
            WorkerState.model_validate({**row, "busy": row["job"] is not None, "job": row["seen_job"]})
            for row in rows
        ]

    def drain(self, worker_id: str, draining: bool) -> None:
        with self.database.writing() as connection:
            find(connection, workers, worker_id)
            connection.execute(sa.update(workers).where(workers.c.id == worker_id).values(draining=draining))

    def is_draining(self, worker_id: str) -> bool:
        with self.database.reading() as connection:
            return bool(connection.scalar(sa.select(workers.c.draining).where(workers.c.id == worker_id)))


def why_jobs_wait(database: Database, connection: sa.Connection) -> str | None:
    """None while some worker is free."""
    alive = connection.execute(_duties(database)).all()
    if not alive:
        return "No worker is running; start one with `decoct worker`"
    if not (taking := [each for each in alive if not each.draining]):
        return "Every worker is being drained"
    return "Every worker is busy" if all(each.job for each in taking) else None


@cache
def _duties(database: Database) -> sa.Select[Any, Any]:
    return sa.select(workers.c.draining, workers.c.job).where(_alive(database))


def _alive(database: Database) -> sa.ColumnElement[bool]:
    return workers.c.seen_at > database.now - _SILENT_SECONDS
