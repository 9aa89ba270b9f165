"""A job's row: a change to it with the event that tells of it, and the files that it names."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from decoct_store.database import Database
from decoct_store.objects import artifact_key, upload_key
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
        tell(database, connection, job, kind)
    return job


def tell(database: Database, connection: sa.Connection, job: sa.RowMapping, kind: str) -> None:
    data = (
        job["progress"] if kind == "progress" else {key: job[key] for key in ("status", "attempt", "error")}
    )
    event = {"job_id": job["id"], "number": job["last_event"], "kind": kind, "data": data}
    connection.execute(database.stamped(events), event)


def referenced_keys(job: Mapping[Any, Any]) -> set[str]:
    results = {artifact_key(job["id"], job["attempt"], each["name"]) for each in job["artifacts"]}
    unread = job.get("kind") == "import" and job["status"] not in FINISHED
    return {*results, *job["checkpoints"].values(), *[upload_key(job["id"])] * unread}
