"""The baseline: real images, drawn uniformly from each class."""

import torch
from torch import Tensor

from decoct.settings.methods import RandomSelection
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.randomness import Stream
from decoct_core.state import Stateful


class Random(Stateful):
    def __init__(self, settings: RandomSelection, ipc: int, seams: Seams, stream: Stream) -> None:
        self.images = SyntheticImages(seams.real, settings, ipc, stream / "start", in_pixels=True)
        self.steps = 1

    def step(self, index: int) -> Tensor:
        return torch.zeros(())

    def result(self) -> Result:
        return Result(self.images.pixels(), self.images.labels.flatten(), from_real_images=True)
