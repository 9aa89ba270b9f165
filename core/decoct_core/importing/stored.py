"""A stored data set's folder: its images, a row for each, and its manifest."""

import csv
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decoct.errors import DecoctError
from decoct.imports import IMAGES_FILE, LEFT_OUT_FILE, MANIFEST_FILE, ROWS_FILE, Manifest
from decoct.spreadsheet import write_csv


class Row(NamedTuple):
    file: str
    label: int
    split: str  # the training images come first


def finish(folder: Path, rows: Iterable[Row], classes: list[str], **about: Any) -> Manifest:
    """Writes the rows and the manifest beside the images."""
    counts = {"train": Counter[int](), "test": Counter[int]()}
    content = hashlib.sha256(
        json.dumps([about["images_digest"], about["shape"], [each.casefold() for each in classes]]).encode()
    )
    with (folder / ROWS_FILE).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in rows:
            writer.writerow(row)
            counts[row.split][row.label] += 1
            content.update(f"{row.label} {row.split}\n".encode())
    if len(counts["train"]) < 2 or not counts["test"]:
        raise DecoctError(
            "There are too few images: two classes need training images, and one must be left to test on"
        )
    train, test = ([each[label] for label in range(len(classes))] for each in counts.values())
    manifest = Manifest(
        digest=content.hexdigest(), classes=classes, train_counts=train, test_counts=test, **about
    )
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    return manifest


def write_left_out(rows: Iterable[tuple[str, str]], folder: Path) -> None:
    write_csv(folder / LEFT_OUT_FILE, ["file", "reason"], rows)


def read_manifest(folder: Path) -> Manifest:
    return Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())


def read_rows(folder: Path) -> Iterator[Row]:
    with (folder / ROWS_FILE).open(encoding="utf-8", newline="") as file:
        yield from (Row(name, int(label), split) for name, label, split in csv.reader(file))


def mapped_images(folder: Path, manifest: Manifest) -> NDArray[np.uint8]:
    """They are read from the disk as they are needed, and nothing changes the file."""
    return np.memmap(folder / IMAGES_FILE, np.uint8, "c").reshape(-1, *manifest.shape)
