"""Each architecture's layers, as numbers: the engine builds from them, and the estimate counts them."""

from itertools import pairwise
from typing import NamedTuple

from decoct.settings.networks import NetworkSettings

Shape = tuple[int, int, int]  # channels, rows, columns

# Below this side nothing shrinks any further: instance norm over one position would erase the image.
_SMALLEST_HALVED_SIDE = 4
_LARGE_SIDE = 128


class Convolution(NamedTuple):
    before: Shape
    channels: int
    kernel: int = 3
    padding: int = 1
    stride: int = 1
    pooled: bool = False

    @property
    def output(self) -> Shape:
        rows, columns = (
            (side + 2 * self.padding - self.kernel) // self.stride + 1 for side in self.before[1:]
        )
        return self.channels, rows, columns

    @property
    def after(self) -> Shape:
        channels, rows, columns = self.output
        return (channels, rows // 2, columns // 2) if self.pooled else self.output

    @property
    def activations(self) -> int:
        return size(self.output)


class Layers(NamedTuple):
    convolutions: list[Convolution]  # a ResNet's are its stem and then two for each block
    dense: list[int]  # the inputs of each linear layer, the head's last

    @property
    def activations(self) -> int:
        return sum(each.activations for each in self.convolutions) + sum(self.dense[1:])

    @property
    def flops(self) -> int:
        products = sum(each.activations * each.before[0] * each.kernel**2 for each in self.convolutions)
        return 2 * (products + sum(inputs * outputs for inputs, outputs in pairwise(self.dense)))


def size(shape: Shape) -> int:
    return shape[0] * shape[1] * shape[2]


def is_large(shape: Shape) -> bool:
    """Such images get what was published for ImageNet in place of what was for CIFAR."""
    return min(shape[1:]) >= _LARGE_SIDE


def layers(network: NetworkSettings, shape: Shape) -> Layers:
    width = network.width
    if network.name == "convnet":
        blocks = [(width * network.growth**block, 3, True) for block in range(network.depth)]
        return _stack(network, shape, blocks)
    if network.name == "lenet":
        return _stack(network, shape, [(width, 5, True), (width * 8 // 3, 5, True)], 20 * width, 14 * width)
    if network.name == "alexnet":
        halves = [(2, 5, True), (3, 5, True), (4, 3, False), (3, 3, False), (3, 3, True)]
        return _stack(network, shape, [(width * times // 2, kernel, pool) for times, kernel, pool in halves])
    if network.name == "vgg11":
        stages = zip((1, 2, 4, 4, 8, 8, 8, 8), (True, True, *(False, True) * 3), strict=True)
        return _stack(network, shape, [(width * times, 3, pool) for times, pool in stages])
    if network.name == "mlp":
        return _stack(network, shape, [], width, width)
    return _resnet(width, shape)


def _stack(
    network: NetworkSettings, shape: Shape, blocks: list[tuple[int, int, bool]], *hidden: int
) -> Layers:
    """A block is its channels, its kernel's side, and whether it is pooled."""
    convolutions: list[Convolution] = []
    extra = 2 if shape[1:] == (28, 28) else 0  # as published, 28×28 is padded to 32×32
    for number, (channels, kernel, pool) in enumerate(blocks, start=1):
        unpadded = network.name == "lenet" and min(shape[1:]) >= kernel + _SMALLEST_HALVED_SIDE
        layer = Convolution(shape, channels, kernel, extra + (0 if unpadded else kernel // 2))
        smallest = 2 if network.name == "vgg11" and number == len(blocks) else _SMALLEST_HALVED_SIDE
        pooled = pool and network.pooling != "none" and min(layer.output[1:]) >= smallest
        convolutions.append(layer._replace(pooled=pooled))
        shape, extra = convolutions[-1].after, 0
    return Layers(convolutions, [size(shape), *hidden])


def _resnet(width: int, shape: Shape) -> Layers:
    stem = Convolution(shape, width, 7, 3, 2, pooled=True) if is_large(shape) else Convolution(shape, width)
    convolutions = [stem]
    for number in range(16):
        stage, shape = number // 4, convolutions[-1].after
        halves = stage > 0 and number % 4 == 0 and min(shape[1:]) >= _SMALLEST_HALVED_SIDE
        convolutions.append(Convolution(shape, width << stage, stride=2 if halves else 1))
    return Layers(convolutions, [convolutions[-1].channels])
