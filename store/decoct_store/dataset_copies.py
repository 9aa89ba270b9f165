"""A worker's copies of users' data sets."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from decoct.errors import DecoctError
from decoct.home import home
from decoct_store.objects import artifact_key
from decoct_store.rows import NotFound
from decoct_store.store import Store


def _copies() -> Path:
    return home() / "data" / "imported"


def local_copy(store: Store, import_id: str) -> Path:
    try:
        job, folder = store.datasets.imports.get(import_id), _copies() / import_id
    except NotFound:
        raise DecoctError("The data set was deleted before this could read it") from None
    with FileLock(_copies() / "lock"), tempfile.TemporaryDirectory(dir=_copies(), prefix=".") as scratch:
        if not folder.exists():
            (draft := Path(scratch, import_id)).mkdir()
            for artifact in job.artifacts:
                store.objects.download(
                    artifact_key(job.id, job.attempt, artifact.name), draft / artifact.name
                )
            draft.replace(folder)
    return folder


def drop_stale_copies(store: Store) -> None:
    """Those of deleted data sets, and the drafts of downloads that were killed."""
    for folder in (each for each in _copies().glob("*") if each.is_dir()):
        with suppress(Timeout), FileLock(_copies() / "lock", blocking=False):
            try:
                store.datasets.imports.get(folder.name)
            except NotFound:
                shutil.rmtree(folder, ignore_errors=True)
