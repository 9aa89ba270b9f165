"""ResNet-18 and its pre-activation form: a stem, and four stages of two basic blocks."""

import torch
from torch import Tensor, nn

from decoct.layers import Convolution, Layers
from decoct.settings.networks import NetworkSettings, Norm
from decoct_core.networks.fusion import fusible
from decoct_core.networks.network import Network, convolution, flatten, normalisation

_BLOCKS_TO_FEATURES = 6


class Projection(nn.Conv2d):
    """A shortcut's 1×1 convolution. Given a stride and few channels, oneDNN's gradient corrupts memory."""

    def __init__(self, beside: Convolution) -> None:
        super().__init__(beside.before[0], beside.channels, 1, bias=False)
        self.skip = beside.stride

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps[:, :, :: self.skip, :: self.skip])


class BasicBlock(nn.Module):
    def __init__(self, first: Convolution, second: Convolution, norm: Norm) -> None:
        super().__init__()
        self.first, self.second = _normalised(first, norm), _normalised(second, norm)
        self.shortcut = (
            nn.Sequential(Projection(first), normalisation(norm, first.channels))
            if first.before != first.after
            else nn.Identity()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.second(torch.relu_(self.first(maps))) + self.shortcut(maps))


class PreActivationBlock(nn.Module):
    def __init__(self, first: Convolution, second: Convolution, norm: Norm) -> None:
        super().__init__()
        self.norm = normalisation(norm, first.before[0])
        self.first, self.second = _normalised(first, norm), convolution(second)
        self.shortcut = Projection(first) if first.before != first.after else None

    def forward(self, maps: Tensor) -> Tensor:
        active = torch.relu(self.norm(maps))
        change: Tensor = self.second(torch.relu_(self.first(active)))
        return change + (self.shortcut(active) if self.shortcut else maps)


class ResNet18(Network):
    def __init__(self, settings: NetworkSettings, layers: Layers, classes: int) -> None:
        super().__init__(settings, layers)
        block = BasicBlock if settings.name == "resnet18" else PreActivationBlock
        stem, *rest = layers.convolutions
        self.stem = _normalised(stem, settings.norm)
        self.pool = nn.MaxPool2d(3, stride=2, padding=1) if stem.pooled else nn.Identity()
        pairs = zip(rest[::2], rest[1::2], strict=True)
        self.blocks = nn.Sequential(*(block(first, second, settings.norm) for first, second in pairs))
        self.head = nn.Linear(layers.dense[-1], classes)

    @fusible
    def embed(self, inputs: Tensor) -> Tensor:
        maps: Tensor = self.blocks(self.pool(torch.relu_(self.stem(inputs))))
        return maps.mean((2, 3))

    @fusible
    def features(self, inputs: Tensor) -> Tensor:
        """The third stage's output. As in IDM's code, the stem's norm and ReLU are skipped.

        Running statistics would not fit the maps that this gives, so with batch norm they are not.
        """
        maps = torch.relu_(self.stem(inputs)) if self.settings.has_batch_norm else self.stem[0](inputs)
        return flatten(self.blocks[:_BLOCKS_TO_FEATURES](self.pool(maps)))

    def features_and_logits(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.features(inputs), self(inputs)


def _normalised(layer: Convolution, norm: Norm) -> nn.Sequential:
    return nn.Sequential(convolution(layer), normalisation(norm, layer.channels))
