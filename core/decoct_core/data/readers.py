"""Readers for the forms in which data sets are kept.

scikit-learn, pyarrow and torchvision take seconds to import, so each reader imports its own.
"""

import io
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
lazy import pyarrow.parquet
lazy from sklearn.datasets import load_digits
lazy from torchvision import datasets

from decoct.datasets import DatasetInfo
from decoct.errors import DecoctError
from decoct_core.data.dataset import Dataset, Split
from decoct_core.importing.stored import mapped_images, read_manifest, read_rows
from decoct_core.randomness import fixed_order

_DIGITS = list("0123456789")


def read_digits(info: DatasetInfo) -> Dataset:
    digits = load_digits()
    whole = Split(
        np.round(digits.images[:, None] * 255 / 16).astype(np.uint8), digits.target.astype(np.int64)
    )
    order = fixed_order(len(whole))
    return Dataset(_DIGITS, whole[order[: info.train]], whole[order[info.train :]])


def read_imported(folder: Path) -> Dataset:
    manifest = read_manifest(folder)
    files, labels, _ = zip(*read_rows(folder), strict=True)
    images, count = mapped_images(folder, manifest), sum(manifest.train_counts)
    train, test = (
        Split(images[part], np.array(labels[part], np.int64)) for part in (slice(count), slice(count, None))
    )
    return Dataset(manifest.classes, train, test, list(files), manifest.digest)


def read_parquet(info: DatasetInfo, folder: Path) -> Dataset:
    """`train.parquet` and `test.parquet` in the Hugging Face convention."""
    (train, classes), (test, _) = (
        _read_split(info, folder / f"{name}.parquet") for name in ("train", "test")
    )
    return Dataset(classes, train, test)


def _read_split(info: DatasetInfo, file: Path) -> tuple[Split, list[str]]:
    try:
        table = pyarrow.parquet.read_table(file)
    except (OSError, ValueError) as error:
        raise DecoctError(f"{file} cannot be read as Parquet: {error}") from error
    # Hugging Face's own CIFAR files say `img` and `fine_label`.
    image, label = (
        next((name for name in names if name in table.column_names), None)
        for names in (("image", "img"), ("label", "fine_label"))
    )
    if not image or not label or not len(table):
        raise DecoctError(f"{file} needs rows with the columns image and label; it has {table.column_names}")
    labels = table[label].to_numpy()
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= info.classes:
        raise DecoctError(f"{file} has labels that are not whole numbers from 0 to {info.classes - 1}")

    images = np.empty((len(table), *info.shape), np.uint8)
    for row, cell in enumerate(table[image].to_pylist()):
        try:
            images[row] = as_array(Image.open(io.BytesIO(cell["bytes"])), info, f"Row {row} of {file}")
        except (OSError, TypeError, KeyError) as error:
            raise DecoctError(f"Row {row} of {file} holds no readable image") from error

    features = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    names = features.get("features", {}).get(label, {}).get("names") or range(info.classes)
    if len(names) != info.classes:
        raise DecoctError(f"{file} names {len(names)} classes, but {info.name} has {info.classes}")
    return Split(images, labels.astype(np.int64)), [str(name) for name in names]


def as_array(picture: Image.Image, info: DatasetInfo, source: str) -> NDArray[np.uint8]:
    """C×H×W. Imagenette's photographs are scaled to a shorter side of 256, and their middle is kept."""
    channels, height, width = info.shape
    picture = picture.convert("L" if channels == 1 else "RGB")
    if info.name == "imagenette" and picture.size != (width, height):
        picture = ImageOps.crop(
            ImageOps.fit(picture, (256, 256), Image.Resampling.BILINEAR), (256 - width) // 2
        )
    if picture.size != (width, height):
        raise DecoctError(
            f"{source} is {picture.height}×{picture.width}, but {info.name} is {height}×{width}"
        )
    return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)


def read_torchvision(info: DatasetInfo, root: Path, download: bool) -> Dataset:
    """Raises RuntimeError or OSError where the files are missing and cannot be fetched."""
    if info.name == "svhn":
        train, test = (datasets.SVHN(root, split, download=download) for split in ("train", "test"))
        return Dataset(_DIGITS, Split(train.data, train.labels), Split(test.data, test.labels))

    reader = {
        "mnist": datasets.MNIST,
        "fashion-mnist": datasets.FashionMNIST,
        "cifar10": datasets.CIFAR10,
        "cifar100": datasets.CIFAR100,
    }[info.name]
    channels, height, width = info.shape
    parts = [reader(root, train=train, download=download) for train in (True, False)]
    train, test = (
        Split(
            np.asarray(part.data).reshape(-1, height, width, channels).transpose(0, 3, 1, 2),
            np.asarray(part.targets, np.int64),
        )
        for part in parts
    )
    return Dataset(_DIGITS if info.name == "mnist" else list(parts[0].classes), train, test)
