"""A set of images as one picture, with a row for each class."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors import safe_open

from decoct.imports import IMAGES_FILE, ROWS_FILE, SAMPLE_FILE, Manifest

_MOST_COLUMNS = 20
_MOST_SAMPLED_CLASSES = 100
_CELL_SIDE = 64
_GAP = 2


def as_picture(pixels: NDArray[Any]) -> Image.Image:
    """From C×H×W. Values outside [0, 1] are clipped in the picture only."""
    levels = np.round(pixels.clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0))


def preview_rows(condensed: Path) -> dict[int, NDArray[Any]]:
    """The first images of each label. Tiles appear one by one."""
    with safe_open(condensed, framework="np") as stored:
        return _rows(stored.get_tensor("images"), stored.get_tensor("labels"))


def _rows(images: NDArray[Any], labels: NDArray[Any]) -> dict[int, NDArray[Any]]:
    return {
        int(label): images[np.flatnonzero(labels == label)[:_MOST_COLUMNS]] for label in np.unique(labels)
    }


def draw_preview(condensed: Path) -> Image.Image:
    return _sheet(list(preview_rows(condensed).values()))


def sheet_of(images: NDArray[Any], labels: NDArray[Any]) -> Image.Image:
    return _sheet(list(_rows(images, labels).values())[:_MOST_SAMPLED_CLASSES])


def as_png(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def write_sample(dataset: Path, manifest: Manifest) -> None:
    """The first training images of each class of a stored data set."""
    chosen: list[list[int]] = [[] for _ in manifest.classes]
    with (dataset / ROWS_FILE).open(encoding="utf-8", newline="") as rows:
        for number, (_, label, split) in enumerate(csv.reader(rows)):
            if split == "train" and len(chosen[int(label)]) < _MOST_COLUMNS:
                chosen[int(label)].append(number)
    images = np.memmap(dataset / IMAGES_FILE, np.uint8, "r").reshape(-1, *manifest.shape)
    _sheet([images[each] / np.float32(255) for each in chosen[:_MOST_SAMPLED_CLASSES]]).save(
        dataset / SAMPLE_FILE
    )


def _sheet(rows: list[NDArray[Any]]) -> Image.Image:
    zoom = max(1, _CELL_SIDE // max(rows[0].shape[2:]))
    height, width = (side * zoom for side in rows[0].shape[2:])
    size = (max(map(len, rows)) * (width + _GAP) + _GAP, len(rows) * (height + _GAP) + _GAP)
    sheet = Image.new("RGB", size, "white")
    for row, images in enumerate(rows):
        for column, pixels in enumerate(images):
            corner = (_GAP + column * (width + _GAP), _GAP + row * (height + _GAP))
            sheet.paste(as_picture(pixels).resize((width, height), Image.Resampling.NEAREST), corner)
    return sheet
