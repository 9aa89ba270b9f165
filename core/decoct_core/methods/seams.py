"""What a method is handed, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from torch import Tensor

from decoct_core.data.real import RealData
from decoct_core.loop import Task
from decoct_core.losses import Loss
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream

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
    soft_labels: Tensor | None = None
    step_sizes: Tensor | None = None
    teacher: Network | None = None
    recipe: Mapping[str, object] = {}  # where it differs from the planned one


class Method(Task, Protocol):
    def result(self) -> Result: ...


class MethodClass(Protocol):
    def __call__(self, settings: Any, ipc: int, seams: Seams, stream: Stream) -> Method: ...
    def supply(self, settings: Any, workshop: Workshop) -> Networks:
        """The method's own networks, trained as far as they need to be before it starts."""
