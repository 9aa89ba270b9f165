"""A ConvNet's block for second derivatives: norm, ReLU and pooling are one compiled loop at every order."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from decoct_core.networks import fusion
from decoct_core.networks.network import NORM_EPS

# From N×H×W×C maps and whatever else to the like.
Piece = Callable[..., tuple[Tensor, ...]]

_FEW_CHANNELS = 3
_TYPICAL_BATCH = 32  # the same loops whichever batch comes first


def block(maps: Tensor, convolution: nn.Conv2d, norm: nn.GroupNorm) -> Tensor:
    """For N×C×H×W maps that the convolution leaves with even sides."""
    few = convolution.in_channels <= _FEW_CHANNELS
    maps = _by_patches(maps, convolution) if few else convolution(maps).movedim(1, -1)
    scale, shift = (each.expand(len(maps), -1) for each in (norm.weight, norm.bias))
    pooled: Tensor = _Compiled.apply(_finish, maps, scale, shift)[0]
    return pooled.movedim(-1, 1)


def _by_patches(maps: Tensor, convolution: nn.Conv2d) -> Tensor:
    """As a matrix product, since a convolution's own second derivative transposes the whole batch."""
    side, margin = convolution.kernel_size[0], int(convolution.padding[0])
    padded = F.pad(maps.movedim(1, -1), (0, 0, *[margin] * 4))
    return F.linear(padded.unfold(1, side, 1).unfold(2, side, 1).flatten(3), convolution.weight.flatten(1))


def _finish(maps: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor]:
    count, height, width, channels = maps.shape
    maps = maps.view(count, height * width, channels)
    centred = maps - maps.mean(1, keepdim=True)
    factor = ((centred * centred).mean(1, keepdim=True) + NORM_EPS).rsqrt() * scale[:, None]
    active = (centred * factor + shift[:, None]).relu()
    return (active.view(count, height // 2, 2, width // 2, 2, channels).mean((2, 4)),)


@cache
def _derivative(piece: Piece, arguments: int) -> Piece:
    """From the arguments and the gradients of the results, to those of the arguments."""

    def pulled_back(*tensors: Tensor) -> tuple[Tensor, ...]:
        gradients: tuple[Tensor, ...] = torch.func.vjp(piece, *tensors[:arguments])[1](tensors[arguments:])
        return gradients

    return pulled_back


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(piece: Piece, *tensors: Tensor) -> Any:
        dense = [each.detach().contiguous() for each in tensors]
        for each in dense:
            torch._dynamo.mark_dynamic(each, 0, hint_override=_TYPICAL_BATCH)
        return fusion.compiled(piece)(*dense)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: object) -> None:
        context.piece, *tensors = inputs
        context.save_for_backward(*tensors)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        tensors = context.saved_tensors
        return None, *_Compiled.apply(_derivative(context.piece, len(tensors)), *tensors, *gradients)
