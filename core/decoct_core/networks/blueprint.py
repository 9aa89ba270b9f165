"""Building a named architecture for a data set and a device."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from decoct.datasets import DatasetInfo
from decoct.settings.networks import NetworkName, NetworkSettings
from decoct_core.networks.convnet import ConvNet
from decoct_core.networks.network import Network
from decoct_core.networks.resnet import ResNet18
from decoct_core.randomness import Stream

_ARCHITECTURES: dict[NetworkName, Callable[[tuple[int, int, int], int, int], Network]] = {
    "convnet": ConvNet,
    "resnet18": ResNet18,
}


@dataclass(frozen=True)
class Blueprint:
    settings: NetworkSettings
    dataset: DatasetInfo
    device: torch.device

    def build(self, stream: Stream) -> Network:
        architecture = _ARCHITECTURES[self.settings.name]
        with torch.random.fork_rng(devices=[]):  # torch's own initialisation draws from the global generator
            network = architecture(self.dataset.shape, self.dataset.classes, self.settings.width)
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.reset(stream / "weights")
        return network
