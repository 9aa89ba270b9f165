"""Named random streams.

A stream is a path from the seed, such as `Stream(0) / "dm" / 17 / "real"`. Nothing is consumed from
a shared generator, so a checkpoint needs no random state, and a flag never shifts another draw.
Numbers are drawn on the host, which makes them the same on every device.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Stream:
    seed: int
    path: tuple[int, ...] = ()

    def __truediv__(self, name: str | int) -> Stream:
        return Stream(self.seed, (*self.path, zlib.crc32(name.encode()) if isinstance(name, str) else name))

    def generator(self) -> np.random.Generator:
        """A generator at the start of this stream."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=self.path))


def sample(generator: np.random.Generator, population: int, count: int) -> Indices:
    """`count` indices that repeat only where the population is too small, and then evenly."""
    return np.resize(generator.choice(population, min(count, population), replace=False), count)


def fixed_order(population: int) -> Indices:
    """The same shuffle in every job, whatever its seed: a prefix is "a fixed sample"."""
    return (Stream(0) / "fixed order").generator().permutation(population)
