"""What research code has at hand: NCHW networks with direct convolutions, and a whole batch in each pass.

It borrows Decoct's augmentation and sampling, which can only flatter it, and takes its data as whitened.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.speed.cases import Case
from decoct.settings.recipes import Augmentation
from decoct_core.augment import Augmenter
from decoct_core.data.real import RealData
from decoct_core.data.whitening import fit_preprocess
from decoct_core.losses import Criterion, Logits, one_hot
from decoct_core.networks import winograd
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.robust.contrast import log_affinities, supervised_contrast


def plain_network(blueprint: Blueprint) -> Network:
    with patch.object(winograd, "suits", lambda layer: False):
        network = blueprint.build(Stream(0))
    for weight in network.parameters():
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    return network


class Parts:
    def __init__(self, case: Case, device: torch.device) -> None:
        self.plan, self.classes, data = case.plan(), range(case.classes), case.data()
        dataset, tiles = self.plan.dataset, self.plan.method.tiles
        self.real = RealData(data, fit_preprocess(dataset, data, None, device), dataset.allowed, device)
        self.blueprint, self.streams = Blueprint(self.plan.network, dataset, device), map(Stream, count())
        channels, height, width = case.shape
        shape = (case.classes, case.ipc * tiles**2, channels, height // tiles, width // tiles)
        self.values = torch.randn(shape, device=device, requires_grad=True)
        self.labels = torch.arange(case.classes, device=device)[:, None].repeat(1, shape[1])
        self.optimizer = torch.optim.SGD([self.values], 1e-3, 0.5)
        self.sorter = self.network()

    def network(self) -> Network:
        return plain_network(self.blueprint)

    def synthetic(self, chosen: int | tuple[slice, int | slice] = (slice(None), slice(None))) -> Tensor:
        tiles = self.values[chosen].flatten(0, -4)
        return F.interpolate(tiles, self.real.size, mode="bilinear") if self.plan.method.tiles > 1 else tiles

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        return self.real.take(next(self.streams).generator().integers(len(self.real), size=size))

    def augmented(self, inputs: Tensor, kind: Augmentation = "dsa") -> Tensor:
        return Augmenter(kind, flip=True)(inputs, next(self.streams))

    def pairs(
        self, size: int, kind: Augmentation, most: int | None = None
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each class's real batch, synthetic images and label."""
        for label in self.classes:
            real = self.real.inputs(self.real.of_class(label, next(self.streams).generator(), size))
            transform = Augmenter(kind, flip=True).siamese(next(self.streams), 1, self.real.size)
            yield (
                transform(real[None])[0],
                transform(self.synthetic(label)[None, :most])[0],
                self.labels[label, :1],
            )

    def real_loss(
        self, model: Logits, inputs: Tensor, labels: Tensor, criterion: Criterion = F.cross_entropy
    ) -> Tensor:
        if not (guard := self.plan.guard):
            return criterion(model(inputs), labels)

        def loss_and_slope(inputs: Tensor) -> tuple[Tensor, Tensor]:
            loss = criterion(model(inputs := inputs.detach().requires_grad_()), labels)
            return loss, torch.autograd.grad(loss, inputs, create_graph=True)[0]

        loss, slope = loss_and_slope(inputs)
        _, further = loss_and_slope(inputs + guard.step * F.normalize(slope, dim=(1, 2, 3)))
        term: Tensor = (further - slope).flatten(1).norm(dim=1).sum()
        return loss + guard.weight * term

    def descend(self, loss: Tensor, classes: Sequence[int] = ()) -> None:
        """With RDC's contrast for those classes, by default all."""
        for label in (classes or self.classes) if (rdc := self.plan.rdc) else ():
            assert rdc is not None
            views = torch.cat(
                [self.augmented(self.synthetic(label)[: rdc.contrast_images]) for _ in range(rdc.views)]
            )
            partners, labels = self.batch(len(views))
            for inputs in (views, torch.lerp(partners, views, rdc.mix)):
                affinities = log_affinities(self.sorter.features(inputs), rdc.temperature)
                loss = loss + supervised_contrast(affinities, one_hot(labels, len(self.classes)))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        loss.item()

    def train(self, network: Network, loss: Callable[[], Tensor], steps: int = 1) -> None:
        optimizer = torch.optim.SGD(network.parameters(), 1e-3, 0.9)
        for _ in range(steps):
            optimizer.zero_grad()
            (value := loss()).backward()
            optimizer.step()
            value.item()

    def train_on_real(self, network: Network, steps: int, size: int, kind: Augmentation = "none") -> None:
        def loss() -> Tensor:
            inputs, labels = self.batch(size)
            value = self.real_loss(network, self.augmented(inputs, kind), labels)
            if self.plan.rdc:
                leftovers, _ = self.batch(size)
                with torch.no_grad():
                    guess = network(leftovers).softmax(1)
                value = value + F.cross_entropy(network(torch.lerp(leftovers, inputs, 0.75)), guess)
            return value

        self.train(network, loss, steps)
        if self.plan.rdc:  # the sorting
            with torch.no_grad():
                network(self.batch(min(len(self.real), steps * size))[0])
