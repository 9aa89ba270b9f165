"""What a network's outputs cost, and adding up the gradient of a loss that comes in pieces."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.recipes import Recipe
from decoct_core.device import chunks

Logits = Callable[[Tensor], Tensor]
# From logits and their labels, which are class numbers or N×classes targets, to the sum over the images.
Criterion = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels, reduction="sum")


def squared_error(logits: Tensor, targets: Tensor) -> Tensor:
    return (logits - targets).square().sum() / 2


def divergence(logits: Tensor, teachers: Tensor, temperature: float) -> Tensor:
    ours, theirs = ((each / temperature).log_softmax(1) for each in (logits, teachers))
    return F.kl_div(ours, theirs, reduction="sum", log_target=True)


def criterion_of(recipe: Recipe) -> Criterion:
    if recipe.loss == "divergence":
        return partial(divergence, temperature=recipe.temperature)
    return squared_error if recipe.loss == "squared" else cross_entropy


def one_hot(labels: Tensor, classes: int) -> Tensor:
    return (labels[..., None] == torch.arange(classes, device=labels.device)).to(torch.get_default_dtype())


class Loss(Protocol):
    """A pure function of a model, its inputs and their labels. It returns the mean loss and the logits."""

    def __call__(
        self, model: Logits, inputs: Tensor, labels: Tensor, criterion: Criterion = cross_entropy
    ) -> tuple[Tensor, Tensor]: ...


def plain_loss(
    model: Logits, inputs: Tensor, labels: Tensor, criterion: Criterion = cross_entropy
) -> tuple[Tensor, Tensor]:
    logits = model(inputs)
    return criterion(logits, labels) / len(labels), logits


def in_passes(
    loss: Loss, model: Logits, inputs: Tensor, labels: Tensor, most: int, criterion: Criterion = cross_entropy
) -> Iterator[Tensor]:
    """Terms of at most `most` images each, which add up to the batch's loss."""
    for part in chunks(len(labels), most):
        yield loss(model, inputs[part], labels[part], criterion)[0] * ((part.stop - part.start) / len(labels))


def backpropagate(losses: Iterable[Tensor], into: list[Tensor]) -> Tensor:
    """Adds each loss's gradient as it comes, so one graph lives at a time. Returns their sum."""
    values = []
    for loss in losses:
        loss.backward(inputs=into)
        values.append(loss.detach())
    return torch.stack(values).sum()


def value_and_gradient(losses: Callable[[Tensor], Iterable[Tensor]], at: Tensor) -> tuple[Tensor, Tensor]:
    leaf = at.detach().requires_grad_()
    value = backpropagate(losses(leaf), [leaf])
    assert leaf.grad is not None
    return value, leaf.grad
