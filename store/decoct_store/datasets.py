"""Users' data sets. A version is an import, which is a job with the same id, and that job's files."""

import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from decoct.datasets import BUILT_IN, DatasetInfo
from decoct.errors import DecoctError, Fault, SpecError, suggest
from decoct.imports import Manifest
from decoct.resources import DatasetState, JobState, Page
from decoct_store.database import Database
from decoct_store.jobs import Jobs
from decoct_store.objects import Objects, artifact_key, cache_prefix
from decoct_store.rows import Conflict, NotFound, make_once, page
from decoct_store.tables import datasets, jobs

_NAME = re.compile(r"\w[\w.-]{0,63}")
_STATUSES = {
    "queued": "importing",
    "running": "importing",
    "succeeded": "ready",
    "failed": "failed",
    "cancelled": "failed",
}
# A deleted version keeps its row, so that its number is never that of other images.
_ALIVE = sa.exists().where(jobs.c.id == datasets.c.id)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name in BUILT_IN:
        cause = (
            "that is a built-in data set"
            if name in BUILT_IN
            else "use up to 64 letters, digits, dots and dashes"
        )
        raise SpecError(Fault("name", cause))


class Datasets:
    def __init__(self, database: Database, objects: Objects) -> None:
        self.database, self.objects = database, objects
        self.imports = Jobs(database, objects, kind="import")

    def add(
        self, import_id: str, name: str, plan: dict[str, Any], idempotency_key: str | None
    ) -> DatasetState:
        """The next version of that name, from the upload that is stored under `import_id`."""
        spec = plan

        def make(connection: sa.Connection) -> str:
            self.database.take_turn(connection)
            last = connection.scalar(
                sa.select(sa.func.max(datasets.c.version)).where(datasets.c.name == name)
            )
            self.imports.insert(connection, spec, plan, idempotency_key, import_id)
            new = {"id": import_id, "name": name, "version": (last or 0) + 1, "created_at": self.database.now}
            connection.execute(sa.insert(datasets).values(new))
            return import_id

        made = None
        try:
            made = make_once(self.database, jobs, spec, idempotency_key, make)
        finally:
            if made != import_id:
                self.objects.delete(upload_key(import_id))
        with self.database.reading() as connection:
            return self._state(
                connection.execute(sa.select(datasets).where(datasets.c.id == made)).mappings().one()
            )

    def versions(self, reference: str) -> list[DatasetState]:
        """All of a `name`, newest first, or the one of `name@version`."""
        name, at, version = reference.partition("@")
        query = sa.select(datasets).where(datasets.c.name == name, _ALIVE).order_by(datasets.c.version.desc())
        with self.database.reading() as connection:
            rows = connection.execute(query).mappings().all() if _NAME.fullmatch(name) else []
            if found := [row for row in rows if not at or str(row["version"]) == version]:
                return [self._state(row) for row in found]
            names = [
                *BUILT_IN,
                *connection.scalars(sa.select(datasets.c.name).where(_ALIVE).distinct().limit(50)),
            ]
        mend = (
            f"its versions are {', '.join(str(row['version']) for row in rows)}"
            if rows
            else suggest(name, names)
        )
        raise NotFound(f"unknown data set {reference!r}; {mend}")

    def ready(self, reference: str) -> DatasetState:
        """A bare name is its newest version that has not failed."""
        versions = self.versions(reference)
        state = next((each for each in versions if each.status != "failed"), versions[0])
        if state.status != "ready":
            raise Conflict(
                f"{state.reference} "
                + (f"failed to import: {state.error}" if state.error else "is still being imported")
            )
        return state

    def info(self, reference: str) -> DatasetInfo:
        state = self.ready(reference)
        return Manifest.model_validate(state.report).info(state.reference)

    def page(self, before: int | None, limit: int) -> Page[DatasetState]:
        with self.database.reading() as connection:
            return page(connection, datasets, self._state, before, limit, _ALIVE)

    def delete(self, reference: str) -> None:
        """With all that was cached from it. Finished jobs keep their own files."""
        versions = self.versions(reference)
        busy = jobs.c.status.in_(("queued", "running")) & jobs.c.dataset.in_(
            [each.reference for each in versions]
        )
        with self.database.reading() as connection:
            if user := connection.execute(sa.select(jobs.c.id, jobs.c.kind).where(busy).limit(1)).first():
                what = (
                    f"Job {user.id} uses {reference}; cancel it first"
                    if user.kind == "job"
                    else "Its labels are being corrected"
                )
                raise Conflict(what)
        for state in versions:
            if self.imports.cancel(state.id).status == "running":
                raise Conflict(
                    f"The import of {state.reference} is being stopped; delete it again in a few seconds"
                )
            self.objects.delete_under(cache_prefix(state.id))
            self.imports.delete(state.id)

    def fetch(self, reference: str, digest: str | None, copies: Path) -> tuple[str, Path]:
        """The import's id, and this machine's copy of its files."""
        try:
            state = self.ready(reference)
        except DecoctError:
            state = None
        if state is None or state.digest != digest:
            raise DecoctError(f"The data set {reference} was deleted before this could read it")
        job, folder = self.imports.get(state.id), copies / state.id
        with FileLock(copies / "lock"), tempfile.TemporaryDirectory(dir=copies, prefix=".") as draft:
            if not folder.exists():
                self._download(job, Path(draft, job.id)).replace(folder)
        return state.id, folder

    def _download(self, job: JobState, folder: Path) -> Path:
        folder.mkdir()
        for artifact in job.artifacts:
            self.objects.download(artifact_key(job.id, job.attempt, artifact.name), folder / artifact.name)
        return folder

    def drop_stale_copies(self, copies: Path) -> None:
        """Removes this machine's copies of data sets that have been deleted."""
        here = {each.name: each for each in copies.glob("[!.]*") if each.is_dir()}
        with self.database.reading() as connection:
            alive = set(connection.scalars(sa.select(datasets.c.id).where(datasets.c.id.in_(here), _ALIVE)))
        if drafts := list(copies.glob(".*")):  # of a download that was killed, unless it has the lock
            with suppress(Timeout), FileLock(copies / "lock", blocking=False):
                for draft in drafts:
                    shutil.rmtree(draft, ignore_errors=True)
        for import_id in here.keys() - alive:
            shutil.rmtree(here[import_id], ignore_errors=True)

    def _state(self, row: sa.RowMapping) -> DatasetState:
        job = self.imports.get(row["id"])
        return DatasetState(
            **{key: row[key] for key in ("id", "name", "version", "created_at")},
            status=_STATUSES[job.status],
            files_read=job.progress.done if job.progress else 0,
            digest=job.report["digest"] if job.report else None,
            error=job.error,
            report=job.report,
        )


def upload_key(import_id: str) -> str:
    """Among the import's files, so that it goes when the import succeeds or is deleted."""
    return artifact_key(import_id, 0, "upload")
