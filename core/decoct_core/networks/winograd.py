"""3×3 convolutions as F(4×4, 3×3) (Lavin and Gray, 2016), for processors whose direct ones are slower.

A 4×4 tile of the output is Aᵀ[(G·w·Gᵀ) ⊙ (Bᵀ·x·B)]A, summed over the input's channels: 36 products in place
of 144. All of it is matrix products, which autograd differentiates to any order and just as cheaply.
"""

import torch
from torch import Tensor, nn

from decoct.layers import Convolution

_TILE, _PATCH = 4, 6
_SIDES = range(8, 33)
_CHANNELS = range(64, 129)  # outside these, the transforms cost what the products save


def _matrix(*rows: list[float]) -> Tensor:
    return torch.tensor(rows, dtype=torch.float64)


_AT = _matrix([1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1])
_G = _matrix([6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]) / 24
_BT = _matrix(
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
)
_GATHER, _WIDEN = torch.kron(_AT, _AT), torch.kron(_G, _G)
# 6×tiles×side: pads an axis, cuts it into overlapping patches and applies Bᵀ to each.
_PADDED = torch.eye(_SIDES.stop + _PATCH, dtype=torch.float64)[:, 1:]
_SPREAD = torch.einsum("ap,tsp->ats", _BT, _PADDED.unfold(0, _PATCH, _TILE))


def suits(layer: Convolution) -> bool:
    """The gain is measured with AVX2 only. Wider units may favour the direct kernels."""
    channels, *sides = layer.before
    shaped = (layer.kernel, layer.padding, layer.stride) == (3, 1, 1) and channels in _CHANNELS
    wanted = shaped and all(side in _SIDES for side in sides)
    return wanted and torch.backends.cpu.get_cpu_capability() == "AVX2"


class WinogradConv2d(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if not maps.is_cpu or torch.is_autocast_enabled("cpu"):  # the transforms would magnify its rounding
            return super().forward(maps)
        count, channels, height, width = maps.shape
        down, across = -(-height // _TILE), -(-width // _TILE)
        patches = _spread(maps.movedim(1, -1).reshape(count, height, width * channels), down)
        patches = _spread(patches.view(count * _PATCH * down, width, channels), across)
        patches = patches.view(count, _PATCH, down, _PATCH, across, channels).permute(1, 3, 0, 2, 4, 5)
        kernels = _WIDEN.to(maps.dtype) @ self.weight.permute(2, 3, 0, 1).reshape(9, -1)
        products = patches.reshape(_PATCH**2, -1, channels) @ kernels.view(_PATCH**2, -1, channels).mT
        tiles = (_GATHER.to(maps.dtype) @ products.flatten(1)).view(
            _TILE, _TILE, count, down, across, self.out_channels
        )
        whole = tiles.permute(2, 3, 0, 4, 1, 5).reshape(
            count, _TILE * down, _TILE * across, self.out_channels
        )
        outputs = whole[:, :height, :width].contiguous()
        return (outputs if self.bias is None else outputs + self.bias).movedim(-1, 1)


def _spread(maps: Tensor, tiles: int) -> Tensor:
    """From N×side×M to N×(6·tiles)×M."""
    matrix = _SPREAD[:, :tiles, : maps.shape[1]].flatten(0, 1).to(maps.dtype)
    return torch.bmm(matrix.expand(len(maps), -1, -1), maps)
