"""What the engine asks of whoever runs it."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from decoct.plan import BasePlan
from decoct.resources import Progress


class Shelf(Protocol):
    """Bytes under a name. A `put` is seen whole or not at all."""

    def get(self, name: str) -> bytes | None: ...
    def put(self, name: str, data: bytes) -> None: ...


@dataclass(frozen=True)
class Host:
    cache: Shelf  # shared between jobs
    checkpoints: Shelf  # this job's own
    progress: Callable[[Progress], None] = lambda progress: None
    should_stop: Callable[[], bool] = lambda: False
    checkpoint_seconds: float = 60
    planned: Callable[[BasePlan], None] = lambda plan: None  # told the plan as it runs here
    glimpse: Callable[[NDArray[Any], NDArray[Any]], None] | None = None  # shown the images and labels so far


class Stopped(Exception):
    """The host asked for a stop, and a checkpoint has been written."""


@dataclass(frozen=True)
class FolderShelf:
    folder: Path

    def get(self, name: str) -> bytes | None:
        file = self.folder / name
        return file.read_bytes() if file.exists() else None

    def put(self, name: str, data: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            draft = Path(scratch, name)
            draft.write_bytes(data)
            draft.replace(self.folder / name)
