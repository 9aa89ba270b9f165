"""The images that are being learnt, and the way from them to a network's input and to pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.condensed import decode
from decoct.settings.methods import MethodSettings, Synthesis
from decoct_core.data.real import RealData
from decoct_core.device import upload
from decoct_core.randomness import Stream
from decoct_core.state import Stateful


class SyntheticImages(Stateful):
    """`values` is classes×n×C×h×w, where n counts tiles.

    They live in the network's input space, for which the published rates were tuned, unless `in_pixels`.
    Whitening mixes all the pixels of a full-size image, so whitened tiles always live in pixels.
    """

    saved = ("values",)

    def __init__(
        self, real: RealData, settings: MethodSettings, ipc: int, stream: Stream, in_pixels: bool = False
    ) -> None:
        self.preprocess, self.size = real.preprocess, real.size
        self.in_pixels = in_pixels or (settings.tiles > 1 and real.preprocess.whitening is not None)
        self.from_real_images = not (isinstance(settings, Synthesis) and settings.start == "noise")
        self.classes, self.per_class = len(real.classes), ipc * settings.tiles**2
        self.labels = upload(real.classes, real.device)[:, None].repeat(1, self.per_class)

        if self.from_real_images:
            start = real.pixels(real.by_class(stream, self.per_class))
            start = start if self.in_pixels else self.preprocess(start)
        else:
            shape = (*self.labels.shape, *real.images.shape[1:])
            start = upload(stream.generator().standard_normal(shape), real.device)
            start = self.preprocess.to_pixels(start) if self.in_pixels else start
        tile = [side // settings.tiles for side in self.size]
        tiles = F.interpolate(start.flatten(0, 1), tile, mode="area")
        self.values = tiles.unflatten(0, self.labels.shape).detach().requires_grad_()

    def inputs(self, classes: slice = slice(None)) -> Tensor:
        """G×n×C×H×W, differentiable in `values`."""
        return self.decode(self.values[classes])

    def decode(self, values: Tensor) -> Tensor:
        images = decode(values.flatten(0, 1), self.size).unflatten(0, values.shape[:2])
        return self.preprocess(images) if self.in_pixels else images

    @torch.no_grad()
    def pixels(self) -> Tensor:
        tiles = self.values.detach().flatten(0, 1)
        return tiles if self.in_pixels else self.preprocess.to_pixels(tiles)
