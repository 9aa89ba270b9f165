"""What every architecture offers. A network takes preprocessed inputs, never pixels."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from decoct_core import device as devices
from decoct_core.randomness import Stream

# Below this side nothing shrinks any further: instance norm over one position would erase the image.
SMALLEST_HALVED_SIDE = 4


class Network(nn.Module, ABC):
    """Images in a batch never affect each other, so a batch may be split or joined at will."""

    head: nn.Linear
    activations: int  # convolution outputs per image

    @abstractmethod
    def embed(self, inputs: Tensor) -> Tensor:
        """What the linear head sees: N×D."""

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(inputs))
        return logits

    def features(self, inputs: Tensor) -> Tensor:
        """φ, which IDM matches and RDC contrasts."""
        return self.embed(inputs)

    def features_and_logits(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.embed(inputs)
        return embedding, self.head(embedding)

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @property
    def images_per_pass(self) -> int:
        return devices.images_per_pass(self.activations, self.device)

    @torch.no_grad()
    def reset(self, stream: Stream) -> None:
        """New weights in place, uniform in ±1/√fan-in."""
        draw = stream.generator()
        for layer in self.modules():
            if isinstance(layer, nn.GroupNorm):
                layer.reset_parameters()
            elif isinstance(layer, nn.Conv2d | nn.Linear):
                bound = 1 / math.sqrt(layer.weight[0].numel())
                for weights in layer.parameters():
                    values = (2 * draw.random(weights.shape, np.float32) - 1) * bound
                    weights.copy_(devices.upload(values, weights.device))


def normalised_convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: tuple[int, int] = (1, 1)
) -> nn.Sequential:
    """Instance norm would cancel a bias. As a group norm it has a channels-last kernel."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(outputs, outputs))


def flatten(maps: Tensor) -> Tensor:
    """In the order that channels-last memory already has."""
    return maps.permute(0, 2, 3, 1).flatten(1)
