from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct_core.losses import plain_loss
from decoct_core.randomness import Stream
from tests.engine import FLAGS, SYNTHESIS, assemble, run, small_spec
from tests.plain import assert_same_loss_and_gradient, logits, real_loss


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("network", ["convnet", "resnet18"])
@pytest.mark.parametrize("method", ["dc", "idm"], ids=["normalised", "whitened"])
def test_weight_gradient_equals_finite_differences(method, network):
    assembly = assemble(small_spec(method, "guard", network={"name": network, "width": 4}))
    guard, preprocess = assembly.plan.guard, assembly.preprocess
    network, rows = assembly.blueprint.build(Stream(0)), np.arange(4)
    pixels, (inputs, labels) = assembly.real.pixels(rows), assembly.real.take(rows)

    def loss_and_slope(at):
        at = at.detach().requires_grad_()
        loss = F.cross_entropy(network(preprocess(at)), labels, reduction="sum")
        return loss.detach(), torch.autograd.grad(loss, at)[0].flatten(1)

    held = F.normalize(loss_and_slope(pixels)[1], dim=1).view(pixels.shape)

    def objective():
        (loss, slope), (_, shifted) = loss_and_slope(pixels), loss_and_slope(pixels + guard.step * held)
        return (loss + guard.weight * (shifted - slope).norm(dim=1).sum()) / 4

    weights = list(network.parameters())
    gradients = torch.autograd.grad(assembly.real_loss(network, inputs, labels)[0], weights)
    generator = torch.Generator().manual_seed(0)
    for weight, gradient in zip(weights, gradients, strict=True):
        nudge, values = 1e-8 * torch.randn(weight.shape, generator=generator), []
        for sign in (1, -2):
            weight.detach().add_(sign * nudge)
            values.append(objective())
        weight.detach().add_(nudge)
        assert_close((gradient * nudge).sum(), (values[0] - values[1]) / 2, rtol=1e-4, atol=1e-13)


@pytest.mark.usefixtures("float64")
def test_a_stride_thins_the_term_and_leaves_the_plain_loss_whole():
    assembly = assemble(small_spec("dm", guard=FLAGS["guard"] | {"stride": 3}))
    network, batch = assembly.blueprint.build(Stream(0)), assembly.real.take(np.arange(7))
    plain = real_loss(partial(logits, network), *batch, assembly)
    assert_same_loss_and_gradient([assembly.real_loss(network, *batch)[0]], plain, list(network.parameters()))


def test_a_flat_loss_has_a_finite_gradient():
    assembly = assemble(small_spec("dc", "guard"))
    network = assembly.blueprint.build(Stream(0))
    network.head.weight.detach().zero_()
    assembly.real_loss(network, *assembly.real.take(np.arange(4)))[0].backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


def condensed(assembly):
    condenser = assembly.method()
    for index in range(condenser.steps):
        condenser.step(index)
    return condenser.result().pixels


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("term", ["gradient-difference", "loss-difference"])
@pytest.mark.parametrize("method", SYNTHESIS)
def test_guard_with_zero_weight_equals_the_plain_method(method, term):
    """Plain DM has no pool, so it is handed the same one, trained without the term."""
    spec = small_spec(method, guard=FLAGS["guard"] | {"weight": 0, "term": term})
    plain = assemble(spec if method == "dm" else small_spec(method))
    plain.real_loss = plain_loss
    assert_close(condensed(assemble(spec)), condensed(plain))


@pytest.mark.parametrize(
    ("method", "pool"), [*((each, "pretrained") for each in SYNTHESIS), ("dm", "online")]
)
def test_the_curvature_term_itself_changes_the_images(method, pool):
    guard = FLAGS["guard"] | {"pool": pool}
    held = {"surest": 1, "label_weight": 0.1, "image_rate": 0.01} if method == "auto" else {}
    guarded, weightless = (
        run(small_spec(method, guard=each, settings=held)) for each in (guard, guard | {"weight": 0})
    )
    assert not torch.allclose(guarded.images, weightless.images, rtol=0, atol=1e-5)
