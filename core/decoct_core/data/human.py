"""CIFAR-10N and CIFAR-100N (Wei, Zhu, Cheng, Liu, Niu and Liu, 2022): labels that people gave."""

import pickle
import tempfile
from pathlib import Path
from typing import Any
from urllib.request import urlretrieve

import numpy as np
import torch

from decoct.datasets import HUMAN_LABELS, DatasetInfo
from decoct.errors import DecoctError
from decoct_core.randomness import Indices

FILES = {"cifar10": "CIFAR-10_human.pt", "cifar100": "CIFAR-100_human.pt"}
PUBLISHER = "https://github.com/UCSC-REAL/cifar-10-100n/raw/main/data"

# The files are pickles. Nothing but arrays of integers may come out of them.
_rebuild_array = np.empty(0).__reduce__()[0]
_ALLOWED: list[Any] = [
    _rebuild_array,
    (_rebuild_array, "numpy.core.multiarray._reconstruct"),
    np.ndarray,
    np.dtype,
    np.dtypes.Int64DType,
    np.dtypes.Int32DType,
]


def fetch_human_labels(dataset: str, downloads: Path) -> Path:
    file, url = downloads / FILES[dataset], f"{PUBLISHER}/{FILES[dataset]}"
    if not file.exists():
        try:
            with tempfile.TemporaryDirectory(dir=downloads) as scratch:
                Path(urlretrieve(url, Path(scratch, file.name))[0]).replace(file)
        except OSError as error:
            raise DecoctError(
                f"The human labels could not be downloaded ({error}). Put {url} into DECOCT_DATA/{dataset}"
            ) from error
    return file


def read_human_labels(file: Path, info: DatasetInfo, variant: str, true_labels: Indices) -> Indices:
    key = HUMAN_LABELS[info.name][variant]
    try:
        with torch.serialization.safe_globals(_ALLOWED):
            published = torch.load(file, weights_only=True)
        clean, labels = (np.asarray(published[name], np.int64) for name in ("clean_label", key))
    except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError, TypeError) as error:
        raise DecoctError(
            f"{file} is not the published file, with the arrays clean_label and {key}"
        ) from error
    if not np.array_equal(clean, true_labels):
        raise DecoctError(
            f"The human labels in {file} do not fit this copy of {info.name}: their clean_label differs from "
            "its labels, so the rows are in another order. Both need the order of CIFAR's Python release"
        )
    if labels.shape != clean.shape or labels.min() < 0 or labels.max() >= info.classes:
        raise DecoctError(f"{key} in {file} is not one label from 0 to {info.classes - 1} for each image")
    return labels
