"""Everything that an import has read so far, in a scratch database, so that memory does not grow with it."""

import hashlib
import sqlite3
from itertools import product
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from decoct_core.importing.bundles import Item
from decoct_core.importing.entries import clean_path
from decoct_core.importing.layout import split_of_folder
from decoct_core.importing.pictures import Picture, fitted
from decoct_core.importing.tables import AmbiguousName

_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -4000;
CREATE TABLE images (
    id INTEGER PRIMARY KEY, path TEXT, folder TEXT, tail TEXT, bare_tail TEXT,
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
        self.has_16_bits = False

    def close(self) -> None:
        self.db.close()
        self.pixels.close()

    def add(self, item: Item, picture: Picture) -> None:
        bare = item.path.removesuffix(PurePosixPath(item.path).suffix)
        names = item.path, item.path.rpartition("/")[0], _backwards(item.path), _backwards(bare)
        self.has_16_bits |= picture.had_16_bits
        self.db.execute(
            "INSERT INTO images (path, folder, tail, bare_tail, label, split, "
            "original_height, original_width, "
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
        self.db.executescript(
            "CREATE INDEX tails ON images (tail); CREATE INDEX bare_tails ON images (bare_tail)"
        )

    def find(self, cell: str, split: str | None = None) -> int | None:
        """The image whose path ends as most of a table's cell does, with or without its extension."""
        parts = clean_path(cell).split("/")
        for dropped, column in product(range(len(parts)), ("tail", "bare_tail")):
            start = _backwards("/".join(parts[dropped:]))
            query = f"SELECT id, path FROM images WHERE {column} >= ? AND {column} < ? LIMIT 10"
            if found := self.db.execute(query, (start, start[:-1] + "0")).fetchall():  # 0 follows the slash
                return None if dropped and len(found) > 1 else _closest(found, cell, split)
        return None


def _backwards(path: str) -> str:
    """So that an index can find a path by its end."""
    return f"/{path}".casefold()[::-1]


def _closest(found: list[tuple[int, str]], cell: str, split: str | None) -> int | None:
    """Between files of one name their letter case decides, and then the table's split."""
    wanted = clean_path(cell)
    ranked = (
        ((path.endswith(wanted), split is not None and split_of_folder(path) == split), path, image)
        for image, path in found
    )
    (best, path, image), *others = sorted(ranked, reverse=True)
    if others and others[0][0] == best:
        raise AmbiguousName(f"{cell!r} could be {path} or {others[0][1]}; give more of its path")
    crosses = {split_of_folder(path), split_of_folder(wanted) or split} == {"train", "test"}
    return None if crosses and (split_of_folder(wanted) or split == "train") else image
