"""What each attempt at a job has said. Lines are only added, so they need no lease."""

from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from decoct_store.database import Database
from decoct_store.tables import log_lines

_LINES_READ = 5000


def append(database: Database, job_id: str, attempt: int, lines: Sequence[str]) -> None:
    new = sa.insert(log_lines).values(job_id=job_id, attempt=attempt, created_at=database.now)
    with database.writing() as connection:
        connection.execute(new, [{"text": line.replace("\0", "")} for line in lines])


def read(connection: sa.Connection, job_id: str) -> str:
    last = sa.select(log_lines).where(log_lines.c.job_id == job_id).order_by(log_lines.c.position.desc())
    return "".join(
        f"{datetime.fromtimestamp(line.created_at, UTC):%Y-%m-%dT%H:%M:%SZ} "
        f"attempt {line.attempt}: {line.text}\n"
        for line in reversed(connection.execute(last.limit(_LINES_READ)).all())
    )
