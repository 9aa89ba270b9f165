"""A folder for each attempt, and the removal of those that a killed worker left."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = "decoct-attempt-"
_LOCKED_WITHIN_SECONDS = 60


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, "lock")):
        (inside := Path(folder, "work")).mkdir()
        yield inside


def drop_abandoned_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(Timeout, OSError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and status.st_mtime < time.time() - _LOCKED_WITHIN_SECONDS:
                with FileLock(folder / "lock", blocking=False):
                    shutil.rmtree(folder)
