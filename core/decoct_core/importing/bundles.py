"""Files that hold many images with their labels: Hugging Face's Parquet, and npz."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow
lazy import pyarrow.parquet

from decoct.errors import DecoctError
from decoct_core.importing.entries import clean_path
from decoct_core.importing.layout import split_in
from decoct_core.importing.limits import Tally

_IMAGE_WORDS = {"images", "image", "imgs", "img", "data", "x"}
_LABEL_WORDS = {"labels", "label", "targets", "target", "y"}
_LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "category", "target")
_ROWS_AT_ONCE = 64


class Item(NamedTuple):
    """An image as it was found. Without a label of its own, it takes one from its folder or a table."""

    path: str
    content: bytes | NDArray[Any]
    label: str | None = None
    split: str | None = None


def parquet_items(file: Path, name: str, tally: Tally) -> Iterator[Item]:
    try:
        table = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        tally.add(
            sum(table.metadata.row_group(each).total_byte_size for each in range(table.num_row_groups)),
            table.metadata.num_rows,
        )
        image, label, classes = _columns(table.schema_arrow, name)
        rows = (
            row
            for batch in table.iter_batches(_ROWS_AT_ONCE, columns=[image, label])
            for row in batch.to_pylist()
        )
        for number, row in enumerate(rows):
            cell, given = row[image] if isinstance(row[image], dict) else {"bytes": row[image]}, row[label]
            path = f"{name}/{number}" + (
                f"/{PurePosixPath(clean_path(cell['path'])).name}" if cell.get("path") else ""
            )
            yield Item(path, cell["bytes"] or b"", _label(given, classes, path), split_in(name))
    except (pyarrow.ArrowException, OSError) as error:
        raise DecoctError(f"{name} cannot be read as Parquet: {error}") from error


def _columns(schema: Any, name: str) -> tuple[str, str, list[str]]:
    images = [each.name for each in schema if "binary" in str(each.type) and "list" not in str(each.type)]
    labels = [column for wanted in _LABEL_COLUMNS for column in schema.names if column.lower() == wanted]
    if len(images) != 1 or not labels:
        raise DecoctError(
            f"{name} needs one column of encoded images and one named label; it has {', '.join(schema.names)}"
        )
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    return images[0], labels[0], features.get(labels[0], {}).get("names", [])


def _label(given: object, classes: list[str], path: str) -> str:
    """Empty for none, which Hugging Face writes as −1 where it names the classes."""
    if isinstance(given, list | dict):
        raise DecoctError(f"{path} has several labels, and Decoct takes one for each image")
    if given is None or (classes and given == -1) or given != given:
        return ""
    if classes and isinstance(given, int | float):
        if given not in range(len(classes)):
            raise DecoctError(f"{path} has the label {given}, but only {len(classes)} classes are named")
        return classes[int(given)]
    return given.decode(errors="replace") if isinstance(given, bytes) else str(given)


def npz_items(file: Path, name: str, tally: Tally, scratch: Path) -> Iterator[Item]:
    """Each array is unpacked to a file and mapped, so none has to fit in memory."""
    arrays: dict[str, NDArray[Any]] = {}
    with zipfile.ZipFile(file) as archive:
        tally.add(sum(each.file_size for each in archive.infolist()), len(archive.infolist()))
        for number, member in enumerate(archive.infolist()):
            key, member.filename = member.filename.removesuffix(".npy"), f"{number}.npy"
            try:
                arrays[key] = np.load(archive.extract(member, scratch), mmap_mode="r")
            except ValueError as error:
                raise DecoctError(
                    f"{key} in {name} is not a plain array of numbers or text, and Decoct unpickles nothing"
                ) from error
    images = _by_split([key for key, each in arrays.items() if each.ndim > 2], _IMAGE_WORDS, name)
    labels = _by_split([key for key, each in arrays.items() if each.ndim <= 2], _LABEL_WORDS, name)
    if not images or images.keys() - labels.keys():
        raise DecoctError(
            f"{name} needs arrays such as images and labels, or train_images and "
            f"train_labels; it has {', '.join(arrays)}"
        )
    classes = [
        _label(each, [], name)
        for each in arrays.get("classes", arrays.get("class_names", np.empty(0))).tolist()
    ]
    scale = _scale([arrays[key] for key in images.values()], name)
    for split, key in images.items():
        pictures, given, where = arrays[key], arrays[labels[split]], f"{name}/{key}"
        if given.shape[:1] != pictures.shape[:1] or not given.ndim:
            raise DecoctError(f"{where} has the shape {pictures.shape}, but its labels {given.shape}")
        tally.add(0, len(pictures))
        for number, (pixels, label) in enumerate(
            zip(_levels(pictures, scale, where), _one_each(given, where), strict=True)
        ):
            path = f"{where}/{number}"
            yield Item(path, pixels, _label(label.item(), classes, path), split_in(split) or split_in(name))


def _by_split(keys: list[str], words: set[str], name: str) -> dict[str, str]:
    """The keys with one of the words, by the rest of their name."""
    found: dict[str, str] = {}
    for key in keys:
        if (parts := set(re.findall(r"[a-z]+|[0-9]+", key.lower()))) & words:
            other = found.setdefault(" ".join(sorted(parts - words)), key)
            if other != key:
                raise DecoctError(f"{name} has both {other} and {key}; keep one")
    return found


def _one_each(labels: NDArray[Any], where: str) -> NDArray[Any]:
    if labels.size == len(labels):
        return labels.ravel()
    if labels.ndim != 2 or labels.dtype.kind not in "biuf" or ((labels != 0).sum(1) != 1).any():
        raise DecoctError(f"{where} has several labels for an image, and Decoct takes one")
    return np.asarray(labels.argmax(1))


def _levels(images: NDArray[Any], scale: float, where: str) -> Iterator[NDArray[np.uint8]]:
    """H×W or H×W×C, in 8 bits."""
    if images.ndim == 4 and images.shape[3] > 4 >= images.shape[1]:
        images = images.transpose(0, 2, 3, 1)
    if (
        images.ndim not in (3, 4)
        or (images.ndim == 4 and images.shape[3] > 4)
        or images.dtype.kind not in "biuf"
    ):
        raise DecoctError(
            f"{where} is {'×'.join(map(str, images.shape))} of {images.dtype}, not 2-D images of numbers"
        )
    for image in images[..., 0] if images.ndim == 4 and images.shape[3] == 1 else images:
        yield np.array(image) if images.dtype == np.uint8 else (image * scale).round().astype(np.uint8)


def _scale(arrays: list[NDArray[Any]], name: str) -> float:
    """One for all the splits that are not bytes already."""
    others = [each for each in arrays if each.dtype != np.uint8 and each.dtype.kind in "biuf" and each.size]
    least, most = (
        min((each.min() for each in others), default=0),
        max((each.max() for each in others), default=0),
    )
    if least >= 0 and all(np.isfinite(each.max()) for each in others):
        for lowest, white in ((0, 1), (20, 255), (4096, 65535)):
            if lowest <= most <= white + 1e-3:
                return 255 / white
    raise DecoctError(
        f"The images of {name} run from {least:g} to {most:g}; scale them to "
        "0–1 or 0–255, without normalising"
    )
