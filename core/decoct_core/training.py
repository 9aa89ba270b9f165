"""The one trainer, for teachers, pools, RDC's learner and students."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.recipes import Recipe, Schedule
from decoct_core.augment import Augmenter
from decoct_core.device import chunks, upload
from decoct_core.networks.network import Network
from decoct_core.randomness import Indices, Stream, sample
from decoct_core.state import Stateful

Logits = Callable[[Tensor], Tensor]
# A pure function of a model, its inputs and their labels. It returns the mean loss and the logits.
Loss = Callable[[Logits, Tensor, Tensor], tuple[Tensor, Tensor]]

_COSINE_WARMUP = 0.1


def cross_entropy(model: Logits, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    logits = model(inputs)
    return F.cross_entropy(logits, labels), logits


def backpropagate(losses: Iterable[Tensor], into: list[Tensor]) -> Tensor:
    """Adds each loss's gradient as it comes, so one graph lives at a time. Returns their sum."""
    values = []
    for loss in losses:
        loss.backward(inputs=into)
        values.append(loss.detach())
    return torch.stack(values).sum()


def rate_factor(schedule: Schedule, index: int, steps: int) -> float:
    if schedule == "cosine":
        return min(1, (index + 1) / (_COSINE_WARMUP * steps)) * (1 + math.cos(math.pi * index / steps)) / 2
    if schedule == "constant":
        return 1
    return 0.1 ** (index * {"halves": 2, "thirds": 3}[schedule] // steps)


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    optimizer.param_groups[0]["lr"] = rate


class Examples(Protocol):
    def __len__(self) -> int: ...
    def take(self, positions: Indices) -> tuple[Tensor, Tensor]:
        """Inputs, already preprocessed, and their labels."""


@dataclass(frozen=True, eq=False)
class TensorExamples:
    inputs: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: Indices) -> tuple[Tensor, Tensor]:
        on_device = upload(positions, self.inputs.device)
        return self.inputs[on_device], self.labels[on_device]


class Trainer(Stateful):
    saved: ClassVar[tuple[str, ...]] = ("network", "optimizer", "right", "seen")

    def __init__(
        self, network: Network, recipe: Recipe, examples: Examples, stream: Stream, loss: Loss = cross_entropy
    ) -> None:
        self.network, self.recipe, self.examples, self.stream, self.loss = (
            network,
            recipe,
            examples,
            stream,
            loss,
        )
        self.steps = recipe.steps(len(examples))
        self.augment = Augmenter(recipe.augmentation, recipe.flip)
        self.weights: list[Tensor] = list(network.parameters())
        self.optimizer = torch.optim.SGD(
            self.weights, recipe.rate, recipe.momentum, weight_decay=recipe.weight_decay, foreach=True
        )
        self.right = torch.zeros((), dtype=torch.int64, device=network.device)
        self.seen = 0
        self._order: tuple[int, Indices] | None = None

    @property
    def accuracy(self) -> Tensor:
        """On all the batches so far."""
        return self.right / max(1, self.seen)

    def step(self, index: int) -> Tensor:
        set_rate(self.optimizer, self.recipe.rate * rate_factor(self.recipe.schedule, index, self.steps))
        stream = self.stream / index
        inputs, labels = self.examples.take(self.batch(index))
        loss = backpropagate(
            self.losses(self.augment(inputs, stream / "augment"), labels, index), self.weights
        )
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def turn(self, number: int) -> None:
        """Runs the whole recipe, for a network that trains a little between a method's steps."""
        for index in range(number * self.steps, (number + 1) * self.steps):
            self.step(index)

    def batch(self, index: int) -> Indices:
        count, size = len(self.examples), self.recipe.batch
        if self.recipe.unit == "steps":
            return sample((self.stream / index / "batch").generator(), count, size)
        epoch, position = divmod(index, self.steps // self.recipe.length)
        if self._order is None or self._order[0] != epoch:
            self._order = epoch, (self.stream / "order" / epoch).generator().permutation(count)
        return self._order[1][position * size : (position + 1) * size]

    def losses(self, inputs: Tensor, labels: Tensor, index: int) -> Iterator[Tensor]:
        """Terms that add up to the batch's loss."""
        for part in chunks(len(labels), self.network.images_per_pass):
            loss, logits = self.loss(self.network, inputs[part], labels[part])
            self.right += (logits.argmax(1) == labels[part]).sum()
            self.seen += len(logits)
            yield loss * (len(logits) / len(labels))
