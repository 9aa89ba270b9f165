"""What a method is handed, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from torch import Tensor

from decoct_core.data.real import RealData
from decoct_core.loop import Task
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.networks.sources import Networks
from decoct_core.randomness import Stream
from decoct_core.training import Loss

# Runs after the matching loss's gradient is known, and adds its own to the images' `grad`.
ExtraLoss = Callable[[SyntheticImages, Stream], None]


@dataclass(frozen=True)
class Seams:
    real: RealData
    networks: Networks
    real_loss: Loss
    extra_loss: ExtraLoss | None


class Result(NamedTuple):
    pixels: Tensor  # N×C×h×w
    labels: Tensor
    from_real_images: bool


class Method(Task, Protocol):
    def result(self) -> Result: ...
