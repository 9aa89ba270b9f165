"""The baselines that select real images: at random, or by their embeddings under a trained network."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
lazy from sklearn.cluster import KMeans
lazy from sklearn.exceptions import ConvergenceWarning

from decoct.settings.methods.base import MethodSettings
from decoct.settings.methods.selection import Coreset
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.networks.sources import Fresh, Frozen, Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream
from decoct_core.state import Stateful

# From N×D embeddings, `count` distinct rows, where count ≤ N.
Picker = Callable[[Tensor, int, Stream], list[int]]


class Random(Stateful):
    saved = ("images",)

    @classmethod
    def supply(cls, settings: MethodSettings, workshop: Workshop) -> Networks:
        return Fresh(workshop.blueprint.build(workshop.stream))

    def __init__(self, settings: MethodSettings, ipc: int, seams: Seams, stream: Stream) -> None:
        self.images = SyntheticImages(seams.real, settings, ipc, stream / "start", in_pixels=True)
        self.steps = 1

    def step(self, index: int) -> Tensor:
        return torch.zeros(())

    def result(self) -> Result:
        return Result(self.images.pixels(), self.images.labels.flatten(), from_real_images=True)


class CoresetSelection(Random):
    """A step fills one class."""

    @classmethod
    def supply(cls, settings: MethodSettings, workshop: Workshop) -> Networks:
        assert isinstance(settings, Coreset)
        return Frozen(workshop.trained(settings.teacher_recipe(workshop.real.allowed)))

    def __init__(self, settings: Coreset, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        self.real, self.network, self.stream = seams.real, seams.networks.draw(stream).network, stream
        self.pick, self.steps = PICKERS[settings.name], self.images.classes

    def step(self, index: int) -> Tensor:
        rows, count = self.real.members[index], self.images.per_class
        embeddings = self.real.outputs(self.network.embed, rows, self.network.images_per_pass).cpu()
        chosen = self.pick(embeddings.double(), min(count, len(rows)), self.stream / index)
        self.images.start_from(
            self.real.pixels(rows[np.resize(chosen, count)][None]), slice(index, index + 1)
        )
        return embeddings.sum() * 0  # no loss, but NaN if the network has diverged


def herding(embeddings: Tensor, count: int, stream: Stream) -> list[int]:
    """Adds the image that brings the chosen ones' mean closest to the class's (Welling, 2009)."""
    offsets, chosen = embeddings - embeddings.mean(0), list[int]()
    lengths = offsets.square().sum(1)
    for _ in range(count):
        chosen.append(_least_unused(lengths + 2 * (offsets @ offsets[chosen].sum(0)), chosen))
    return chosen


def k_center(embeddings: Tensor, count: int, stream: Stream) -> list[int]:
    """Starts nearest the mean, and adds the image farthest from the chosen (Sener and Savarese, 2018)."""
    chosen = herding(embeddings, 1, stream)
    nearest = torch.full_like(embeddings[:, 0], torch.inf)
    while len(chosen) < count:
        nearest = nearest.minimum((embeddings - embeddings[chosen[-1]]).norm(dim=1))
        chosen.append(_least_unused(-nearest, chosen))
    return chosen


def k_means(embeddings: Tensor, count: int, stream: Stream) -> list[int]:
    """The image nearest each cluster's centre."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # duplicates: fewer clusters
        clusters = KMeans(count, random_state=int(stream.generator().integers(2**32)))
        distances = torch.from_numpy(clusters.fit_transform(embeddings.numpy()))
    chosen: list[int] = []
    for from_centre in distances.T:
        chosen.append(_least_unused(from_centre, chosen))
    return chosen


def _least_unused(costs: Tensor, used: list[int]) -> int:
    return int(costs.index_fill(0, torch.tensor(used, dtype=torch.int64), torch.inf).argmin())


PICKERS: dict[str, Picker] = {"herding": herding, "k-center": k_center, "k-means": k_means}
