import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct.datasets import BUILT_IN
from decoct.layers import Convolution
from decoct.settings.networks import NetworkSettings
from decoct_core.networks import winograd
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.fusion import fastest_on
from decoct_core.networks.resnet import Projection
from decoct_core.randomness import Stream

CPU = torch.device("cpu")


def noise(*shape):
    values = torch.from_numpy(Stream(0).generator().standard_normal(shape)).to(torch.get_default_dtype())
    return values.contiguous(memory_format=torch.channels_last).requires_grad_()


def two_derivatives(outputs, leaves):
    first = torch.autograd.grad(outputs.sin().sum(), leaves, create_graph=True)
    return outputs, first, torch.autograd.grad(sum(each.square().sum() for each in first), leaves)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("size", [(8, 8), (32, 32), (14, 20), (9, 31)], ids=str)
def test_winograd_equals_the_direct_convolution_to_the_second_derivative(size, bias, float64):
    layer, maps = winograd.WinogradConv2d(5, 7, 3, padding=1, bias=bias), noise(2, 5, *size)
    leaves = [maps, *layer.parameters()]
    direct = F.conv2d(maps, layer.weight, layer.bias, padding=1)
    assert_close(two_derivatives(layer(maps), leaves), two_derivatives(direct, leaves), rtol=1e-8, atol=1e-8)


def test_winograd_takes_an_empty_batch_and_vmap():
    layer, maps = winograd.WinogradConv2d(5, 7, 3, padding=1), noise(6, 5, 9, 10)
    assert layer(maps[:0]).shape == (0, 7, 9, 10)
    normalised = torch.nn.Sequential(layer, torch.nn.GroupNorm(7, 7))
    assert_close(
        torch.vmap(normalised)(maps.unflatten(0, (2, 3))).flatten(0, 1),
        normalised(maps),
        rtol=1e-4,
        atol=1e-4,
    )


def test_a_compiled_network_gives_the_same_on_any_processor(monkeypatch):
    """Odd sides, so that tiles overhang."""
    settings = NetworkSettings(width=64, depth=2)
    dataset, images = BUILT_IN["cifar10"].model_copy(update={"shape": (3, 18, 22)}), noise(16, 3, 18, 22)
    embeddings = []
    for units, arithmetic in (("AVX2", fastest_on(CPU).replace("bfloat16", "compiled")), ("AVX512", "eager")):
        with monkeypatch.context() as patch:
            patch.setattr(torch.backends.cpu, "get_cpu_capability", lambda units=units: units)
            network = Blueprint(settings, dataset, CPU, arithmetic).build(Stream(0))
        assert any(isinstance(each, winograd.WinogradConv2d) for each in network.modules()) == (
            units == "AVX2"
        )
        with torch.no_grad():
            embeddings.append(network.embed(images.detach()))
    assert_close(*embeddings, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("channels", [2, 4, 6, 12])
def test_a_narrow_shortcut_has_the_gradient_of_a_strided_convolution(channels):
    layer = Projection(Convolution((channels, 9, 32), 2 * channels, stride=2))
    maps = noise(16, channels, 9, 32)
    ours = torch.autograd.grad(layer(maps).square().sum(), layer.weight)
    exact = F.conv2d(maps.double(), layer.weight.double(), stride=2)
    assert_close(ours, torch.autograd.grad(exact.square().sum(), layer.weight), rtol=1e-3, atol=1e-2)
