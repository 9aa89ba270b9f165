"""The affine map from pixels to a network's input. It acts on the last three axes: C×H×W."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Preprocess:
    """Normalises each channel or, given a ZCA matrix, whitens."""

    mean: Tensor  # C
    std: Tensor  # C
    whitening: Tensor | None = None  # CHW×CHW, symmetric
    whitening_mean: Tensor | None = None  # C×H×W

    def __call__(self, pixels: Tensor) -> Tensor:
        return self.linear(pixels - self._centre)

    def linear(self, change: Tensor) -> Tensor:
        """What a change of the pixels does to the input."""
        if self.whitening is None:
            return change / self.std[:, None, None]
        return (change.flatten(-3) @ self.whitening).view(change.shape)

    def to_pixels(self, inputs: Tensor) -> Tensor:
        if self.whitening is None:
            return inputs * self.std[:, None, None] + self._centre
        rows = inputs.reshape(-1, len(self.whitening)).double()
        return (rows @ self._unwhitening).to(inputs.dtype).reshape(inputs.shape) + self._centre

    def tensors(self) -> dict[str, Tensor]:
        """Under their names in a saved set."""
        return {
            each.name: tensor for each in fields(self) if (tensor := getattr(self, each.name)) is not None
        }

    def to(self, device: torch.device | str) -> Self:
        return type(self)(**{name: tensor.to(device) for name, tensor in self.tensors().items()})

    @cached_property
    def _unwhitening(self) -> Tensor:
        assert self.whitening is not None
        return self.whitening.double().inverse()

    @property
    def _centre(self) -> Tensor:
        return self.mean[:, None, None] if self.whitening_mean is None else self.whitening_mean
