"""The architectures without shortcuts: ConvNet, LeNet, AlexNet, VGG-11 and the MLP."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import Tensor, nn

from decoct.layers import Layers
from decoct.settings.networks import NetworkSettings
from decoct_core.networks.fusion import fusible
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
        for inputs, outputs in pairwise(layers.dense):
            self.hidden.extend([nn.Linear(inputs, outputs), activation()])
        self.head = nn.Linear(layers.dense[-1], classes)

    @fusible
    def embed(self, inputs: Tensor) -> Tensor:
        embedding: Tensor = self.hidden(flatten(self.layers(inputs)))
        return embedding
