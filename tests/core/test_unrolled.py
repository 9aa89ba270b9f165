"""DD, MTT and DATM against unrolling that keeps the whole graph, in float64."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct.settings.recipes import PLAIN_SGD
from decoct_core.augment import Augmenter
from decoct_core.methods import unroll
from decoct_core.networks.experts import SharpnessAware
from decoct_core.training import Trainer
from tests.engine import NARROW, assemble, small_spec
from tests.plain import (
    STREAM,
    TIGHT,
    assert_left_the_same_gradient,
    batch_norm,
    instance_norm,
    logits,
    logits_with,
    real_loss,
)

pytestmark = pytest.mark.usefixtures("float64")


def descended(weights, inputs, labels, step_size, norm=instance_norm):
    loss = F.cross_entropy(logits_with(weights, inputs, norm), labels)
    gradients = torch.autograd.grad(loss, weights, create_graph=True)
    return [weight - step_size * gradient for weight, gradient in zip(weights, gradients, strict=True)]


def weights_in(vector, network):
    """A vector holds its kernels channels-last."""
    shapes = [each.shape for each in network.parameters()]
    pieces = vector.clone().requires_grad_().split([shape.numel() for shape in shapes])
    return [
        piece.view(shape[0], 3, 3, -1).permute(0, 3, 1, 2) if len(shape) == 4 else piece.view(shape)
        for piece, shape in zip(pieces, shapes, strict=True)
    ]


def joined(tensors):
    return torch.cat([each.flatten() for each in tensors])


def assert_matches_trajectories(method, batches=1, norm=instance_norm):
    soft = method.images.label_logits
    images = method.images.values.flatten(0, 1)
    labels = torch.arange(3).repeat_interleave(2) if soft is None else soft.flatten(0, 1).softmax(1)
    expert, epoch = (STREAM / "expert").generator().integers([2, 2])
    start, target = (
        weights_in(method.experts.trails[expert, at], method.experts.network) for at in (epoch, epoch + 2)
    )
    weights = start
    for step in range(method.settings.student_steps):
        order = (STREAM / "order" / (step // batches)).generator().permutation(6)
        rows = np.split(order, batches)[step % batches]
        inputs = Augmenter("dsa", flip=True)(images[rows], STREAM / "augment" / step)
        weights = descended(weights, inputs, labels[rows], method.step_size, norm)
    plain = (joined(weights) - joined(target)).square().sum() / (
        joined(start) - joined(target)
    ).square().sum()

    loss, unrolled, adjoint = method.attempt(2, STREAM)
    unrolled.backward(adjoint)
    learnt = [each for each in (method.images.values, method.step_size, soft) if each is not None]
    assert_left_the_same_gradient(loss, plain, learnt)


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize("flags", [(), ("guard",)])
def test_dd_differentiates_the_real_loss_through_every_step(flags):
    assembly = assemble(small_spec("dd", *flags, settings={"step_size": 0.02, "real_images": 5}))
    method, network = assembly.method(), assembly.blueprint.build(STREAM)
    assert_close(F.softplus(method.raw_step_sizes), torch.full((4,), 0.02))
    method.raw_step_sizes.detach().add_(torch.linspace(-1, 1, 4))
    weights = list(network.parameters())
    for group, step_size in zip([0, 1, 0, 1], F.softplus(method.raw_step_sizes), strict=True):
        weights = descended(weights, method.images.values[:, group], torch.arange(3), step_size)
    plain = real_loss(partial(logits_with, weights), *assembly.real.batch(STREAM / "real", 5), assembly)
    learnt = [method.images.values, method.raw_step_sizes]
    assert_left_the_same_gradient(method.gradient(network, STREAM), plain, learnt)


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize("name", ["mtt", "datm"])
def test_trajectory_matching_equals_plain_unrolling(name):
    assert_matches_trajectories(assemble(small_spec(name)).method())


@pytest.mark.parametrize(("name", "kept"), [("mtt", 1), ("datm", 2)])
def test_recomputing_the_weights_changes_no_gradient(name, kept, monkeypatch):
    method = assemble(small_spec(name, settings={"student_steps": 5})).method()
    monkeypatch.setattr(unroll, "_KEPT_BYTES", kept * method.experts.network.vector().nbytes)
    assert len(method.attempt(2, STREAM)[1].kept) == kept
    assert_matches_trajectories(method)


@pytest.mark.parametrize("name", ["mtt", "datm"])
def test_a_student_goes_through_a_larger_set_in_shuffled_batches(name):
    method = assemble(small_spec(name, settings={"synthetic_batch": 3})).method()
    assert_matches_trajectories(method, batches=2)


@pytest.mark.parametrize("images_per_pass", [3], indirect=True)
@pytest.mark.parametrize("name", ["mtt", "datm"])
def test_a_student_with_batch_norm_uses_the_statistics_of_its_whole_batch(name, images_per_pass):
    method = assemble(small_spec(name, network=NARROW | {"norm": "batch"})).method()
    assert_matches_trajectories(method, norm=batch_norm)


def test_an_experts_trail_holds_its_start_and_the_end_of_each_epoch():
    assembly = assemble(small_spec("mtt"))
    method, stream = assembly.method(), assembly.stream / "networks" / 1
    network = assembly.blueprint.build(stream)
    batches = Trainer(network, method.settings.expert_recipe({"flip": True}), assembly.real, stream)
    weights = list(network.parameters())
    for epoch, kept in enumerate(method.experts.trails[1]):
        assert_close(weights_in(kept, network), weights, **TIGHT)
        for step in (2 * epoch, 2 * epoch + 1):
            weights = descended(weights, *batches.views(step), 0.01)


@pytest.mark.usefixtures("images_per_pass")
def test_a_sharpness_aware_expert_steps_along_the_nearby_gradient():
    assembly = assemble(small_spec("datm"))
    trainer = SharpnessAware(assembly.blueprint.build(STREAM), PLAIN_SGD, assembly.real, STREAM)
    (inputs, labels), start = trainer.views(0), trainer.network.vector()

    def gradient_at(vector):
        loss = F.cross_entropy(
            logits_with(weights_in(vector.requires_grad_(), trainer.network), inputs), labels
        )
        return torch.autograd.grad(loss, vector)[0]

    here = gradient_at(start.clone())
    nearby = gradient_at(start + 0.01 * start**2 * here / (start * here).norm())
    across = here - (here @ nearby) / (nearby @ nearby) * nearby
    trainer.step(0)
    assert_close((start - trainer.network.vector()) / 0.01, nearby - 0.3 * across, **TIGHT)


def test_datm_starts_from_real_images_that_a_finished_expert_recognises():
    method = assemble(small_spec("datm", ipc=4, settings={"epoch_steps": 4})).method()
    expert, real, doubted = method.experts.finished[0], method.real, 0
    for label, images in enumerate(method.images.values.detach()):
        members = real.inputs(real.members[label])
        distances, chosen = (images[:, None] - members).flatten(2).norm(dim=2).min(1)
        right = logits(expert, members).argmax(1) == label
        assert distances.max() < 1e-9
        assert len(chosen.unique()) == 4
        assert right[chosen].sum() == min(4, right.sum())
        doubted += 0 < right.sum() < len(right)
    assert doubted


def test_datms_first_labels_are_the_mean_logits_of_the_experts_that_are_right():
    method = assemble(small_spec("datm", ipc=8, settings={"experts": 3})).method()
    counts = set()
    for label in range(3):
        for image, first in zip(method.images.values[label], method.label_logits[label], strict=True):
            every = [logits(expert, image[None])[0] for expert in method.experts.finished]
            right = [each for each in every if each.argmax() == label]
            counts.add(len(right))
            assert first.argmax() == label
            if right:
                assert_close(first, sum(right) / len(right), **TIGHT)
    assert 2 in counts


def test_datms_start_bound_grows_linearly_and_then_stays():
    method = assemble(
        small_spec("datm", settings={"start_bound": 3, "kept_epochs": 4, "growth_steps": 4})
    ).method()
    assert [method.start_bound(step) for step in range(8)] == [1, 1, 2, 2, 3, 3, 3, 3]


@pytest.mark.parametrize(("limit", "moves"), [(1e-3, False), (1e3, True)])
def test_datm_learns_nothing_from_a_loss_above_its_limit(limit, moves):
    method = assemble(small_spec("datm", settings={"skip_above": limit})).method()
    learnt = [method.images.values, method.step_size, method.label_logits]
    before = [each.detach().clone() for each in learnt]
    method.step(0)
    assert [not torch.equal(a, b) for a, b in zip(learnt, before, strict=True)] == [moves] * 3
