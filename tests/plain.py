"""Networks and losses written out plainly, one class or image at a time, to compare the engine with."""

import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct_core.augment import Augmenter
from decoct_core.losses import backpropagate
from decoct_core.randomness import Stream

STREAM = Stream(7)
TIGHT = {"rtol": 1e-8, "atol": 1e-10}


def instance_norm(block, maps):
    """After the bias that the published network has, and that the norm cancels."""
    return F.instance_norm(maps + 1)


def batch_norm(block, maps):
    return F.batch_norm(maps, None, None, training=True)


def running_statistics(network):
    layers = [each for each in network.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    return [(each.running_mean.clone(), each.running_var.clone()) for each in layers]


def frozen_norm(statistics):
    return lambda block, maps: F.batch_norm(maps, *statistics[block])


def pooled(maps):
    return F.avg_pool2d(maps, 2) if maps.shape[-1] >= 4 else maps


def embed_with(weights, inputs, norm=instance_norm):
    """ConvNet-3 as it is published, in NCHW."""
    for block in range(3):
        kernel, scale, shift = weights[3 * block : 3 * block + 3]
        maps = F.conv2d(inputs.contiguous(), kernel.contiguous(), padding=1).contiguous()
        inputs = pooled((norm(block, maps) * scale[:, None, None] + shift[:, None, None]).relu())
    return inputs.permute(0, 2, 3, 1).flatten(1)


def logits_with(weights, inputs, norm=instance_norm):
    return embed_with(weights, inputs, norm) @ weights[-2].T + weights[-1]


def embed(network, inputs):
    return embed_with(list(network.parameters()), inputs)


def logits(network, inputs, norm=instance_norm):
    return logits_with(list(network.parameters()), inputs, norm)


def loss_of(network, inputs, label):
    return F.cross_entropy(logits(network, inputs), torch.full((len(inputs),), label))


def guard_term(model, inputs, labels, guard, preprocess, criterion=F.cross_entropy):
    """λ times the mean of GUARD's term: one image at a time, and in pixels."""

    def loss_and_gradient(pixels, label):
        pixels = pixels.detach().requires_grad_()
        loss = criterion(model(preprocess(pixels)), label)
        return loss, torch.autograd.grad(loss, pixels, create_graph=True)[0]

    total, inputs, labels = 0, inputs[:: guard.stride], labels[:: guard.stride]
    for image, label in zip(preprocess.to_pixels(inputs)[:, None], labels[:, None], strict=True):
        loss, gradient = loss_and_gradient(image, label)
        z = gradient.sign() if guard.direction == "sign" else gradient
        far_loss, far_gradient = loss_and_gradient(image + guard.step * z / z.norm(), label)
        total += far_loss - loss if guard.term == "loss-difference" else (far_gradient - gradient).norm()
    return guard.weight * total / len(inputs)


def real_loss(model, inputs, labels, assembly, criterion=F.cross_entropy):
    """With GUARD's term if the job has it."""
    loss, guard = criterion(model(inputs), labels), assembly.plan.guard
    return loss + guard_term(model, inputs, labels, guard, assembly.preprocess, criterion) if guard else loss


def row_distance(targets, gradients):
    """DC's D."""
    return sum(
        1 - (a * b).sum() / (a.norm() * b.norm() + 1e-6)
        for target, gradient in zip(targets, gradients, strict=True)
        for a, b in zip(target, gradient, strict=True)
    )


def sharpen(probabilities):
    return probabilities**2 / (probabilities**2).sum(1, keepdim=True)


def synthetic_inputs(method, label):
    images = F.interpolate(method.images.values[label], size=(8, 8), mode="bilinear")
    return method.real.preprocess(images) if method.images.in_pixels else images


def class_by_class(method, augmentation):
    rows = method.real.by_class(STREAM / "real", method.settings.real_batch)
    transform = Augmenter(augmentation, flip=True).siamese(STREAM / "augment", 3, (8, 8))
    for label in range(3):
        assert (method.real.given[rows[label]] == label).all()
        real = method.real.preprocess(method.real.images[rows[label]] / 255)
        sides = (real, synthetic_inputs(method, label))
        yield (
            label,
            *(torch.cat([transform[label : label + 1](x[None, None])[0] for x in side]) for side in sides),
        )


def assert_left_the_same_gradient(loss, plain, parameters):
    """For a loss whose gradient is already in the parameters' `grad`."""
    expected = torch.autograd.grad(plain, parameters)
    assert_close(loss, plain.detach(), **TIGHT)
    assert_close([each.grad for each in parameters], list(expected), **TIGHT)
    assert all(each.abs().sum() > 0 for each in expected)


def assert_same_loss_and_gradient(losses, plain, parameters):
    assert_left_the_same_gradient(backpropagate(losses, parameters), plain, parameters)
