"""Users' data sets. A version is an import, which is a job with the same id, and that job's files."""

import re
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from decoct.datasets import BUILT_IN, DatasetInfo
from decoct.errors import Fault, SpecError, suggest
from decoct.imports import Manifest
from decoct.resources import DatasetState, Page
from decoct_store.database import Database
from decoct_store.jobs import Jobs
from decoct_store.objects import Objects, cache_prefix, upload_key
from decoct_store.rows import Conflict, Forbidden, NotFound, find, make_once, page
from decoct_store.tables import datasets, jobs
from decoct_store.users import Viewer, check_limits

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
    """A user's own are `name` and `name@version`. Those of others have `owner:` in front."""

    def __init__(self, database: Database, objects: Objects, viewer: Viewer) -> None:
        self.database, self.objects, self.viewer = database, objects, viewer
        self.imports = Jobs(database, objects, Viewer(), kind="import")  # for the ids of visible data sets
        self._visible = _ALIVE & (viewer.sees(datasets) | datasets.c.shared)

    def add(
        self, import_id: str, name: str, plan: dict[str, Any], idempotency_key: str | None
    ) -> DatasetState:
        """The next version of that name, from the upload that is stored under `import_id`."""
        owner, key = self.viewer.name, self.viewer.key(idempotency_key)
        size = self.objects.size(upload_key(import_id))

        def make(connection: sa.Connection) -> str:
            self.database.take_turn(connection)
            last = sa.select(sa.func.max(datasets.c.version)).where(
                datasets.c.owner == owner, datasets.c.name == name
            )
            new = {
                "id": import_id,
                "owner": owner,
                "name": name,
                "version": (connection.scalar(last) or 0) + 1,
            }
            self.imports.insert(
                connection, plan, plan, id=import_id, owner=owner, bytes=size, idempotency_key=key
            )
            connection.execute(sa.insert(datasets).values(**new, created_at=self.database.now))
            check_limits(connection, owner)
            return import_id

        made = None
        try:
            made = make_once(self.database, jobs, plan, key, make)
        finally:
            if made != import_id:
                self.objects.delete(upload_key(import_id))
        with self.database.reading() as connection:
            row = find(connection, datasets, made)
        return self._state(row)

    def check_room(self, idempotency_key: str | None) -> None:
        """Before an upload is read. One that is repeated takes no more room."""
        key = self.viewer.key(idempotency_key)
        with self.database.writing() as connection:
            if not (key and connection.scalar(sa.select(sa.exists().where(jobs.c.idempotency_key == key)))):
                check_limits(connection, self.viewer.name)

    def versions(self, reference: str) -> list[DatasetState]:
        """All of a name, newest first, or the one that is asked for."""
        name, at, version = reference.partition("@")
        name = name.removeprefix(f"{self.viewer.name}:")
        with self.database.reading() as connection:
            visible = (
                connection.execute(
                    sa.select(datasets).where(self._visible).order_by(datasets.c.version.desc())
                )
                .mappings()
                .all()
            )
        rows = [row for row in visible if self._name(row) == name]
        if found := [row for row in rows if not at or str(row["version"]) == version]:
            return [self._state(row) for row in found]
        names = [*BUILT_IN, *dict.fromkeys(map(self._name, visible))][:100]
        mend = (
            f"its versions are {', '.join(str(row['version']) for row in rows)}"
            if rows
            else suggest(name, names)
        )
        raise NotFound(f"unknown data set {reference!r}; {mend}")

    def versions_like(self, import_id: str) -> list[DatasetState]:
        """All under the same name as this one."""
        with self.database.reading() as connection:
            row = find(connection, datasets, import_id, self._visible)
        return self.versions(self._name(row))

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
        return Manifest.model_validate(state.report).info(state.reference).model_copy(update={"id": state.id})

    def page(self, before: int | None, limit: int) -> Page[DatasetState]:
        with self.database.reading() as connection:
            rows = page(connection, datasets, dict, before, limit, self._visible)
        return Page(items=[self._state(row) for row in rows.items], next=rows.next)

    def share(self, reference: str, shared: bool) -> None:
        """With every user, or no longer. Jobs that were submitted go on."""
        versions = [each.id for each in self._changeable(reference)]
        with self.database.writing() as connection:
            connection.execute(sa.update(datasets).where(datasets.c.id.in_(versions)).values(shared=shared))

    def delete(self, reference: str) -> None:
        """With all that was cached from it. Finished jobs keep their own files."""
        versions = self._changeable(reference)
        busy = jobs.c.status.in_(("queued", "running")) & jobs.c.dataset.in_([each.id for each in versions])
        nameable = sa.case((self.viewer.sees(jobs) & (jobs.c.kind == "job"), jobs.c.id))
        with self.database.reading() as connection:
            if user := connection.execute(sa.select(nameable).where(busy).limit(1)).first():
                others = f"A correction or another user's job is reading {reference}; delete it afterwards"
                raise Conflict(f"Job {user[0]} uses {reference}; cancel it first" if user[0] else others)
        for state in versions:
            if self.imports.cancel(state.id).status == "running":
                raise Conflict(
                    f"The import of {state.reference} is being stopped; delete it again in a few seconds"
                )
            self.objects.delete_under(cache_prefix(state.id))
            self.imports.delete(state.id)

    def _changeable(self, reference: str) -> list[DatasetState]:
        versions = self.versions(reference)
        if versions[0].owner != self.viewer.name and not self.viewer.is_admin:
            raise Forbidden(f"{reference} is {versions[0].owner}'s to change")
        return versions

    def _name(self, row: Mapping[Any, Any]) -> str:
        return str(row["name"]) if row["owner"] == self.viewer.name else f"{row['owner']}:{row['name']}"

    def _state(self, row: Mapping[Any, Any]) -> DatasetState:
        job = self.imports.get(row["id"])
        return DatasetState(
            **{key: row[key] for key in ("id", "owner", "name", "version", "shared", "created_at")},
            reference=f"{self._name(row)}@{row['version']}",
            status=_STATUSES[job.status],
            files_read=job.progress.done if job.progress else 0,
            digest=job.report["digest"] if job.report else None,
            error=job.error,
            report=job.report,
        )
