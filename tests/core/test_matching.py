"""DCC, Acc-DD, FRePo and SRe2L against plain loops, in float64."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct_core.augment import Augmenter
from decoct_core.losses import backpropagate
from decoct_core.networks.perturbed import perturb
from decoct_core.optimizers import Lamb
from decoct_core.randomness import sample
from tests.engine import assemble, small_spec
from tests.plain import (
    STREAM,
    TIGHT,
    assert_left_the_same_gradient,
    assert_same_loss_and_gradient,
    class_by_class,
    frozen_norm,
    logits,
    loss_of,
    pooled,
    real_loss,
    row_distance,
    running_statistics,
)

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize("flags", [(), ("guard",)])
def test_dcc_matches_one_gradient_for_all_classes(flags):
    assembly = assemble(small_spec("dcc", *flags, ipc=4, settings={"real_batch": 4}))
    method = assembly.method()
    model, matrices = partial(logits, method.network), [w for w in method.network.parameters() if w.ndim > 1]
    _, real, ours = zip(*class_by_class(method, "dsa"), strict=True)
    labels = torch.arange(3).repeat_interleave(4)
    target = sum(real_loss(model, *batch, assembly) for batch in zip(real, labels.chunk(3), strict=True)) / 3
    gradients = torch.autograd.grad(
        F.cross_entropy(model(torch.cat(ours)), labels), matrices, create_graph=True
    )
    plain = row_distance(torch.autograd.grad(target, matrices), gradients)
    assert_left_the_same_gradient(method.joint_gradient(STREAM), plain, [method.images.values])


def test_dcc_warms_up_only_in_the_first_steps_of_the_first_networks():
    method = assemble(small_spec("dcc", settings={"steps": 9, "warmup_networks": 2})).method()
    by_class = backpropagate(method.losses(method.network, STREAM), [method.images.values])
    joint = method.joint_gradient(STREAM)
    expected = [by_class, by_class, joint] * 2 + [joint] * 3
    assert by_class > joint
    assert_close([method.gradient(index, STREAM) for index in range(9)], expected, **TIGHT)


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize("flags", [(), ("guard",)])
def test_acc_dd_matches_the_kernels_gradients_on_some_of_the_tiles(flags):
    assembly = assemble(small_spec("acc-dd", *flags, settings={"real_batch": 4, "pretrained_networks": 1}))
    method = assembly.method()
    network, chosen = method.networks.draw(STREAM).network, sample((STREAM / "synthetic").generator(), 8, 5)
    kernels, plain = [each for each in network.parameters() if each.ndim == 4], 0
    for label, real, ours in class_by_class(method, "idc-cutout"):
        loss = real_loss(partial(logits, network), real, torch.full((4,), label), assembly)
        gradients = torch.autograd.grad(loss_of(network, ours[chosen], label), kernels, create_graph=True)
        for target, gradient in zip(torch.autograd.grad(loss, kernels), gradients, strict=True):
            plain = plain + (target - gradient).square().sum()
    assert_same_loss_and_gradient(method.losses(network, STREAM), plain, [method.images.values])


def test_acc_dd_moves_each_filter_in_proportion_to_its_length():
    network = assemble(small_spec("acc-dd")).blueprint.build(STREAM)
    expected, draw = [each.detach().clone() for each in network.parameters()], STREAM.generator()
    sizes = draw.choice([-1, 1], 2) * draw.uniform(0.01, 0.09, 2)
    for weight in (each for each in expected if each.ndim > 1):
        directions = torch.from_numpy(draw.standard_normal((2, *weight.shape)))
        for row, first, second in zip(weight, *directions, strict=True):
            row += row.norm() * (sizes[0] * first / first.norm() + sizes[1] * second / second.norm())
    perturb(network, STREAM)
    assert_close(list(network.parameters()), expected, **TIGHT)


def frepo_features(network, inputs):
    """Batch norm, with its running statistics, comes before the second and the third convolution."""
    weights, statistics = network.parameters(), running_statistics(network)
    for block in range(3):
        if block:
            inputs = F.batch_norm(inputs, *statistics[block - 1], next(weights), next(weights))
        inputs = pooled(F.conv2d(inputs, next(weights), next(weights), padding=1).relu())
    return inputs.flatten(1)


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize(("flags", "mirror"), [((), False), ((), True), (("guard",), True)])
def test_frepo_is_ridge_regression_less_the_labels_margin(flags, mirror):
    assembly = assemble(small_spec("frepo", *flags, settings={"mirror": mirror, "real_images": 5}))
    method = assembly.method()
    method.step(0)  # so that the running statistics are not the first ones
    network = method.networks.trainers[method.networks.drawn].network
    method.targets.detach()[::2] = torch.tensor(STREAM.generator().normal(0, 0.1, (3, 3)))  # narrow margins
    images, targets = method.images.values.flatten(0, 1), method.targets
    if mirror:
        images, targets = torch.cat([images, images.flip(3)]), torch.cat([targets, targets])
    ours = frepo_features(network, images)
    kernel = ours @ ours.T
    inverse = (kernel + 1e-6 * kernel.trace() / len(kernel) * torch.eye(len(kernel))).inverse()
    inputs, labels = assembly.real.batch(STREAM / "real", 5)
    error = real_loss(
        lambda inputs: frepo_features(network, inputs) @ ours.T @ inverse @ targets,
        inputs,
        F.one_hot(labels, 3) - 1 / 3,
        assembly,
        lambda predicted, wanted: (predicted - wanted).square().sum(1).mean() / 2,
    )
    margin = sum(min(row[-1] - row[-2], 1 / 3) for row in method.targets.sort().values) / 6
    learnt = [method.images.values, method.targets]
    assert_left_the_same_gradient(method.gradient(network, STREAM), error - margin, learnt)


def test_frepos_labels_start_centred_and_scaled():
    centred = torch.eye(3).repeat_interleave(2, 0) - 1 / 3
    assert_close(assemble(small_spec("frepo")).method().targets, centred / (3 / 10) ** 0.5, **TIGHT)


def test_lamb_takes_adams_direction_at_a_share_of_the_tensors_length():
    expected, *gradients = torch.from_numpy(STREAM.generator().normal(0, 1e-3, (4, 2, 5)))
    tensor, mean, square = expected.clone().requires_grad_(), 0, 0
    optimizer = Lamb([tensor], 0.1)
    for step, gradient in enumerate(gradients, start=1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        direction = mean / (1 - 0.9**step) / ((square / (1 - 0.999**step)).sqrt() + 1e-6)
        expected = expected - 0.1 * expected.norm() * direction / direction.norm()
        tensor.grad = gradient
        optimizer.step()
        assert_close(tensor, expected, rtol=1e-10, atol=0)


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize("crops", [False, True])
def test_sre2l_gives_each_batch_its_own_statistics(crops):
    method = assemble(small_spec("sre2l", ipc=5, settings={"jitter": 3, "resized_crops": crops})).method()
    statistics, terms = running_statistics(method.teacher), []
    crop = Augmenter("resized-crop" if crops else "none", flip=True).siamese(STREAM / 0 / "crop", 5, (8, 8))

    def watched_norm(block, maps):
        mean, variance = statistics[block]
        apart = (maps.mean((0, 2, 3)) - mean).norm() + (maps.var((0, 2, 3), correction=0) - variance).norm()
        terms.append(0.01 * (10 if block == 0 else 1) * apart)
        return frozen_norm(statistics)(block, maps)

    for batch, shift in enumerate((STREAM / 0 / "shift").generator().integers(4, size=(5, 2)).tolist()):
        views = crop[batch : batch + 1](method.images.values[None, :, batch])[0].roll(shift, (2, 3))
        terms.append(F.cross_entropy(logits(method.teacher, views, watched_norm), torch.arange(3)))
    assert_same_loss_and_gradient(method.losses(STREAM), sum(terms), [method.images.values])


def test_sre2l_clips_its_images_to_real_pixels():
    method = assemble(small_spec("sre2l")).method()
    method.step(0)
    assert_close([each.item() for each in method.result().pixels.aminmax()], [0.0, 1.0])
