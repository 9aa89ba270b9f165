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
    with FileLock(folder / _LOCK):
        draft, files = folder / "draft", folder / _FILES
        for _ in range(2):  # the long copy comes first, so that few files can go between the rows and theirs
            _write_rows(store, draft)
            wanted = {key for key, _ in _named_files(draft)}
            missing = [key for key in sorted(wanted) if not _copied(store, key, files)]
        draft.replace(folder / _ROWS_FILE)
        for file in [each for each in files.rglob("*") if each.is_file()]:
            if file.relative_to(files).as_posix() not in wanted:
                file.unlink()
    return [key for key in missing if "/checkpoints/" not in key]


def restore(store: Store, folder: Path) -> None:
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
    for key, artifact in _named_files(rows):
        if (file := folder / _FILES / key).exists():
            if artifact and Artifact.of(file).sha256 != artifact["sha256"]:
                raise DecoctError(f"{file} is damaged; delete it to restore all the rest")
            store.objects.put(key, file)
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


def _named_files(rows: Path) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Each key, with its checksum where that is known."""
    for table, row in _read_rows(rows):
        if table == "sets":
            yield set_key(row["id"]), None
        elif table == "jobs":
            known = {artifact_key(row["id"], row["attempt"], each["name"]): each for each in row["artifacts"]}
            yield from ((key, known.get(key)) for key in referenced_keys(row))


def _copied(store: Store, key: str, files: Path) -> bool:
    """What is stored under a key never changes, so an earlier copy will do."""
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
