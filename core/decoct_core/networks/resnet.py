"""ResNet-18 for small images, with instance norm: a 3×3 stem and four stages of two basic blocks."""

import torch
from torch import Tensor, nn

from decoct_core.networks.network import SMALLEST_HALVED_SIDE, Network, flatten, normalised_convolution


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = normalised_convolution(inputs, outputs, stride=stride)
        self.second = normalised_convolution(outputs, outputs)
        self.shortcut = (
            nn.Identity() if inputs == outputs else normalised_convolution(inputs, outputs, 1, stride, (0, 0))
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.second(torch.relu_(self.first(maps))) + self.shortcut(maps))


class ResNet18(Network):
    def __init__(self, shape: tuple[int, int, int], classes: int, width: int) -> None:
        super().__init__()
        channels, rows, columns = shape
        self.stem = normalised_convolution(channels, width)
        self.stages, self.activations = nn.Sequential(), 0
        channels = width
        for stage in range(4):
            stride = 2 if stage and min(rows, columns) >= SMALLEST_HALVED_SIDE else 1
            outputs, rows, columns = width << stage, -(-rows // stride), -(-columns // stride)
            blocks = BasicBlock(channels, outputs, stride), BasicBlock(outputs, outputs, 1)
            self.stages.append(nn.Sequential(*blocks))
            self.activations += 5 * outputs * rows * columns
            channels = outputs
        self.head = nn.Linear(channels, classes)

    def embed(self, inputs: Tensor) -> Tensor:
        maps: Tensor = self.stages(torch.relu_(self.stem(inputs)))
        return maps.mean((2, 3))

    def features(self, inputs: Tensor) -> Tensor:
        """The third stage's output. As in IDM's code, the stem's norm and ReLU are skipped."""
        return flatten(self.stages[:3](self.stem[0](inputs)))

    def features_and_logits(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.features(inputs), self(inputs)
