"""What the tables that users see have in common: ids, pages, and making a row only once."""

import uuid
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from decoct.errors import DecoctError
from decoct.resources import Page
from decoct_store.database import Database


class NotFound(DecoctError):
    """There is no such job, file, data set, set or comparison."""


class Conflict(DecoctError):
    """Its status does not allow it."""


class Forbidden(DecoctError):
    """The user may see it, but not change it."""


class KeyReused(DecoctError):
    """An idempotency key came again with another spec."""


def new_id() -> str:
    return uuid.uuid4().hex[:16]


def find(
    connection: sa.Connection,
    table: sa.Table,
    identifier: str,
    *conditions: sa.ColumnElement[bool],
    lock: bool = False,
) -> sa.RowMapping:
    query = sa.select(table).where(table.c.id == identifier, *conditions)
    possible = identifier.isascii() and identifier.isalnum()  # PostgreSQL refuses some text outright
    if not possible or not (
        row := connection.execute(query.with_for_update() if lock else query).mappings().first()
    ):
        raise NotFound(f"There is no {table.name[:-1]} {identifier!r}")
    return row


def page[Item](
    connection: sa.Connection,
    table: sa.Table,
    item: Callable[[sa.RowMapping], Item],
    before: int | None,
    limit: int,
    *conditions: sa.ColumnElement[bool],
) -> Page[Item]:
    """Newest first."""
    query = sa.select(table).where(*conditions).order_by(table.c.position.desc()).limit(limit + 1)
    rows = (
        connection.execute(query if before is None else query.where(table.c.position < before))
        .mappings()
        .all()
    )
    following = str(rows[limit - 1]["position"]) if len(rows) > limit else None
    return Page(items=[item(row) for row in rows[:limit]], next=following)


def make_once(
    database: Database,
    table: sa.Table,
    spec: dict[str, Any],
    key: str | None,
    make: Callable[[sa.Connection], str],
) -> str:
    """The id of the row that `make` inserts, or of the one that has this idempotency key already."""
    try:
        with database.writing() as connection:
            return make(connection)
    except IntegrityError:
        with database.reading() as connection:
            first = (
                connection.execute(sa.select(table).where(table.c.idempotency_key == key)).mappings().one()
            )
    if first["spec"] != spec:
        raise KeyReused(
            f"This Idempotency-Key made {table.name[:-1]} {first['id']} from another spec; use a new key"
        )
    return str(first["id"])
