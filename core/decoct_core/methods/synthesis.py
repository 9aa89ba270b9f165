"""What all methods that learn their images share: one update of the images."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from decoct.settings.methods import base
from decoct_core.augment import Augmenter
from decoct_core.device import chunks, upload
from decoct_core.losses import backpropagate
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Fresh, Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.optimizers import cosine, set_rate
from decoct_core.randomness import Stream, sample
from decoct_core.replay import Replay
from decoct_core.state import Stateful

IMAGE_MOMENTUM = 0.5
# Instance norm hides any scale, so images can run away while the loss stays finite.
_RUNAWAY_VALUE = 1000


class Pair(NamedTuple):
    real: Tensor  # G×batch×C×H×W
    synthetic: Tensor  # G×n×C×H×W
    labels: Tensor  # G×n


class Synthesis[Settings: base.Synthesis](Stateful):
    saved: ClassVar[tuple[str, ...]] = ("images", "optimizers", "networks")
    learns_in_pixels: ClassVar[bool] = False

    @classmethod
    def supply(cls, settings: Settings, workshop: Workshop) -> Networks:
        return Fresh(workshop.blueprint.build(workshop.stream))

    def __init__(self, settings: Settings, ipc: int, seams: Seams, stream: Stream) -> None:
        self.settings, self.seams, self.stream, self.steps = settings, seams, stream, settings.steps
        self.real, self.networks, self.replay = seams.real, seams.networks, Replay()
        self.images = SyntheticImages(self.real, settings, ipc, stream / "start", self.learns_in_pixels)
        self.optimizer = self.make_optimizer()
        self.optimizers = [self.optimizer]  # a method adds those of whatever else it learns

    def make_optimizer(self) -> torch.optim.Optimizer:
        rate = self.settings.image_rate * self.images.rate_scale
        return torch.optim.SGD([self.images.values], rate, IMAGE_MOMENTUM)

    def adam(self, eps: float = 1e-8) -> torch.optim.Optimizer:
        return torch.optim.Adam([self.images.values], eps=eps)

    def anneal(self, index: int) -> None:
        """Adam follows a cosine schedule, and the published SGD none."""
        if isinstance(self.optimizer, torch.optim.Adam):
            set_rate(self.optimizer, self.settings.image_rate * cosine(index, self.steps))

    def pairs(
        self,
        network: Network,
        augment: Augmenter,
        real_batch: int,
        stream: Stream,
        together: int = 1,
        most: int | None = None,
    ) -> Iterator[Pair]:
        """Real and synthetic inputs under one siamese draw, for as many classes at a time as suit the device.

        Classes share no pixels, so their losses add up. `together` is how many real images of a class
        the caller puts into one graph, and `most` limits the synthetic ones.
        """
        images, rows = self.images, self.real.by_class(stream / "real", real_batch)
        transform = augment.siamese(stream / "augment", images.classes, self.real.size)
        count, chosen = min(images.per_class, most or images.per_class), None
        if count < images.per_class:
            chosen = upload(
                sample((stream / "synthetic").generator(), images.per_class, count), self.real.device
            )
        for group in chunks(images.classes, network.images_per_pass // max(together, count)):
            values = images.values[group] if chosen is None else images.values[group, chosen]
            real, synthetic = self.real.inputs(rows[group]), images.decode(values)
            yield Pair(transform[group](real), transform[group](synthetic), images.labels[group, :count])

    def update(self, losses: Iterable[Tensor], stream: Stream) -> Tensor:
        """One optimiser step on the sum of `losses`."""
        return self.descend(backpropagate(losses, [self.images.values]), stream)

    def descend(self, loss: Tensor, stream: Stream) -> Tensor:
        """One step along the gradients that `loss` has left. Returns it, or NaN if the images ran away."""
        if self.seams.extra_loss:
            self.seams.extra_loss(self.images, stream / "extra")
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.where(self.images.values.detach().abs().amax() < _RUNAWAY_VALUE, torch.nan)

    def result(self) -> Result:
        return Result(self.images.pixels(), self.images.labels.flatten(), self.images.from_real_images)


def per_class_sgd(images: SyntheticImages, rate: float) -> torch.optim.Optimizer:
    """For authors who step once per class, which lets momentum decay K times. One joint step equals that."""
    momentum = IMAGE_MOMENTUM**images.classes
    return torch.optim.SGD([images.values], rate * (1 - momentum) / (1 - IMAGE_MOMENTUM), momentum)
