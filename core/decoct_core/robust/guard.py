"""GUARD: Towards Adversarially Robust Dataset Distillation by Curvature Regularization (Xue et al., 2025).

The loss on a real image x becomes ℓ(x) + λ·‖g(x + hz) − g(x)‖, where g is the gradient of that image's
own loss with respect to its pixels and z = g(x)/‖g(x)‖ is held constant. The norm is about h‖Hz‖.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import grad_and_value

from decoct.preprocess import Preprocess
from decoct.settings.flags import Guard
from decoct_core.training import Logits


@dataclass(frozen=True)
class GuardedLoss:
    settings: Guard
    preprocess: Preprocess

    def __call__(self, model: Logits, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        loss, logits, _, change = probe(model, inputs, labels, self.preprocess, self.settings.step)
        return (loss + self.settings.weight * change.sum()) / len(labels), logits


def probe(
    model: Logits, inputs: Tensor, labels: Tensor, preprocess: Preprocess, step: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The summed loss, the logits, and for each image ‖g(x)‖ and ‖g(x + hz) − g(x)‖."""

    def summed_loss(inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits = model(inputs)
        return F.cross_entropy(logits, labels, reduction="sum"), logits

    def pixel_gradient(inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gradient, (loss, logits) = grad_and_value(summed_loss, has_aux=True)(inputs)
        return preprocess.linear(gradient), loss, logits  # the map is symmetric: it is its own transpose

    gradient, loss, logits = pixel_gradient(inputs)
    slope = _lengths(gradient.detach())
    direction = gradient.detach() / slope.clamp(min=1e-20)[:, None, None, None]
    shifted, _, _ = pixel_gradient(inputs + preprocess.linear(step * direction))
    return loss, logits, slope, _lengths(shifted - gradient)


def _lengths(images: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(images, dim=(1, 2, 3))  # its gradient at 0 is 0
    return lengths
