"""Users: what each has used, and how much each may."""

import hashlib
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from decoct.errors import DecoctError
from decoct.resources import Limits, UserState
from decoct_store.database import Database
from decoct_store.rows import NotFound
from decoct_store.tables import ADMIN, jobs, sets, users


class OverLimit(DecoctError):
    """A user has used up one of their limits."""


@dataclass(frozen=True)
class Viewer:
    name: str = ADMIN

    @property
    def is_admin(self) -> bool:
        return self.name == ADMIN

    def sees(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.true() if self.is_admin else table.c.owner == self.name

    def key(self, idempotency_key: str | None) -> str | None:
        """One user's keys must mean nothing to another's requests."""
        return idempotency_key and f"{self.name}:{hashlib.sha256(idempotency_key.encode()).hexdigest()}"


class Users:
    def __init__(self, database: Database, viewer: Viewer) -> None:
        self.database, self.viewer = database, viewer

    def all(self) -> list[UserState]:
        """For anyone but the administrator, only themselves."""
        query = sa.select(users).where(
            sa.true() if self.viewer.is_admin else users.c.name == self.viewer.name
        )
        with self.database.reading() as connection:
            return [
                _state(connection, row)
                for row in connection.execute(query.order_by(users.c.name)).mappings().all()
            ]

    def limit(self, name: str, limits: Limits) -> UserState:
        """Changes those that are given."""
        change = (
            sa.update(users)
            .where(users.c.name == name)
            .values(name=name, **limits.model_dump(exclude_unset=True))
        )
        with self.database.writing() as connection:
            if (row := connection.execute(change.returning(users)).mappings().first()) is None:
                raise NotFound(f"There is no user {name!r}; making a token makes its user")
            return _state(connection, row)

    def check_room(self) -> None:
        with self.database.writing() as connection:
            check_limits(connection, self.viewer.name)


def check_limits(connection: sa.Connection, name: str) -> None:
    """Last in a transaction that queues work, so that the work counts. Two of them take turns here."""
    row = connection.execute(sa.select(users).where(users.c.name == name).with_for_update()).mappings().one()
    if all(row[limit] is None for limit in Limits.model_fields):
        return
    user, ask = _state(connection, row), "or ask the administrator for more"
    if user.most_queued is not None and user.queued > user.most_queued:
        raise OverLimit(
            f"That would make {user.queued} queued jobs, and you may have {user.most_queued}; wait, {ask}"
        )
    if user.most_bytes is not None and user.stored_bytes >= user.most_bytes:
        raise OverLimit(
            f"You store {user.stored_bytes:,} of your {user.most_bytes:,} bytes; delete something, {ask}"
        )
    if user.most_hours is not None and user.device_hours >= user.most_hours:
        raise OverLimit(
            f"You have used your {user.most_hours:g} device hours; ask the administrator for more"
        )


def _state(connection: sa.Connection, row: sa.RowMapping) -> UserState:
    def total(table: sa.Table, figure: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> float:
        return float(
            connection.scalar(sa.select(figure).where(table.c.owner == row["name"], *conditions)) or 0
        )

    counts = {each: total(jobs, sa.func.count(), jobs.c.status == each) for each in ("queued", "running")}
    stored = sum(total(table, sa.func.sum(table.c.bytes)) for table in (jobs, sets))
    hours = (row["device_seconds"] + total(jobs, sa.func.sum(jobs.c.device_seconds))) / 3600
    return UserState.model_validate({**row, **counts, "stored_bytes": stored, "device_hours": hours})
