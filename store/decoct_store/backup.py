"""A backup: the tables at one instant, and the files that they name. Any kind of store can take it back."""

import json
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic.util import CommandError
from filelock import FileLock

from decoct.errors import DecoctError
from decoct.resources import Artifact
from decoct_migrations import upgrade
from decoct_store.objects import artifact_key
from decoct_store.sets import set_key
from decoct_store.store import Store
from decoct_store.tables import ADMIN, metadata
from decoct_store.transitions import referenced_keys

_ROWS_FILE = "rows.jsonl"  # a header, and then [table, row] on each line
_FILES = "files"
_LOCK = "decoct-backup.lock"
_FORMAT = 1
_PASSING_TABLES = {"workers", "sessions", "cache_uses"}
_ROWS_AT_ONCE = 500


def back_up(store: Store, folder: Path) -> list[str]:
    """Brings the backup in `folder` up to date. Returns the files that were gone before they were copied."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _LOCK).exists():
        raise DecoctError(f"{folder} holds something other than a backup; choose an empty folder")
    folder.chmod(0o700)
    with FileLock(folder / _LOCK):
        draft, files, rows = folder / "draft", folder / _FILES, folder / _ROWS_FILE
        copied = dict(_named_files(rows)) if rows.exists() else {}
        for _ in range(2):  # the long copy comes first, so that few files can go between the rows and theirs
            _write_rows(store, draft)
            if rows.exists() and _holdings(rows) and not _holdings(rows) & _holdings(draft):
                raise DecoctError(f"This service has no job of the backup in {folder}; choose another folder")
            wanted = dict(_named_files(draft))
            # After a restore, a job may have written something else under a key that was copied.
            for key in (key for key in wanted if copied.get(key, wanted[key]) != wanted[key]):
                (files / key).unlink(missing_ok=True)
            missing, copied = [key for key in wanted if not _copied(store, key, files)], wanted
        draft.replace(rows)
        for file in [each for each in files.rglob("*") if each.is_file()]:
            if file.relative_to(files).as_posix() not in wanted:
                file.unlink()
    return [key for key in missing if not _is_checkpoint(key)]


def restore(store: Store, folder: Path, *, partly: bool = False) -> None:
    """Into a service that holds nothing yet. The rows come last, so one that broke off can be repeated."""
    if not (rows := folder / _ROWS_FILE).exists():
        raise DecoctError(f"{folder} holds no finished backup")
    with rows.open("rb") as lines:
        header = json.loads(lines.readline())
    if header["format"] != _FORMAT:
        raise DecoctError("The backup belongs to a newer Decoct; upgrade this one")
    store.prepare()
    with store.database.reading() as connection:
        _refuse_unless_empty(connection)
    for key, checksum in _named_files(rows):
        file = folder / _FILES / key
        if file.exists() and checksum in (None, Artifact.of(file).sha256):
            store.objects.put(key, file)
        elif not (partly or _is_checkpoint(key)):
            raise DecoctError(f"{file} is missing or damaged; --partly restores all the rest")
    with store.database.writing() as connection:
        _refuse_unless_empty(connection)
        _insert_rows(connection, rows, header["revision"])


def _write_rows(store: Store, file: Path) -> None:
    with store.database.snapshot() as connection, file.open("w", encoding="utf-8") as output:
        revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        print(json.dumps({"format": _FORMAT, "revision": revision}), file=output)
        for table in _tables(connection).sorted_tables:
            if table.name in metadata.tables.keys() - _PASSING_TABLES:
                query = sa.select(table).order_by(*table.primary_key)
                for row in connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings():
                    print(json.dumps([table.name, dict(row)]), file=output)


def _insert_rows(connection: sa.Connection, file: Path, revision: str) -> None:
    """As they were at the backup's revision, from which they are migrated."""
    metadata.drop_all(connection)
    connection.execute(sa.text("DROP TABLE alembic_version"))
    try:
        upgrade(connection, revision)
    except CommandError:
        raise DecoctError("The backup belongs to a newer Decoct; upgrade this one") from None
    tables = _tables(connection).tables
    for name, lines in groupby(_read_rows(file), key=lambda line: line[0]):
        connection.execute(sa.delete(table := tables[name]))  # a revision may bring rows of its own
        while rows := [row for _, row in islice(lines, _ROWS_AT_ONCE)]:
            connection.execute(sa.insert(table), rows)
        if "position" in table.c and connection.dialect.name == "postgresql":
            sequence = sa.func.pg_get_serial_sequence(name, "position")
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.position))))
    upgrade(connection)


def _tables(connection: sa.Connection) -> sa.MetaData:
    (found := sa.MetaData()).reflect(connection)
    return found


def _read_rows(file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with file.open("rb") as lines:
        yield from map(json.loads, islice(lines, 1, None))


def _named_files(rows: Path) -> Iterator[tuple[str, str | None]]:
    """Each key, with its checksum where that is known."""
    for table, row in _read_rows(rows):
        if table == "sets":
            yield set_key(row["id"]), None
        elif table == "jobs":
            known = {
                artifact_key(row["id"], row["attempt"], each["name"]): each["sha256"]
                for each in row["artifacts"]
            }
            yield from ((key, known.get(key)) for key in referenced_keys(row))


def _holdings(rows: Path) -> set[str]:
    return {row["id"] for table, row in _read_rows(rows) if table in ("jobs", "sets")}


def _is_checkpoint(key: str) -> bool:
    """A job does without one that is gone."""
    return "/checkpoints/" in key


def _copied(store: Store, key: str, files: Path) -> bool:
    if not (file := files / key).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            store.objects.download(key, partial := files / "partial")
        except FileNotFoundError:
            return False
        partial.replace(file)
    return True


def _refuse_unless_empty(connection: sa.Connection) -> None:
    for name in ("jobs", "sets", "comparisons", "users"):
        table = metadata.tables[name]
        used = table.c.name != ADMIN if name == "users" else sa.true()
        if connection.scalar(sa.select(sa.func.count()).select_from(table).where(used)):
            raise DecoctError(
                f"This service has {name} already, which a restore would lose; use a new database"
            )
