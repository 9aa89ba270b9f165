"""The architectures without shortcuts: ConvNet, LeNet, AlexNet, VGG-11 and the MLP."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, takewhile
from typing import cast

from torch import Tensor, nn

from decoct.layers import Layers
from decoct.settings.networks import NetworkSettings
from decoct_core.networks import pieces
from decoct_core.networks.fusion import fusible, is_piecewise
from decoct_core.networks.network import Network, convolution, flatten, normalisation

_PRE_BATCH_MOMENTUM = 0.9  # as in FRePo, whose networks are too short-lived for slow statistics
_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": partial(nn.ReLU, inplace=True),
    "leaky-relu": nn.LeakyReLU,
    "sigmoid": nn.Sigmoid,
    "swish": nn.SiLU,
}


class Stack(Network):
    def __init__(self, settings: NetworkSettings, layers: Layers, classes: int) -> None:
        super().__init__(settings, layers)
        activation = _ACTIVATIONS[settings.activation]
        bias = settings.norm not in ("instance", "batch")  # those two would cancel it
        self.layers, self.hidden = nn.Sequential(), nn.Sequential()
        for layer in layers.convolutions:
            if settings.norm == "pre-batch" and len(self.layers):
                self.layers.append(nn.BatchNorm2d(layer.before[0], momentum=_PRE_BATCH_MOMENTUM))
            self.layers.extend(
                [convolution(layer, bias), normalisation(settings.norm, layer.channels), activation()]
            )
            if layer.pooled:
                self.layers.append(nn.MaxPool2d(2) if settings.pooling == "max" else nn.AvgPool2d(2))
        usual = (settings.norm, settings.activation, settings.pooling) == ("instance", "relu", "average")
        halved = (
            usual and each.pooled and not any(side % 2 for side in each.output[1:])
            for each in layers.convolutions
        )
        self.usual_blocks = sum(takewhile(bool, halved))  # the first ones, which `pieces` can compute
        for inputs, outputs in pairwise(layers.dense):
            self.hidden.extend([nn.Linear(inputs, outputs), activation()])
        self.head = nn.Linear(layers.dense[-1], classes)

    @fusible
    def embed(self, inputs: Tensor) -> Tensor:
        maps, layers = inputs, list(self.layers)
        if is_piecewise(self) and len(inputs) > 1:
            for _ in range(self.usual_blocks):
                convolve, norm, _, _, *layers = layers
                maps = pieces.block(maps, cast(nn.Conv2d, convolve), cast(nn.GroupNorm, norm))
        for layer in layers:
            maps = layer(maps)
        embedding: Tensor = self.hidden(flatten(maps))
        return embedding
