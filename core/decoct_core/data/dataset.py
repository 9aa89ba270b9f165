"""A data set in memory, and the part of it that a job trains on."""

import hashlib
import math
import tempfile
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from decoct_core.randomness import Indices

_LARGEST_COPY_BYTES = 1 << 30  # a larger part goes into a temporary file


@dataclass(frozen=True, eq=False)
class Split:
    images: NDArray[np.uint8]  # N×C×H×W
    labels: Indices

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices) -> Split:
        shape = (len(rows), *self.images.shape[1:])
        if math.prod(shape) <= _LARGEST_COPY_BYTES:
            return Split(self.images[rows], self.labels[rows])
        with tempfile.TemporaryFile() as file:
            images = np.memmap(file, np.uint8, "w+", shape=shape)
        return Split(self.images.take(rows, axis=0, out=images, mode="clip"), self.labels[rows])  # unbuffered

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
    # Only of a user's own data: what its import found.
    files: list[str] | None = None  # the training images', and then the test images'
    known_digest: str | None = None

    @cached_property
    def digest(self) -> str:
        return (
            self.known_digest or hashlib.sha256((self.train.digest + self.test.digest).encode()).hexdigest()
        )
