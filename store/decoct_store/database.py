"""One way to talk to PostgreSQL and SQLite: transactions, the clock, and migrating under a lock."""

import time
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from pydantic_core import from_json
from sqlalchemy.exc import ArgumentError, OperationalError
lazy from alembic.util import CommandError

from decoct.errors import DecoctError
lazy from decoct_migrations import upgrade

_TURN_LOCK = 0xDEC0C7
_CLOCKS = {
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS double precision)",
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
}


class Database:
    def __init__(self, url: str, patience_seconds: float = 0) -> None:
        """With patience, connecting waits that long for a server that is restarting."""
        try:
            backend = sa.make_url(url).get_backend_name()
            self.now = sa.literal_column(_CLOCKS[backend], sa.Double)
        except ArgumentError, ValueError, KeyError:
            raise DecoctError("DECOCT_DATABASE_URL must be a postgresql:// or sqlite:/// URL") from None
        self._sqlite = backend == "sqlite"
        # A process that freezes inside a transaction must not keep its job's row locked.
        postgres = {"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=15s"}
        limits = {"timeout": 30} if self._sqlite else postgres
        self.engine = sa.create_engine(
            url, pool_pre_ping=True, pool_size=10, connect_args=limits, json_deserializer=from_json
        )
        self._patience_seconds = patience_seconds
        self.stamped = cache(lambda table: sa.insert(table).values(created_at=self.now))
        self.stamped_whole = cache(lambda table: self.stamped(table).returning(table))
        self._writer = self.engine.execution_options(writes=True)
        # Each of PostgreSQL's statements sees its own instant anyway, and a rollback forgets prepared ones.
        self._reader = (
            self.engine if self._sqlite else self.engine.execution_options(isolation_level="AUTOCOMMIT")
        )
        if self._sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)
        elif patience_seconds:
            sa.event.listen(self.engine, "do_connect", self._connect_patiently)

    def _connect_patiently(self, dialect: Any, record: object, arguments: Any, options: Any) -> Any:
        deadline = time.monotonic() + self._patience_seconds
        while time.monotonic() < deadline:
            with suppress(dialect.loaded_dbapi.OperationalError):
                return dialect.connect(*arguments, **options)
            time.sleep(0.2)
        return None  # one more try, whose error is raised

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self._reader.connect()

    def writing(self) -> AbstractContextManager[sa.Connection]:
        return self._writer.begin()

    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        """All that is read through it is of one instant."""
        connection = self.engine.connect()
        return connection if self._sqlite else connection.execution_options(isolation_level="REPEATABLE READ")

    def take_turn(self, connection: sa.Connection) -> None:
        """Until this transaction ends, no other gets past this call. SQLite's writers take turns anyway."""
        if not self._sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_TURN_LOCK)))

    def ping(self) -> None:
        with self.reading() as connection:
            connection.execute(sa.select(1))

    def refuse_if_new(self) -> None:
        try:
            known = sa.inspect(self.engine).has_table("jobs")
        except OperationalError as error:
            raise self._unopened(error) from error
        if not known:
            raise DecoctError(
                f"No service has used {self.engine.url}; set DECOCT_HOME or DECOCT_DATABASE_URL"
            )

    def _unopened(self, error: OperationalError) -> DecoctError:
        return DecoctError(f"The database at {self.engine.url} cannot be opened: {error.orig}")

    def migrate(self) -> None:
        """Any number of processes may start at once."""
        try:
            if self._sqlite:
                with FileLock(f"{self.engine.url.database}.lock"), self.writing() as connection:
                    upgrade(connection)
            else:
                with self.writing() as connection:
                    self.take_turn(connection)
                    upgrade(connection)
        except OperationalError as error:
            raise self._unopened(error) from error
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
