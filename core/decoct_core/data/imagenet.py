"""ImageNet's two small relatives, in the folders that their publishers' archives unpack to."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from decoct.datasets import DatasetInfo
from decoct.errors import DecoctError
from decoct_core.data.dataset import Dataset, Split
from decoct_core.data.readers import as_array

_IMAGENETTE_CLASSES = {
    "n01440764": "tench",
    "n02102040": "English springer",
    "n02979186": "cassette player",
    "n03000684": "chain saw",
    "n03028079": "church",
    "n03394916": "French horn",
    "n03417042": "garbage truck",
    "n03425413": "gas pump",
    "n03445777": "golf ball",
    "n03888257": "parachute",
}


def read_imagenette(info: DatasetInfo, folder: Path) -> Dataset:
    train, test = (
        _split(info, folder / name, _in_class_folders(folder / name, _IMAGENETTE_CLASSES))
        for name in ("train", "val")
    )
    return Dataset(list(_IMAGENETTE_CLASSES.values()), train, test)


def read_tiny_imagenet(info: DatasetInfo, folder: Path) -> Dataset:
    """Its test images have no labels, so its validation images take their place."""
    try:
        synsets = sorted((folder / "wnids.txt").read_text("utf-8-sig").split())
        words, validation = (
            _first_columns(folder / name) for name in ("words.txt", "val/val_annotations.txt")
        )
        names = [words[synset].split(",")[0] for synset in synsets]
        labelled = [
            (folder / "val/images" / file, synsets.index(synset)) for file, synset in validation.items()
        ]
    except (OSError, LookupError, ValueError) as error:
        raise DecoctError(f"{folder} is not Tiny ImageNet as published: {error!r}") from error
    if len(names) != info.classes:
        raise DecoctError(f"{folder} names {len(names)} classes, but {info.name} has {info.classes}")
    train = _split(info, folder / "train", _in_class_folders(folder / "train", synsets))
    return Dataset(names, train, _split(info, folder / "val", labelled))


def _first_columns(file: Path) -> dict[str, str]:
    rows = (line.split("\t") for line in file.read_text("utf-8-sig").splitlines() if line.strip())
    return {row[0]: row[1] for row in rows}


def _in_class_folders(folder: Path, synsets: Iterable[str]) -> list[tuple[Path, int]]:
    return [
        (file, label)
        for label, name in enumerate(synsets)
        for file in sorted((folder / name).rglob("[!.]*.JPEG"))
    ]


def _split(info: DatasetInfo, folder: Path, labelled: list[tuple[Path, int]]) -> Split:
    if not labelled:
        raise DecoctError(f"{folder} holds no images of {info.name}")
    images = np.empty((len(labelled), *info.shape), np.uint8)
    for row, (file, _) in enumerate(labelled):
        try:
            with Image.open(file) as picture:
                images[row] = as_array(picture, info, str(file))
        except OSError as error:
            raise DecoctError(f"{file} is not a readable image") from error
    return Split(images, np.array([label for _, label in labelled], np.int64))


class Published(NamedTuple):
    url: str
    folders: tuple[str, ...]  # the first is what `url` unpacks to
    read: Callable[[DatasetInfo, Path], Dataset]


PUBLISHED = {
    "imagenette": Published(
        "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-320.tgz",
        ("imagenette2-320", "imagenette2"),
        read_imagenette,
    ),
    "tiny-imagenet": Published(
        "https://cs231n.stanford.edu/tiny-imagenet-200.zip", ("tiny-imagenet-200",), read_tiny_imagenet
    ),
}
