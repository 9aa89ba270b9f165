"""Reading a set that is to be scored: Decoct's own, or another tool's safetensors or npz. Needs NumPy."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from decoct.artifact import LARGEST_SET_BYTES, METADATA_KEY, TEACHER_FILE, Metadata
from decoct.errors import DecoctError
from decoct.plan import as_source
from decoct.resources import Artifact
from decoct.settings.source import Source, Units

_IMAGE_KEYS = ("images", "image", "data", "x", "image_syn", "images_train", "x_train")
_LABEL_KEYS = ("labels", "label", "targets", "y", "label_syn", "labels_train", "y_train")


class Arrays(NamedTuple):
    images: NDArray[Any]  # N×C×H×W
    labels: NDArray[Any]  # N class numbers, or N×classes probabilities
    metadata: Metadata | None


def describe(file: Path, name: str, label: str) -> Source:
    images, labels, metadata = read_arrays(file, label)
    checksum = Artifact.of(file).sha256
    if metadata:
        return as_source(metadata.plan, name, checksum, file.with_name(TEACHER_FILE).exists())
    return Source(
        name=name,
        label=label,
        sha256=checksum,
        images=len(images),
        shape=images.shape[1:],
        classes=labels.shape[1] if labels.ndim > 1 else labels.max() + 1,
        units=_evident_units(images),
        soft_labels=labels.ndim > 1,
    )


def read_arrays(file: Path, shown_as: str) -> Arrays:
    try:
        arrays, metadata = _open(file, shown_as)
    except ValidationError as error:
        raise DecoctError(f"{shown_as} is not a condensed set in Decoct's format 1") from error
    except (SafetensorError, zipfile.BadZipFile, ValueError, TypeError, EOFError) as error:
        raise DecoctError(
            f"{shown_as} is neither safetensors nor npz with plain numbers in it. "
            "Decoct unpickles nothing, so save the set with numpy.savez(file, images=..., labels=...)"
        ) from error
    images, labels = (
        next((arrays[key] for key in keys if key in arrays), None) for keys in (_IMAGE_KEYS, _LABEL_KEYS)
    )
    if images is None or labels is None:
        raise DecoctError(
            f"{shown_as} needs arrays named images and labels; it has {', '.join(arrays) or 'none'}"
        )
    if not all(
        each.dtype.kind in "iuf" and each.size and np.isfinite(each).all() for each in (images, labels)
    ):
        raise DecoctError(f"The images and labels of {shown_as} must be finite numbers, and not empty")
    images = channels_first(images, shown_as)
    return Arrays(images, _checked(labels, len(images), shown_as), metadata)


def _open(file: Path, shown_as: str) -> tuple[dict[str, NDArray[Any]], Metadata | None]:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(each.file_size for each in archive.infolist()) > LARGEST_SET_BYTES:
                raise DecoctError(f"{shown_as} unpacks to more than {LARGEST_SET_BYTES >> 30} GiB")
            if any(not name.endswith(".npy") for name in archive.namelist()):
                raise ValueError("such as torch.save's archive")
        with np.load(file) as stored:
            return {key.lower(): stored[key] for key in stored}, None
    with safe_open(file, framework="np") as stored:
        own = (stored.metadata() or {}).get(METADATA_KEY)
        arrays = {key.lower(): stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    return arrays, Metadata.model_validate_json(own) if own else None


def channels_first(images: NDArray[Any], shown_as: str) -> NDArray[Any]:
    if images.ndim == 3:
        return images[:, None]
    if images.ndim == 4 and images.shape[1] in (1, 3):
        return images
    if images.ndim == 4 and images.shape[3] in (1, 3):
        return images.transpose(0, 3, 1, 2)
    raise DecoctError(
        f"The images of {shown_as} are {'×'.join(map(str, images.shape))}; "
        "they must be N×H×W, or N×C×H×W or N×H×W×C with 1 or 3 channels"
    )


def _checked(labels: NDArray[Any], count: int, shown_as: str) -> NDArray[Any]:
    if labels.shape[:1] != (count,) or labels.ndim > 2:
        raise DecoctError(f"{shown_as} has {count} images, but labels of shape {labels.shape}")
    if labels.size == count:
        if labels.min() < 0 or labels.max() >= 2**31 or (labels % 1).any():
            raise DecoctError(f"The labels of {shown_as} must be whole numbers from 0")
        return labels.ravel().astype(np.int64)
    if labels.min() < 0 or not np.allclose(labels.sum(1), 1, atol=0.01):
        raise DecoctError(
            f"Each row of the labels of {shown_as} must be probabilities; take the softmax of logits"
        )
    return labels


def _evident_units(images: NDArray[Any]) -> Units | None:
    """Unclipped pixels and normalised values can look alike, so only plain cases count."""
    if images.min() < 0 or images.max() > 255:
        return None
    return "pixels" if images.max() <= 1 else "bytes" if images.max() > 20 else None
