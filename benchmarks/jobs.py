"""Running a job for a measurement: from an empty cache, leaving nothing behind."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from decoct.planner import make_plan
from decoct.report import Report
from decoct.spec import parse
from decoct_core import pipeline
from decoct_core.data.library import Library
from decoct_core.host import FolderShelf, Host


@contextmanager
def unshared_host() -> Iterator[tuple[Host, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        yield Host(FolderShelf(Path(folder, "cache")), FolderShelf(Path(folder, "checkpoints"))), Path(folder)


def run(spec: dict[str, Any], out: Path | None = None) -> Report:
    with unshared_host() as (host, scratch):
        return pipeline.run(make_plan(parse(spec)), Library.of_this_machine(), host, out or scratch)
