"""Differentiable augmentation (Zhao and Bilen, 2021), and the other kinds that recipes use.

Every operation is a case of one transform: a colour change, an affine warp and a hole. A batch in
which each class drew another operation therefore needs no loop. The fill is 0 in the network's space.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from decoct.settings.recipes import Augmentation
from decoct_core.device import upload
from decoct_core.randomness import Indices, Stream

_SAME_COLOUR = np.array([0.0, 1.0, 1.0])
_NO_WARP = np.eye(2, 3)


@dataclass(frozen=True)
class Transform:
    """One row of parameters for each of G groups of images."""

    size: tuple[int, int]
    colour: NDArray[Any]  # G×3: brightness, saturation, contrast
    warp: NDArray[Any]  # G×2×3: where each pixel is read from, in [-1, 1] coordinates (x, y)
    hole: NDArray[Any]  # G×2×2: for rows and columns, the first index and the one past the last

    @classmethod
    def identity(cls, groups: int, size: Sequence[int]) -> Transform:
        colour, warp = np.tile(_SAME_COLOUR, (groups, 1)), np.tile(_NO_WARP, (groups, 1, 1))
        return cls((size[0], size[1]), colour, warp, np.zeros((groups, 2, 2), np.int64))

    def __getitem__(self, groups: slice) -> Transform:
        return Transform(self.size, self.colour[groups], self.warp[groups], self.hole[groups])

    def __call__(self, images: Tensor) -> Tensor:
        """G×n×C×H×W images; the n of a group are treated alike."""
        if (self.colour != _SAME_COLOUR).any():
            images = self._recoloured(images)
        if (self.warp != _NO_WARP).any():
            images = self._warped(images)
        if self.hole.any():
            images = self._holed(images)
        return images

    def _recoloured(self, images: Tensor) -> Tensor:
        brightness, saturation, contrast = (
            upload(self.colour, images.device).view(-1, 3, 1, 1, 1, 1).unbind(1)
        )
        images = torch.lerp(images.mean(2, keepdim=True), images, saturation)
        return torch.lerp(images.mean((2, 3, 4), keepdim=True), images, contrast) + brightness

    def _warped(self, images: Tensor) -> Tensor:
        planes = images.flatten(1, 2)
        grid = F.affine_grid(upload(self.warp, images.device), list(planes.shape), align_corners=False)
        return F.grid_sample(planes, grid, align_corners=False).view(images.shape)

    def _holed(self, images: Tensor) -> Tensor:
        rows, columns = (
            (np.arange(side) >= self.hole[:, axis, :1]) & (np.arange(side) < self.hole[:, axis, 1:])
            for axis, side in enumerate(self.size)
        )
        inside = rows[:, None, None, :, None] & columns[:, None, None, None, :]
        return images.masked_fill(upload(inside, images.device), 0)


# An operation draws new parameters for some rows of a transform.
Operation = Callable[[Transform, Indices, np.random.Generator], None]


def _colour(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
    transform.colour[rows] = draw.uniform([-0.5, 0, 0.5], [0.5, 2, 1.5], (len(rows), 3))


def _cutout(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
    sides = np.array(transform.size)
    extent = (sides + 1) // 2
    first = draw.integers(0, sides + 1 - extent % 2, (len(rows), 2)) - extent // 2
    transform.hole[rows] = np.stack([first, first + extent], axis=-1)


def _flip(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
    transform.warp[rows, 0] *= draw.choice([-1, 1], len(rows))[:, None]


def _shift(share: float) -> Operation:
    def shift(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
        sides = np.array(transform.size[::-1])
        most = (share * sides + 0.5).astype(int)
        transform.warp[rows, :, 2] = 2 * draw.integers(-most, most + 1, (len(rows), 2)) / sides

    return shift


def _scale(low: float, high: float) -> Operation:
    def scale(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
        transform.warp[rows, 0, 0], transform.warp[rows, 1, 1] = draw.uniform(low, high, (2, len(rows)))

    return scale


def _rotate(degrees: float) -> Operation:
    def rotate(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
        angle = np.radians(draw.uniform(-degrees, degrees, len(rows)))
        cos, sin, aspect = np.cos(angle), np.sin(angle), transform.size[0] / transform.size[1]
        transform.warp[rows, :, :2] = np.array([[cos, -sin * aspect], [sin / aspect, cos]]).transpose(2, 0, 1)

    return rotate


def _resized_crop(transform: Transform, rows: Indices, draw: np.random.Generator) -> None:
    """8% to 100% of the area, with sides of 3:4 to 4:3."""
    area, aspect = draw.uniform(0.08, 1, len(rows)), (4 / 3) ** draw.uniform(-1, 1, len(rows))
    extent = np.sqrt([area * aspect, area / aspect]).clip(max=1)
    transform.warp[rows, 0, 0], transform.warp[rows, 1, 1] = extent
    transform.warp[rows, :, 2] = draw.uniform(extent - 1, 1 - extent).T


_WARPS = [_shift(1 / 8), _scale(1 / 1.2, 1.2), _rotate(15)]
# One choice is drawn, and all of its operations are applied.
_CHOICES: dict[Augmentation, list[list[Operation]]] = {
    "none": [[]],
    "shift": [[_flip, _shift(1 / 16)]],
    "dsa": [[_colour], [_shift(1 / 8)], [_cutout], [_flip], [_scale(1 / 1.2, 1.2)], [_rotate(15)]],
    "crop": [[_flip, _shift(1 / 8)]],
    "resized-crop": [[_resized_crop, _flip]],
    "idc": [[_colour, warp, _flip] for warp in _WARPS],
    "idc-cutout": [[_colour, warp, _flip, _cutout] for warp in _WARPS],
    "dc": [[_shift(1 / 8)], [_scale(0.8, 1.2)], [_rotate(45)]],
}


class Augmenter:
    def __init__(self, kind: Augmentation, flip: bool, colour: bool = True) -> None:
        wanted: dict[Operation, bool] = {_flip: flip, _colour: colour}
        allowed = ([op for op in choice if wanted.get(op, True)] for choice in _CHOICES[kind])
        self.choices = [choice for choice in allowed if choice] or [[]]
        self.one_choice_per_batch = kind in ("dsa", "idc", "idc-cutout")

    def siamese(self, stream: Stream, groups: int, size: Sequence[int]) -> Transform:
        """Each group draws its own operation and parameters. Apply it to the real and the synthetic side."""
        return self._draw(stream, groups, size, choices=groups)

    def __call__(self, images: Tensor, stream: Stream) -> Tensor:
        """For training on N×C×H×W images: each has its own parameters."""
        choices = 1 if self.one_choice_per_batch else len(images)
        return self._draw(stream, len(images), images.shape[-2:], choices)(images[:, None])[:, 0]

    def _draw(self, stream: Stream, groups: int, size: Sequence[int], choices: int) -> Transform:
        draw, transform = stream.generator(), Transform.identity(groups, size)
        chosen = np.broadcast_to(draw.integers(len(self.choices), size=choices), groups)
        for choice in np.unique(chosen):
            for operation in self.choices[choice]:
                operation(transform, np.flatnonzero(chosen == choice), draw)
        return transform
