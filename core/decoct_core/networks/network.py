"""What every architecture offers. A network takes preprocessed inputs, never pixels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

from decoct.layers import Convolution, Layers
from decoct.plan import Arithmetic
from decoct.settings.networks import NetworkSettings, Norm
from decoct_core import device as devices
from decoct_core.networks import winograd
from decoct_core.networks.fusion import at_most
from decoct_core.randomness import Stream

NORM_EPS = 1e-5
_WHOLE_BATCH = 1 << 30


class Network(nn.Module, ABC):
    """Images never affect each other, so a batch may be split or joined, except under `batch_statistics`."""

    head: nn.Linear
    arithmetic: Arithmetic = "eager"

    def __init__(self, settings: NetworkSettings, layers: Layers) -> None:
        super().__init__()
        self.settings, self.activations = settings, layers.activations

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
        if self.training:
            return _WHOLE_BATCH
        fused = self.arithmetic != "eager"  # which leaves fewer tensors to crowd the cache
        return devices.images_per_pass(self.activations, self.device) * (2 if fused else 1)

    @contextmanager
    def batch_statistics(self, wanted: bool = True) -> Iterator[None]:
        """Batch norm, if there is any, uses each pass's own statistics and updates its running ones."""
        if not self.settings.has_batch_norm:
            yield
            return
        before = self.training
        self.train(wanted)
        try:
            yield
        finally:
            self.train(before)

    def for_joint_loss(self, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        """For a loss that couples all the images. Passes whose graphs would not fit are recomputed."""
        kept = devices.images_in_memory(self.activations, self.device, derivatives=1)
        recomputed = partial(checkpoint, function, use_reentrant=False, preserve_rng_state=False)
        parts = devices.chunks(len(inputs), self.images_per_pass)
        return torch.cat([(function if part.stop <= kept else recomputed)(inputs[part]) for part in parts])

    def vector(self) -> Tensor:
        """All the weights, in the order that channels-last memory already has."""
        return torch.cat([_channels_last(weight.detach()).flatten() for weight in self.parameters()])

    def with_weights(self, vector: Tensor) -> Callable[[Tensor], Tensor]:
        """The logits under other weights, differentiable in them."""
        own = dict(self.named_parameters())
        pieces = vector.split([weight.numel() for weight in own.values()])
        weights = {
            name: piece.view(_channels_last(weight).shape).movedim(-1, 1) if weight.ndim > 1 else piece
            for (name, weight), piece in zip(own.items(), pieces, strict=True)
        }
        return at_most("piecewise")(lambda inputs: functional_call(self, weights, inputs))

    @torch.no_grad()
    def reset(self, stream: Stream) -> None:
        """New weights in place."""
        draw = stream.generator()
        for layer in self.modules():
            if isinstance(layer, nn.GroupNorm | nn.BatchNorm2d):
                layer.reset_parameters()
            elif isinstance(layer, nn.Conv2d | nn.Linear):
                fan_in, fan_out = layer.weight[0].numel(), layer.weight[:, 0].numel()
                for weights in layer.parameters():
                    if self.settings.init == "xavier":
                        deviation = math.sqrt(2 / (fan_in + fan_out)) if weights.ndim > 1 else 0
                        values = draw.standard_normal(weights.shape, np.float32) * deviation
                    else:
                        values = (2 * draw.random(weights.shape, np.float32) - 1) * (1 / math.sqrt(fan_in))
                    weights.copy_(devices.upload(values, weights.device))


def convolution(layer: Convolution, bias: bool = False) -> nn.Conv2d:
    kind = winograd.WinogradConv2d if winograd.suits(layer) else nn.Conv2d
    return kind(layer.before[0], layer.channels, layer.kernel, layer.stride, layer.padding, bias=bias)


def normalisation(kind: Norm, channels: int) -> nn.Module:
    """As a group norm, instance norm has a channels-last kernel."""
    if kind == "batch":
        return nn.BatchNorm2d(channels)
    groups = {"instance": channels, "layer": 1, "group": math.gcd(4, channels)}
    return nn.GroupNorm(groups[kind], channels, NORM_EPS) if kind in groups else nn.Identity()


def flatten(maps: Tensor) -> Tensor:
    return _channels_last(maps).flatten(1)


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1) if tensor.ndim > 1 else tensor
