"""GUARD's options, the soft contrast and the mixing of labels against their definitions, in float64."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct.settings.recipes import Recipe
from decoct_core.augment import Augmenter
from decoct_core.mixing import mix
from decoct_core.randomness import sample
from decoct_core.robust.contrast import log_affinities, supervised_contrast
from decoct_core.training import Trainer
from tests.engine import NARROW, assemble, small_spec
from tests.plain import (
    STREAM,
    TIGHT,
    assert_left_the_same_gradient,
    assert_same_loss_and_gradient,
    batch_norm,
    embed,
    frozen_norm,
    guard_term,
    logits,
    real_loss,
    running_statistics,
)

pytestmark = pytest.mark.usefixtures("float64")


def trainer_of(assembly):
    return Trainer(assembly.blueprint.build(STREAM), Recipe(), assembly.real, STREAM, assembly.real_loss)


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize(
    ("term", "direction"),
    [("loss-difference", "gradient"), ("loss-difference", "sign"), ("gradient-difference", "sign")],
)
def test_guards_options_follow_their_definitions(term, direction):
    assembly = assemble(small_spec("idm", guard={"term": term, "direction": direction}))
    trainer, batch = trainer_of(assembly), assembly.real.take(np.arange(5))
    plain = real_loss(partial(logits, trainer.network), *batch, assembly)
    assert_same_loss_and_gradient(trainer.losses(*batch), plain, trainer.weights)


@pytest.mark.usefixtures("images_per_pass")
def test_under_batch_norm_guards_term_reads_the_running_statistics_and_leaves_them():
    assembly = assemble(small_spec("dm", "guard", network=NARROW | {"norm": "batch"}))
    trainer, (inputs, labels) = trainer_of(assembly), assembly.real.take(np.arange(5))
    network, unguarded = trainer.network, assembly.blueprint.build(STREAM).train()
    unguarded(inputs)
    statistics = running_statistics(unguarded)
    frozen = partial(logits, network, norm=frozen_norm(statistics))
    term = guard_term(frozen, inputs, labels, assembly.plan.guard, assembly.preprocess)
    plain = F.cross_entropy(logits(network, inputs, batch_norm), labels) + term
    with network.batch_statistics():
        assert_left_the_same_gradient(trainer.gradient(inputs, labels), plain, trainer.weights)
    assert_close(running_statistics(network), statistics, **TIGHT)


def surprises(features, anchor):
    """−log P_ia for each other sample a."""
    z = F.normalize(features, dim=1)
    affinity = {a: torch.exp(z[anchor] @ z[a] / 0.07) for a in range(len(z)) if a != anchor}
    total = sum(affinity.values())
    return {a: -torch.log(each / total) for a, each in affinity.items()}


def soft_contrast(features, labels):
    total = 0
    for anchor, own in enumerate(labels):
        terms = surprises(features, anchor)
        total += sum(own @ labels[a] * terms[a] for a in terms) / sum(own @ labels[a] for a in terms)
    return total / len(labels)


@pytest.mark.usefixtures("images_per_pass")
def test_datms_contrast_weighs_pairs_by_their_soft_labels():
    assembly = assemble(small_spec("datm", "rdc"))
    method, golden, network = assembly.method(), assembly.real, assembly.learner.network
    draw = STREAM.generator()
    order, chosen = draw.permutation(3), sample(draw, 2, 2)
    inputs = torch.cat([method.images.values[label, chosen] for label in order])
    views = torch.cat([Augmenter("dsa", flip=True)(inputs, STREAM / 0 / view) for view in range(2)])
    labels = torch.cat([method.label_logits[label, chosen].softmax(1) for label in order] * 2)
    partners, partner_labels = golden.take(draw.integers(len(golden), size=12))
    mixed, mixed_labels = 0.75 * views + 0.25 * partners, 0.75 * labels + 0.25 * torch.eye(3)[partner_labels]
    plain = 3 * (
        soft_contrast(embed(network, views), labels) + soft_contrast(embed(network, mixed), mixed_labels)
    )
    losses = method.seams.extra_loss.losses(method.images, STREAM)
    assert_same_loss_and_gradient(losses, plain, [method.images.values])


def test_one_hot_labels_give_the_hard_contrast():
    features, labels = (
        torch.from_numpy(STREAM.generator().normal(size=(6, 4))).requires_grad_(),
        [0, 1, 0, 2, 1, 0],
    )
    plain = 0
    for anchor, own in enumerate(labels):
        alike = [term for a, term in surprises(features, anchor).items() if labels[a] == own]
        plain += sum(alike) / max(1, len(alike)) / 6
    loss = supervised_contrast(log_affinities(features, 0.07), torch.eye(3)[labels])
    assert_same_loss_and_gradient([loss], plain, [features])


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("kind", ["cutmix", "mixup"])
def test_a_mixed_label_gives_each_image_its_share_of_the_pixels(kind, soft):
    labels = 0.1 + 0.5 * torch.eye(5) if soft else torch.arange(5)
    images = (labels if soft else torch.eye(5))[..., None, None].repeat(
        1, 1, 8, 12
    )  # a channel for each class
    for seed in range(20):
        mixed, targets = mix(images, labels, 5, Recipe(mix=kind), STREAM / seed)
        assert_close(targets, mixed.mean((2, 3)), **TIGHT)


@pytest.mark.parametrize("kind", ["cutmix", "mixup"])
def test_batches_are_mixed_as_often_as_the_recipe_says(kind):
    images, labels, recipe = torch.zeros(2, 1, 8, 8), torch.arange(2), Recipe(mix=kind, mix_chance=0.25)
    mixed = [mix(images, labels, 2, recipe, STREAM / seed)[1].ndim == 2 for seed in range(200)]
    assert np.mean(mixed) == pytest.approx(0.25, abs=0.08)
