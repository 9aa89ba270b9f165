"""One way to talk to PostgreSQL and SQLite: transactions, the clock, and migrating under a lock."""

from contextlib import AbstractContextManager
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.exc import ArgumentError, OperationalError

from decoct.errors import DecoctError

_TURN_LOCK = 0xDEC0C7
_CLOCKS = {
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS double precision)",
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
}


class Database:
    def __init__(self, url: str) -> None:
        try:
            backend = sa.make_url(url).get_backend_name()
            self.now = sa.literal_column(_CLOCKS[backend], sa.Double)
        except (ArgumentError, ValueError, KeyError):
            raise DecoctError("DECOCT_DATABASE_URL must be a postgresql:// or sqlite:/// URL") from None
        self._sqlite = backend == "sqlite"
        # A process that freezes inside a transaction must not keep its job's row locked.
        postgres = {"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=15s"}
        patience = {"timeout": 30} if self._sqlite else postgres
        self.engine = sa.create_engine(url, pool_pre_ping=True, connect_args=patience)
        self._writer = self.engine.execution_options(writes=True)
        if self._sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self.engine.connect()

    def writing(self) -> AbstractContextManager[sa.Connection]:
        return self._writer.begin()

    def take_turn(self, connection: sa.Connection) -> None:
        """Until this transaction ends, no other gets past this call. SQLite's writers take turns anyway."""
        if not self._sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_TURN_LOCK)))

    def ping(self) -> None:
        with self.reading() as connection:
            connection.execute(sa.select(1))

    def migrate(self) -> None:
        """Any number of processes may start at once."""
        from alembic.util import CommandError  # slow to import, and a job's process never migrates

        from decoct_migrations import upgrade

        try:
            if self._sqlite:
                with FileLock(f"{self.engine.url.database}.lock"), self.writing() as connection:
                    upgrade(connection)
            else:
                with self.writing() as connection:
                    self.take_turn(connection)
                    upgrade(connection)
        except OperationalError as error:
            raise DecoctError(f"The database at {self.engine.url} cannot be opened: {error.orig}") from error
        except CommandError as error:
            raise DecoctError(
                f"The database belongs to a newer Decoct; upgrade this one ({error})"
            ) from error


def _configure_sqlite(connection: Any, record: object) -> None:
    connection.isolation_level = None  # the driver begins nothing by itself
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: sa.Connection) -> None:
    """A writer takes the lock first. One that read and then asked for it would fail instead of wait."""
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
    )
