"""The sets that a job can score: uploaded ones, and those that earlier jobs left."""

import hashlib
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from decoct.artifact import CONDENSED_FILE, TEACHER_FILE
from decoct.errors import DecoctError
from decoct.plan import as_source
from decoct.resources import Page, SetState
from decoct.settings.source import Source
from decoct_store.database import Database
from decoct_store.objects import Objects, artifact_key
from decoct_store.rows import NotFound, find, page
from decoct_store.tables import jobs, sets
from decoct_store.users import Viewer

_PREFIX = "set"  # no job's id starts so


class Sets:
    def __init__(self, database: Database, objects: Objects, viewer: Viewer) -> None:
        self.database, self.objects, self.viewer = database, objects, viewer

    def add(self, file: Path, source: Source) -> SetState:
        """The same bytes from one user are the same set, so an upload can be repeated."""
        set_id = _PREFIX + hashlib.sha256(f"{self.viewer.name}:{source.sha256}".encode()).hexdigest()[:16]
        self.objects.put(set_key(set_id), file)
        described = source.model_copy(update={"name": set_id}).model_dump(mode="json")
        with suppress(IntegrityError), self.database.writing() as connection:
            new = {"id": set_id, "owner": self.viewer.name, "source": described, "bytes": file.stat().st_size}
            connection.execute(sa.insert(sets).values(**new, created_at=self.database.now))
        return self.get(set_id)

    def get(self, set_id: str) -> SetState:
        with self.database.reading() as connection:
            return _state(find(connection, sets, set_id, self.viewer.sees(sets)))

    def page(self, before: int | None, limit: int) -> Page[SetState]:
        with self.database.reading() as connection:
            return page(connection, sets, _state, before, limit, self.viewer.sees(sets))

    def delete(self, set_id: str) -> None:
        self.objects.delete(set_key(self.get(set_id).id))
        with self.database.writing() as connection:
            connection.execute(sa.delete(sets).where(sets.c.id == set_id))

    def source(self, name: str) -> Source:
        """Of an uploaded set or a job."""
        return self._locate(name)[0]

    def fetch(self, name: str, folder: Path) -> Path:
        """Returns the set's file. Its teacher, if it has one, lies beside it."""
        try:
            for file, key in self._locate(name)[1].items():
                self.objects.download(key, folder / file)
        except NotFound, FileNotFoundError:
            raise DecoctError(f"The source {name} was deleted before this job could read it") from None
        return folder / CONDENSED_FILE

    def _locate(self, name: str) -> tuple[Source, dict[str, str]]:
        if name.startswith(_PREFIX):
            return Source.model_validate(self.get(name).source), {CONDENSED_FILE: set_key(name)}
        with self.database.reading() as connection:
            job = find(connection, jobs, name, jobs.c.kind == "job", self.viewer.sees(jobs))
        checksums = {each["name"]: each["sha256"] for each in job["artifacts"]}
        if CONDENSED_FILE not in checksums:
            raise NotFound(
                f"Job {name} has no set; it " + ("made none" if checksums else f"is {job['status']}")
            )
        keys = {
            file: artifact_key(name, job["attempt"], file)
            for file in (CONDENSED_FILE, TEACHER_FILE)
            if file in checksums
        }
        return as_source(job["plan"], name, checksums[CONDENSED_FILE], TEACHER_FILE in keys), keys


def set_key(set_id: str) -> str:
    return f"sets/{set_id}"


def _state(row: sa.RowMapping) -> SetState:
    return SetState.model_validate(dict(row))
