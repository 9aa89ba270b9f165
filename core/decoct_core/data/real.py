"""The real-data seam: batches by class, and labelled batches."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from decoct.datasets import Allowed
from decoct.preprocess import Preprocess
from decoct_core.data.dataset import Split
from decoct_core.device import chunks, resident, upload
from decoct_core.randomness import Indices, Stream, sample

UNLABELLED = -1


class RealData:
    """Images stay uint8 until they are drawn. Who belongs where is known on the host, so no draw waits."""

    def __init__(self, split: Split, preprocess: Preprocess, allowed: Allowed, device: torch.device) -> None:
        self.images = resident(torch.from_numpy(split.images), device)
        self.size = (split.images.shape[2], split.images.shape[3])
        self.preprocess, self.allowed, self.device = preprocess, allowed, device
        self.given = split.labels
        self.classes = np.unique(self.given)  # a class that no label names cannot be condensed
        self.relabel(self.given)

    def relabel(self, labels: Indices) -> None:
        """Draws from these labels from now on. A class that they leave empty keeps its given images."""
        self.labels, self.emptied = labels, np.empty(0, np.int64)
        while len(missing := np.setdiff1d(self.classes, self.labels)):  # restoring one may empty another
            self.emptied = np.union1d(self.emptied, missing)
            self.labels = np.where(np.isin(self.given, missing), self.given, self.labels)
        self.labelled = np.flatnonzero(self.labels != UNLABELLED)
        self.members = [np.flatnonzero(self.labels == each) for each in self.classes]

    def __len__(self) -> int:
        return len(self.labelled)

    def take(self, positions: Indices) -> tuple[Tensor, Tensor]:
        rows = self.labelled[positions]
        return self.inputs(rows), upload(self.labels[rows], self.device)

    def batch(self, stream: Stream, count: int) -> tuple[Tensor, Tensor]:
        """Inputs and labels of all classes together."""
        return self.take(sample(stream.generator(), len(self), min(count, len(self))))

    def of_class(self, position: int, draw: np.random.Generator, count: int) -> Indices:
        """The rows of `count` images of `classes[position]`."""
        rows = self.members[position]
        return rows[sample(draw, len(rows), count)]

    def by_class(self, stream: Stream, count: int) -> Indices:
        """The same for every class: classes×count."""
        draw = stream.generator()
        return np.stack([self.of_class(position, draw, count) for position in range(len(self.classes))])

    def pixels(self, rows: Indices) -> Tensor:
        """Shaped like `rows`, with C×H×W behind."""
        drawn = self.images.index_select(0, upload(rows.ravel(), self.images.device))
        return drawn.to(self.device, non_blocking=True).view(*rows.shape, *drawn.shape[1:]) / 255

    def inputs(self, rows: Indices) -> Tensor:
        return self.preprocess(self.pixels(rows))

    @torch.no_grad()
    def outputs(self, function: Callable[[Tensor], Tensor], rows: Indices, images_per_pass: int) -> Tensor:
        return torch.cat([function(self.inputs(rows[part])) for part in chunks(len(rows), images_per_pass)])
