"""A data set in memory, and the part of it that a job trains on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from decoct_core.randomness import Indices


@dataclass(frozen=True, eq=False)
class Split:
    images: NDArray[np.uint8]  # N×C×H×W
    labels: Indices

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices) -> "Split":
        return Split(self.images[rows], self.labels[rows])

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(repr(self.images.shape).encode())
        content.update(np.ascontiguousarray(self.images).data)
        content.update(np.ascontiguousarray(self.labels, "<i8").data)
        return content.hexdigest()


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: list[str]
    train: Split
    test: Split

    @property
    def digest(self) -> str:
        return hashlib.sha256((self.train.digest + self.test.digest).encode()).hexdigest()
