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


def _total(column: sa.Column[Any], owner: sa.Column[str]) -> sa.ScalarSelect[Any]:
    return sa.select(sa.func.coalesce(sa.func.sum(column), 0)).where(owner == _OWNER).scalar_subquery()


_OWNER = sa.bindparam("owner", type_=sa.String)
_LOCKED_USER = sa.select(users).where(users.c.name == _OWNER).with_for_update()
_USE = {
    **{
        status: sa.select(sa.func.count()).where(jobs.c.owner == _OWNER, jobs.c.status == status)
        for status in ("queued", "running")
    },
    "stored_bytes": sa.select(_total(jobs.c.bytes, jobs.c.owner) + _total(sets.c.bytes, sets.c.owner)),
    "device_hours": sa.select(
        (_total(jobs.c.device_seconds, jobs.c.owner) + _total(users.c.device_seconds, users.c.name)) / 3600
    ),
}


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
    user, ask = connection.execute(_LOCKED_USER, {"owner": name}).one(), "or ask the administrator for more"
    if (most := user.most_queued) is not None and (queued := _used(connection, name, "queued")) > most:
        raise OverLimit(f"That would make {queued} queued jobs, and you may have {most}; wait, {ask}")
    if (most := user.most_bytes) is not None and (stored := _used(connection, name, "stored_bytes")) >= most:
        raise OverLimit(f"You store {stored:,} of your {most:,} bytes; delete something, {ask}")
    if (most := user.most_hours) is not None and _used(connection, name, "device_hours") >= most:
        raise OverLimit(f"You have used your {most:g} device hours; ask the administrator for more")


def _used(connection: sa.Connection, name: str, figure: str) -> Any:
    return connection.scalar(_USE[figure], {"owner": name})


def _state(connection: sa.Connection, row: sa.RowMapping) -> UserState:
    return UserState.model_validate({**row, **{each: _used(connection, row["name"], each) for each in _USE}})
