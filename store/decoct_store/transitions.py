"""A change to a job and the event that tells of it, in one transaction."""

from typing import Any

import sqlalchemy as sa

from decoct_store.database import Database
from decoct_store.tables import events, jobs

FINISHED = ("succeeded", "failed", "cancelled")


def change(
    database: Database,
    connection: sa.Connection,
    where: sa.ColumnElement[bool],
    *,
    as_event: bool = True,
    **values: Any,
) -> sa.RowMapping | None:
    """Updates the job that `where` picks, if any. With `as_event`, a new status or progress is told of."""
    kind = next((each for each in ("status", "progress") if as_event and each in values), None)
    if kind:
        values["last_event"] = jobs.c.last_event + 1
    if kind == "status":
        values["finished_at"] = database.now if values["status"] in FINISHED else None
    job = connection.execute(sa.update(jobs).where(where).values(values).returning(jobs)).mappings().first()
    if job and kind:
        data = (
            job["progress"]
            if kind == "progress"
            else {key: job[key] for key in ("status", "attempt", "error")}
        )
        event = {"job_id": job["id"], "number": job["last_event"], "kind": kind, "data": data}
        connection.execute(sa.insert(events).values(**event, created_at=database.now))
    return job
