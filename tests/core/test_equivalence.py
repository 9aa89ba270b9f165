"""Each batched loss and gradient against a plain loop over classes or images, in float64."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from decoct_core import device
from decoct_core.augment import Augmenter
from decoct_core.randomness import sample
from decoct_core.training import Trainer
from tests.engine import FLAGS, assemble, small_spec
from tests.plain import (
    STREAM,
    assert_same_loss_and_gradient,
    class_by_class,
    embed,
    logits,
    loss_of,
    real_loss,
    row_distance,
    sharpen,
    synthetic_inputs,
)

pytestmark = pytest.mark.usefixtures("float64", "images_per_pass")


@pytest.mark.parametrize("tiles", [1, 2])
def test_dm(tiles):
    method = assemble(small_spec("dm", settings={"tiles": tiles})).method()
    network = method.networks.draw(STREAM).network
    plain = sum(
        (embed(network, real).mean(0) - embed(network, ours).mean(0)).square().sum()
        for _, real, ours in class_by_class(method, "dsa")
    )
    assert_same_loss_and_gradient(method.losses(network, STREAM), plain, [method.images.values])


def test_idm():
    method = assemble(small_spec("idm")).method()
    drawn = method.networks.draw(STREAM)._replace(accuracy=0.37)
    plain = sum(
        (embed(drawn.network, real).mean(0) - embed(drawn.network, ours).mean(0)).square().sum()
        + 0.5 * 37 * loss_of(drawn.network, ours, label)
        for label, real, ours in class_by_class(method, "dsa")
    )
    assert_same_loss_and_gradient(method.losses(drawn, STREAM), plain, [method.images.values])


@pytest.mark.parametrize("flags", [(), ("guard",)])
@pytest.mark.parametrize("name", ["dc", "dsa"])
def test_gradient_matching(name, flags):
    assembly = assemble(small_spec(name, *flags, ipc=4))
    method = assembly.method()
    network, plain = method.network, 0
    matrices = [each for each in network.parameters() if each.ndim > 1]
    for label, real, ours in class_by_class(method, "dsa" if name == "dsa" else "none"):
        loss = real_loss(partial(logits, network), real, torch.full((len(real),), label), assembly)
        gradients = torch.autograd.grad(loss_of(network, ours, label), matrices, create_graph=True)
        plain = plain + row_distance(torch.autograd.grad(loss, matrices), gradients)
    assert_same_loss_and_gradient(method.losses(network, STREAM), plain, [method.images.values])


def test_blend_matching():
    assembly = assemble(small_spec("auto"))
    method, stream = assembly.method(), assembly.stream / "method" / "snapshot" / 5
    method.take_snapshot(5)
    blend, teacher, judge = (
        assembly.blueprint.build(STREAM),
        method.teacher(stream / "teacher"),
        method.teacher(STREAM),
    )
    blend.reset(stream / "fresh")
    share = stream.generator().uniform(0.15, 1)
    blend.load_state_dict(
        {
            name: share * teacher.state_dict()[name] + (1 - share) * each
            for name, each in blend.state_dict().items()
        }
    )
    transform = Augmenter("idc-cutout", flip=True).siamese(stream / "augment", 3, (8, 8))
    means, distance, mistakes = [], 0, 0
    for label, rows in enumerate(assembly.real.by_class(stream / "real", 5)):
        sides = assembly.real.inputs(rows), synthetic_inputs(method, label)
        real, ours = (transform[label : label + 1](each[None])[0] for each in sides)
        means.append(embed(blend, real).mean(0))
        distance = distance + (embed(blend, ours).mean(0) - means[-1]).square().sum()
        mistakes = mistakes + loss_of(judge, ours, label) / 3
    spread = sum((mean - sum(means) / 3).square().sum() for mean in means)
    plain = distance / spread + method.settings.label_weight * mistakes
    assert_same_loss_and_gradient(method.losses(5, judge), plain, [method.images.values])


@pytest.mark.parametrize("name", ["dm", "idm"], ids=["normalised", "whitened"])
def test_guarded_training(name):
    assembly = assemble(small_spec(name, "guard"))
    network = assembly.blueprint.build(STREAM)
    trainer = Trainer(network, assembly.plan.recipe, assembly.real, STREAM, assembly.real_loss)
    inputs, labels = assembly.real.take(np.arange(7))
    plain = real_loss(partial(logits, network), inputs, labels, assembly)
    assert_same_loss_and_gradient(trainer.losses(inputs, labels), plain, trainer.weights)


def test_rdc_network_loss():
    learner = assemble(small_spec("dm", "rdc", noise={"kind": "symmetric", "rate": 0.3})).learner
    network, index = learner.network, 2 * learner.epoch_steps
    golden, labels = learner.real.take(np.arange(16))
    draw = (learner.stream / index / "leftovers").generator()
    leftovers = learner.real.inputs(learner.leftovers[sample(draw, len(learner.leftovers), 16)])
    share = max(beta := draw.beta(0.75, 0.75), 1 - beta)

    def sharpened(inputs):
        return sharpen(logits(network, inputs).softmax(1))

    guess = sharpened(leftovers).detach()
    mixed = logits(network, share * golden + (1 - share) * leftovers).softmax(1)
    plain = (
        F.cross_entropy(logits(network, golden), labels)
        - ((share * F.one_hot(labels, 3) + (1 - share) * guess) * mixed.log()).sum(1).mean()
        + (sharpened(learner.shift(leftovers, learner.stream / index / "shift")) - guess).square().mean() / 16
        + sum(1 / 3 * torch.log(1 / 3 / mean) for mean in mixed.mean(0))
    )
    assert_same_loss_and_gradient(
        learner.losses(golden, labels, *learner.extras(index)), plain, learner.weights
    )


@pytest.mark.parametrize("graphs_fit", [True, False])
def test_golden_mixup_contrast(graphs_fit, monkeypatch):
    monkeypatch.setattr(device, "images_in_memory", lambda *_, **__: 10_000 if graphs_fit else 1)
    assembly = assemble(small_spec("dm", rdc=FLAGS["rdc"]))
    method, golden = assembly.method(), assembly.real
    draw = STREAM.generator()
    order, chosen = draw.permutation(3), sample(draw, 2, 2)
    inputs = torch.cat([synthetic_inputs(method, label)[chosen] for label in order])
    views = torch.cat([Augmenter("dsa", flip=True)(inputs, STREAM / 0 / view) for view in range(2)])
    labels = np.tile(np.repeat(order, 2), 2)
    partners, partner_labels = golden.take(draw.integers(len(golden), size=12))

    def supervised_contrast(inputs, labels):
        z, total = F.normalize(embed(assembly.learner.network, inputs), dim=1), 0
        for i in range(12):
            affinity = {j: torch.exp(z[i] @ z[j] / 0.07) for j in range(12) if j != i}
            terms = [
                -torch.log(affinity[a] / sum(affinity.values())) for a in affinity if labels[a] == labels[i]
            ]
            total = total + sum(terms) / max(1, len(terms))
        return total / 12

    mixed = 0.75 * views + 0.25 * partners
    plain = 3 * (
        supervised_contrast(views, labels)
        + 0.75 * supervised_contrast(mixed, labels)
        + 0.25 * supervised_contrast(mixed, partner_labels)
    )
    losses = method.seams.extra_loss.losses(method.images, STREAM)
    assert_same_loss_and_gradient(losses, plain, [method.images.values])
