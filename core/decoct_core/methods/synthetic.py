"""The images that are being learnt, and the way from them to a network's input and to pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.condensed import decode
from decoct.settings.methods.base import MethodSettings, Synthesis
from decoct_core.data.real import RealData
from decoct_core.device import upload
from decoct_core.randomness import Stream
from decoct_core.state import Stateful
from decoct_core.training import TensorExamples

_AVERAGED = 8  # real images behind a start from averages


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
        # Rates are tuned on whitened images, and whitening magnifies a step in pixels by up to 1/ridge.
        self.rate_scale = settings.ridge.value if self.in_pixels and settings.ridge else 1
        start = settings.start if isinstance(settings, Synthesis) else "real"
        self.from_real_images = start == "real"
        self.classes, self.per_class = len(real.classes), ipc * settings.tiles**2
        self.labels = upload(real.classes, real.device)[:, None].repeat(1, self.per_class)
        self.label_logits: Tensor | None = None  # classes×n×outputs, where the labels are learnt too
        self.tile = [side // settings.tiles for side in self.size]

        shape = (*self.labels.shape, real.images.shape[1])
        self.values = torch.empty(*shape, *self.tile, device=real.device, requires_grad=True)
        if self.from_real_images:
            self.start_from(real.pixels(real.by_class(stream, self.per_class)))
        else:
            noise = upload(stream.generator().standard_normal((*shape, *self.size)), real.device)
            self._fill(self.preprocess.to_pixels(noise) if self.in_pixels else noise, slice(None))
        if start == "average":
            for position, rows in enumerate(real.by_class(stream, _AVERAGED * self.per_class)):
                if len(real.members[position]) >= _AVERAGED:  # a mean of fewer would show them
                    means = torch.stack([real.pixels(each).mean(0) for each in rows.reshape(-1, _AVERAGED)])
                    self.start_from(means[None], slice(position, position + 1))

    def start_from(self, pixels: Tensor, classes: slice = slice(None)) -> None:
        """G×n full-size images."""
        self._fill(pixels if self.in_pixels else self.preprocess(pixels), classes)

    def _fill(self, images: Tensor, classes: slice) -> None:
        tiles = F.interpolate(images.flatten(0, 1), self.tile, mode="area")
        self.values.detach()[classes] = tiles.unflatten(0, images.shape[:2])

    def clip(self) -> None:
        """To the range of real pixels. Not for whitened values."""
        bounds = torch.arange(2.0, device=self.values.device).view(2, 1, 1, 1)
        black, white = bounds if self.in_pixels else self.preprocess(bounds)
        self.values.detach().clamp_(black, white)

    @torch.no_grad()
    def examples(self) -> TensorExamples:
        return TensorExamples(self.inputs().detach().flatten(0, 1), self.labels.flatten())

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
