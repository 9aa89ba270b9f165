"""Building a named architecture for a data set and a device."""

from dataclasses import dataclass

import torch

from decoct.datasets import DatasetInfo
from decoct.layers import layers
from decoct.plan import Arithmetic
from decoct.settings.networks import NetworkSettings
from decoct_core.networks.network import Network
from decoct_core.networks.resnet import ResNet18
from decoct_core.networks.stack import Stack
from decoct_core.randomness import Stream


@dataclass(frozen=True)
class Blueprint:
    settings: NetworkSettings
    dataset: DatasetInfo
    device: torch.device
    arithmetic: Arithmetic = "eager"

    def build(self, stream: Stream) -> Network:
        architecture = ResNet18 if self.settings.name.endswith("resnet18") else Stack
        with torch.random.fork_rng(devices=[]):  # torch's own initialisation draws from the global generator
            network = architecture(
                self.settings, layers(self.settings, self.dataset.shape), self.dataset.classes
            )
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.reset(stream / "weights")
        if not self.settings.has_batch_norm:  # its passes change the network, and SRe2L listens in on them
            network.arithmetic = self.arithmetic
        return network.eval()
