"""A network behind its preprocessing: what an attacker faces."""

from dataclasses import dataclass

import torch
from torch import Tensor

from decoct.preprocess import Preprocess
from decoct_core.device import in_chunks
from decoct_core.losses import Logits
from decoct_core.networks.fusion import at_most


@dataclass(frozen=True)
class Classifier:
    preprocess: Preprocess
    network: Logits
    images_per_pass: int

    @at_most("compiled")  # rounding to bfloat16 could hide a gradient
    def __call__(self, pixels: Tensor) -> Tensor:
        return self.network(self.preprocess(pixels))

    @torch.no_grad()
    def is_right(self, pixels: Tensor, labels: Tensor) -> Tensor:
        return in_chunks(self, pixels, self.images_per_pass).argmax(1) == labels
