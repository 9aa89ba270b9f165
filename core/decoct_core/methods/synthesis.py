"""What all methods that learn their images share: one update of the images."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from decoct.settings import methods
from decoct_core.augment import Augmenter
from decoct_core.device import chunks
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.state import Stateful
from decoct_core.training import backpropagate

Settings = TypeVar("Settings", bound=methods.Synthesis)

IMAGE_MOMENTUM = 0.5
# Instance norm hides any scale, so images can run away while the loss stays finite.
_RUNAWAY_VALUE = 1000


class Pair(NamedTuple):
    real: Tensor  # G×batch×C×H×W
    synthetic: Tensor  # G×n×C×H×W
    labels: Tensor  # G×n


class Synthesis(Stateful, Generic[Settings]):
    saved: ClassVar[tuple[str, ...]] = ("images", "optimizer", "networks")
    learns_in_pixels: ClassVar[bool] = False

    def __init__(self, settings: Settings, ipc: int, seams: Seams, stream: Stream) -> None:
        self.settings, self.seams, self.stream, self.steps = settings, seams, stream, settings.steps
        self.real, self.networks = seams.real, seams.networks
        self.images = SyntheticImages(self.real, settings, ipc, stream / "start", self.learns_in_pixels)
        self.optimizer = self.make_optimizer()

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([self.images.values], self.settings.image_rate, IMAGE_MOMENTUM)

    def pairs(
        self, network: Network, augment: Augmenter, real_batch: int, stream: Stream, together: int = 1
    ) -> Iterator[Pair]:
        """Real and synthetic inputs under one siamese draw, for as many classes at a time as suit the device.

        Classes share no pixels, so their losses add up. `together` is how many real images of a class
        the caller puts into one graph.
        """
        rows = self.real.by_class(stream / "real", real_batch)
        transform = augment.siamese(stream / "augment", self.images.classes, self.real.size)
        per_class = max(together, self.images.per_class)
        for group in chunks(self.images.classes, network.images_per_pass // per_class):
            real, synthetic = self.real.inputs(rows[group]), self.images.inputs(group)
            yield Pair(transform[group](real), transform[group](synthetic), self.images.labels[group])

    def update(self, losses: Iterable[Tensor], stream: Stream) -> Tensor:
        """One optimiser step on the sum of `losses`. Returns that sum, or NaN if the images ran away."""
        values = self.images.values
        self.optimizer.zero_grad()
        loss = backpropagate(losses, [values])
        if self.seams.extra_loss:
            self.seams.extra_loss(self.images, stream / "extra")
        self.optimizer.step()
        return loss.where(values.detach().abs().amax() < _RUNAWAY_VALUE, torch.nan)

    def result(self) -> Result:
        return Result(self.images.pixels(), self.images.labels.flatten(), self.images.from_real_images)
