"""Optimisers and their schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from decoct.settings.recipes import Recipe
from decoct_core.device import is_tuned_gpu


def optimizer_of(recipe: Recipe, weights: list[Tensor]) -> Optimizer:
    kernels: dict[str, Any] = {"fused" if is_tuned_gpu(weights[0].device) else "foreach": True}
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(
            weights, recipe.rate, recipe.momentum, weight_decay=recipe.weight_decay, **kernels
        )
    groups = [
        {"params": [each for each in weights if each.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [each for each in weights if each.ndim == 1], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, recipe.rate, **kernels)


def set_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate


def cosine(index: int, steps: int, warmup: float = 0.1, floor: float = 0) -> float:
    rise = min(1, (index + 1) / (warmup * steps)) if warmup else 1
    return rise * (floor + (1 - floor) * (1 + math.cos(math.pi * index / steps)) / 2)


def rate_factor(recipe: Recipe, index: int, steps: int) -> float:
    if recipe.schedule == "cosine":
        return cosine(index, steps, recipe.warmup, recipe.floor)
    if recipe.schedule == "late":
        return 0.2 ** max(0, 6 * index // steps - 3)
    return 0.1 ** (index * {"constant": 0, "halves": 2, "thirds": 3}[recipe.schedule] // steps)


class Lamb(torch.optim.Adam):
    """You et al., 2020: Adam's direction, with a length of `lr` times that of the tensor it moves."""

    def __init__(self, tensors: Iterable[Tensor], rate: float) -> None:
        super().__init__(tensors, rate, eps=1e-6)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        before = [tensor.clone() for tensor in group["params"]]
        torch._foreach_zero_(group["params"])  # so that Adam's step is all that they hold afterwards
        super().step()
        for tensor, start in zip(group["params"], before, strict=True):
            tensor.mul_(group["lr"] * start.norm() / tensor.norm().clamp(min=1e-20)).add_(start)
