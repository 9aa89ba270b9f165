"""The one trainer, for teachers, experts, pools, the networks that sort labels, and students."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol, cast

import numpy as np
import torch
from torch import Tensor

from decoct.settings.recipes import Recipe
from decoct_core.augment import Augmenter
from decoct_core.device import chunks, upload
from decoct_core.losses import Loss, backpropagate, criterion_of, plain_loss
from decoct_core.mixing import mix
from decoct_core.networks.network import Network
from decoct_core.optimizers import optimizer_of, rate_factor, set_rate
from decoct_core.randomness import Indices, Stream, sample
from decoct_core.replay import Replay
from decoct_core.state import Stateful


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
    """A subclass changes a part of `step`: `rate`, `views`, `extras`, `losses` or `gradient`.

    The last two are replayed, so whatever they need of the step must reach them as a tensor.
    """

    saved: ClassVar[tuple[str, ...]] = ("network", "optimizer", "right", "seen")

    def __init__(
        self, network: Network, recipe: Recipe, examples: Examples, stream: Stream, loss: Loss = plain_loss
    ) -> None:
        self.network, self.recipe, self.stream, self.loss = network, recipe, stream, loss
        self.augment, self.criterion = Augmenter(recipe.augmentation, **recipe.allowed), criterion_of(recipe)
        self.weights: list[Tensor] = list(network.parameters())
        self.optimizer = optimizer_of(recipe, self.weights)
        self.right, self.seen = (torch.zeros((), dtype=torch.int64, device=network.device) for _ in range(2))
        self.replay = Replay()
        self.study(examples)

    def study(self, examples: Examples) -> None:
        self.examples, self.steps = examples, self.recipe.steps(len(examples))
        self._order: tuple[int, Indices] | None = None

    def restart(self) -> None:
        """For a network that has been given other weights."""
        self.optimizer.state.clear()
        self.right.zero_()
        self.seen.zero_()

    @property
    def accuracy(self) -> Tensor:
        """On all the batches so far."""
        return self.right / self.seen.clamp(min=1)

    def step(self, index: int) -> Tensor:
        set_rate(self.optimizer, self.rate(index))
        loss, *gradients = self.replay(self._loss_and_gradients, *self.views(index), *self.extras(index))
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient
        self.optimizer.step()
        for weight in self.weights:
            weight.grad = None
        return loss.clone()

    def _loss_and_gradients(self, *batch: Tensor) -> list[Tensor]:
        with self.network.batch_statistics():
            return [self.gradient(*batch), *(cast(Tensor, weight.grad) for weight in self.weights)]

    def turn(self, number: int) -> None:
        """Runs the whole recipe, for a network that trains a little between a method's steps."""
        for index in range(number * self.steps, (number + 1) * self.steps):
            self.step(index)

    def rate(self, index: int) -> float:
        return self.recipe.rate * rate_factor(self.recipe, index % self.steps, self.steps)

    def batch(self, index: int) -> Indices:
        count, size = len(self.examples), self.recipe.batch
        if self.recipe.unit == "steps":
            return sample((self.stream / index / "batch").generator(), count, size)
        epoch, position = divmod(index, self.steps // self.recipe.length)
        if self._order is None or self._order[0] != epoch:
            draw = (self.stream / "order" / epoch).generator()
            self._order = epoch, draw.permutation(count) if self.recipe.shuffle else np.arange(count)
        return self._order[1][position * size : (position + 1) * size]

    def views(self, index: int) -> tuple[Tensor, Tensor]:
        """The step's inputs and labels, as the network sees them."""
        stream, (inputs, labels) = self.stream / index, self.examples.take(self.batch(index))
        augmented = self.augment(inputs, stream / "augment")
        return mix(augmented, labels, self.network.head.out_features, self.recipe, stream / "mix")

    def extras(self, index: int) -> list[Tensor]:
        """Whatever else `losses` takes."""
        return []

    def gradient(self, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Tensor:
        """Leaves it in the weights' `grad`, and returns the loss."""
        return backpropagate(self.losses(inputs, labels, *extras), self.weights)

    def losses(self, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Iterator[Tensor]:
        """Terms that add up to the batch's loss."""
        classes = labels if labels.ndim == 1 else labels.argmax(1)
        for part in chunks(len(labels), self.network.images_per_pass):
            loss, logits = self.loss(self.network, inputs[part], labels[part], self.criterion)
            self.right += (logits.argmax(1) == classes[part]).sum()
            self.seen += len(logits)
            yield loss * (len(logits) / len(labels))
