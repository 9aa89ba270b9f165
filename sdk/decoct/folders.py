"""A user's folder of images, without what operating systems leave in it."""

import os
from collections.abc import Iterator
from pathlib import Path

_STRAY_NAMES = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "icon\r"}


def is_stray(path: str) -> bool:
    parts = set(path.casefold().replace("\\", "/").split("/")) - {".", ".."}
    hidden = any(part.startswith((".", "~$")) for part in parts)
    return hidden or bool(parts & _STRAY_NAMES) or path.endswith(":Zone.Identifier")


def walk(folder: Path, prefix: str = "", above: frozenset[str] = frozenset()) -> Iterator[tuple[str, Path]]:
    """Each file with its path from `folder`. Links are followed, but not in a circle."""
    if (real := os.path.realpath(folder)) in above:
        return
    with os.scandir(folder) as found:
        for entry in (each for each in found if not is_stray(each.name)):
            if entry.is_dir():
                yield from walk(Path(entry), f"{prefix}{entry.name}/", above | {real})
            else:
                yield prefix + entry.name, Path(entry)
