"""The nearest real image to each synthetic one.

Images are compared at the set's own size, with brightness and contrast taken out. A synthetic image is a
near copy if it is much closer to a real one than any other real image is.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.report import NEAR_COPY_RATIO
from decoct_core.data.dataset import Split
from decoct_core.device import chunks, upload
from decoct_core.randomness import Indices

_LARGEST_SIDE = 64
_VALUES_AT_ONCE = 1 << 21
_SAME_IMAGE = 0.01  # a distance; the largest is 2


class Neighbours(NamedTuple):
    rows: Indices
    ratios: np.ndarray  # of the distance to that image, to its own from the next real one

    @property
    def copies(self) -> int:
        return int((self.ratios < NEAR_COPY_RATIO).sum())


def nearest_real(pixels: Tensor, real: Split) -> Neighbours:
    size = [min(side, _LARGEST_SIDE) for side in pixels.shape[2:]]

    def points(images: Tensor) -> Tensor:
        flat = (
            images if list(images.shape[2:]) == size else F.interpolate(images, size, mode="area")
        ).flatten(1)
        return F.normalize(flat - flat.mean(1, keepdim=True), eps=1e-4)

    def real_points(rows: slice | Indices) -> Tensor:
        return points(upload(real.images[rows], pixels.device) / 255)

    def nearest(queries: Tensor, beyond: float) -> tuple[Tensor, Tensor]:
        least, rows = [], []
        for part in chunks(len(real), _VALUES_AT_ONCE // max(len(queries), real.images[0].size)):
            distances = torch.cdist(queries, real_points(part))
            found = distances.masked_fill(distances < beyond, 2).min(1)
            least.append(found.values)
            rows.append(found.indices + part.start)
        best = torch.stack(least).min(0)
        return best.values, torch.stack(rows).gather(0, best.indices[None])[0]

    distances, rows = nearest(points(pixels), beyond=0)
    spacing, _ = nearest(real_points(rows.cpu().numpy()), beyond=_SAME_IMAGE)
    return Neighbours(rows.cpu().numpy(), (distances / spacing).cpu().numpy())
