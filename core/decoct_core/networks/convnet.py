"""ConvNet-3: three blocks of convolution, instance norm, ReLU and average pooling."""

from torch import Tensor, nn

from decoct_core.networks.network import SMALLEST_HALVED_SIDE, Network, flatten, normalised_convolution


class ConvNet(Network):
    def __init__(self, shape: tuple[int, int, int], classes: int, width: int) -> None:
        super().__init__()
        channels, rows, columns = shape
        extra = 2 if rows == columns == 28 else 0  # as published, 28×28 is padded to 32×32
        rows, columns = rows + 2 * extra, columns + 2 * extra
        self.layers, self.activations = nn.Sequential(), 0
        for padding in (1 + extra, 1, 1):
            self.layers += normalised_convolution(channels, width, padding=(padding, padding))
            self.layers.append(nn.ReLU(inplace=True))
            self.activations += width * rows * columns
            channels = width
            if min(rows, columns) >= SMALLEST_HALVED_SIDE:
                self.layers.append(nn.AvgPool2d(2))
                rows, columns = rows // 2, columns // 2
        self.head = nn.Linear(width * rows * columns, classes)

    def embed(self, inputs: Tensor) -> Tensor:
        return flatten(self.layers(inputs))
