"""CutMix (Yun et al., 2019) and mixup (Zhang et al., 2018)."""

import numpy as np
import torch
from torch import Tensor

from decoct.settings.recipes import Recipe
from decoct_core.device import upload
from decoct_core.losses import one_hot
from decoct_core.randomness import Stream


def mix(
    inputs: Tensor, labels: Tensor, classes: int, recipe: Recipe, stream: Stream
) -> tuple[Tensor, Tensor]:
    """Each image with another of its batch. The labels of a mixed batch are N×classes."""
    if recipe.mix == "none" or (draw := stream.generator()).random() >= recipe.mix_chance:
        return inputs, labels
    partners = upload(draw.permutation(len(inputs)), inputs.device)
    share = draw.beta(recipe.mix_beta, recipe.mix_beta)
    if recipe.mix == "mixup":
        mixed = torch.lerp(inputs[partners], inputs, share)
    else:
        sides = np.array(inputs.shape[-2:])
        centre, reach = draw.integers(sides), (sides * np.sqrt(1 - share)).astype(int) // 2
        (top, left), (bottom, right) = np.clip([centre - reach, centre + reach], 0, sides)
        mixed = inputs.clone()
        mixed[..., top:bottom, left:right] = inputs[partners, :, top:bottom, left:right]
        share = float(1 - (bottom - top) * (right - left) / sides.prod())
    targets = labels if labels.ndim > 1 else one_hot(labels, classes)
    return mixed, torch.lerp(targets[partners], targets, share)
