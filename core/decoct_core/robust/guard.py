"""GUARD: Towards Adversarially Robust Dataset Distillation by Curvature Regularization (Xue et al., 2025).

The loss on a real image x becomes ℓ(x) + λ·‖g(x + hz) − g(x)‖, where g is the gradient of that image's
own loss with respect to its pixels and z = g(x)/‖g(x)‖ is held constant. The norm is about h‖Hz‖.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.func import grad_and_value

from decoct.preprocess import Preprocess
from decoct.settings.flags import Guard
from decoct_core.losses import Criterion, Logits, cross_entropy, plain_loss
from decoct_core.networks.fusion import at_most
from decoct_core.networks.network import Network


class Slope(NamedTuple):
    gradient: Tensor  # of each image's loss, in its pixels
    loss: Tensor  # summed
    logits: Tensor


@dataclass(frozen=True)
class GuardedLoss:
    settings: Guard
    preprocess: Preprocess

    def __call__(
        self, model: Logits, inputs: Tensor, labels: Tensor, criterion: Criterion = cross_entropy
    ) -> tuple[Tensor, Tensor]:
        weight, stride = self.settings.weight, self.settings.stride
        training = model if isinstance(model, Network) and model.training else None
        if training is None and stride == 1:  # the term's own first pass gives the plain loss
            term, (_, loss, logits) = self.term(model, inputs, labels, criterion)
            return (loss + weight * term) / len(labels), logits
        loss, logits = plain_loss(model, inputs, labels, criterion)
        # Batch statistics would mix the images' gradients, so the term uses the running ones.
        with nullcontext() if training is None else training.batch_statistics(False):
            term, _ = self.term(model, inputs[::stride], labels[::stride], criterion)
        return loss + weight * term / len(labels[::stride]), logits

    @at_most("piecewise")
    def term(
        self, model: Logits, inputs: Tensor, labels: Tensor, criterion: Criterion
    ) -> tuple[Tensor, Slope]:
        """Summed over the images, and what was found at x."""
        here = self.slope(model, inputs, labels, criterion)
        direction = (
            here.gradient.detach().sign() if self.settings.direction == "sign" else here.gradient.detach()
        )
        direction = direction / lengths(direction).clamp(min=1e-20)[:, None, None, None]
        shifted = inputs + self.preprocess.linear(self.settings.step * direction)
        if self.settings.term == "loss-difference":
            return criterion(model(shifted), labels) - here.loss, here
        return lengths(self.slope(model, shifted, labels, criterion).gradient - here.gradient).sum(), here

    def slope(self, model: Logits, inputs: Tensor, labels: Tensor, criterion: Criterion) -> Slope:
        def summed_loss(inputs: Tensor) -> tuple[Tensor, Tensor]:
            logits = model(inputs)
            return criterion(logits, labels), logits

        gradient, (loss, logits) = grad_and_value(summed_loss, has_aux=True)(inputs)
        return Slope(self.preprocess.linear(gradient), loss, logits)  # the map is its own transpose


def lengths(images: Tensor) -> Tensor:
    each: Tensor = torch.linalg.vector_norm(images, dim=(1, 2, 3))  # its gradient at 0 is 0
    return each
