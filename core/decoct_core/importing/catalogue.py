"""Everything that an import has read so far, in a scratch database, so that memory does not grow with it."""

import hashlib
import os
import sqlite3
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from decoct_core.importing.bundles import Item
from decoct_core.importing.entries import clean_path
from decoct_core.importing.layout import split_of_folder
from decoct_core.importing.pictures import Picture, fitted
from decoct_core.importing.tables import AmbiguousName

_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -32000;
CREATE TABLE images (
    id INTEGER PRIMARY KEY, path TEXT, folder TEXT, name TEXT, stem TEXT,
    label TEXT, split TEXT, class INTEGER, grey INTEGER, hash BLOB,
    original_height INTEGER, original_width INTEGER, height INTEGER, width INTEGER, offset INTEGER
);
CREATE TABLE left_out (file TEXT, reason TEXT);
"""


class Catalogue:
    """`label` is null until a folder or a table gives one, and empty for an image that has none."""

    def __init__(self, scratch: Path) -> None:
        self.db = sqlite3.connect(scratch / "catalogue.db")
        self.db.executescript(_SCHEMA)
        self.pixels, self.end = (scratch / "pixels").open("w+b"), 0

    def close(self) -> None:
        self.db.close()
        self.pixels.close()

    def add(self, item: Item, picture: Picture) -> None:
        path = PurePosixPath(item.path)
        names = item.path, item.path.rpartition("/")[0], path.name.casefold(), path.stem.casefold()
        self.db.execute(
            "INSERT INTO images (path, folder, name, stem, label, split, original_height, original_width, "
            "grey, hash, height, width, offset) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*names, item.label, item.split, *picture.original, *self._stored(picture.pixels)),
        )

    def leave_out(self, file: str, reason: str) -> None:
        self.db.execute("INSERT INTO left_out VALUES (?, ?)", (file, reason))

    def read(self, height: int, width: int, offset: int) -> NDArray[np.uint8]:
        self.pixels.seek(offset)
        return np.frombuffer(self.pixels.read(height * width * 3), np.uint8).reshape(height, width, 3)

    def resize(self, size: tuple[int, int]) -> None:
        others = "SELECT id, height, width, offset FROM images WHERE height != ? OR width != ?"
        for image, *where in self.db.execute(others, size):
            changed = self._stored(fitted(self.read(*where), size))
            self.db.execute(
                "UPDATE images SET grey = ?, hash = ?, height = ?, width = ?, offset = ? WHERE id = ?",
                (*changed, image),
            )

    def _stored(self, pixels: NDArray[np.uint8]) -> tuple[bool, bytes, int, int, int]:
        content, offset = pixels.tobytes(), self.end
        self.pixels.seek(offset)
        self.end += self.pixels.write(content)
        grey = content[::3] == content[1::3] == content[2::3]
        return grey, hashlib.sha256(content).digest()[:16], pixels.shape[0], pixels.shape[1], offset

    def index_names(self) -> None:
        self.db.executescript("CREATE INDEX by_name ON images (name); CREATE INDEX by_stem ON images (stem)")

    def find(self, cell: str, split: str | None = None) -> int | None:
        """The image that a table's cell names, with or without its folders and its extension."""
        name = clean_path(cell).rpartition("/")[2].casefold()
        for column in ("name", "stem"):
            if found := self.db.execute(
                f"SELECT id, path FROM images WHERE {column} = ?", (name,)
            ).fetchall():
                return _closest(found, cell, split)
        return None


def _closest(found: list[tuple[int, str]], cell: str, split: str | None) -> int | None:
    """Between files of one name the cell's folders decide, then its letter case, and then the table's split.

    A cell whose folder is not that of any of them names none, unless there is just one.
    """
    wanted = clean_path(cell)

    def fit(path: str) -> tuple[int, bool, bool]:
        ours, theirs = (each.casefold().split("/")[-2::-1] for each in (path, wanted))
        shared = sum(takewhile(bool, map(str.__eq__, ours, theirs)))
        return shared, path.endswith(wanted), split is not None and split_of_folder(path) == split

    (best, path, image), *others = sorted(((fit(path), path, image) for image, path in found), reverse=True)
    if others and "/" in wanted and not best[0]:
        return None
    if others and others[0][0] == best:
        raise AmbiguousName(f"{cell!r} could be {path} or {others[0][1]}; give more of its path")
    return image
