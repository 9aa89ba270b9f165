from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch.testing import assert_close

from decoct.datasets import BUILT_IN
from decoct.planner import make_plan
from decoct.settings.recipes import Recipe
from decoct.spec import parse
from decoct_core.networks.blueprint import Blueprint
from decoct_core.optimizers import rate_factor
from decoct_core.randomness import Stream
from decoct_core.training import Trainer
from tests.engine import assemble, small_spec


def build(name, dataset, **options):
    plan = make_plan(parse({"dataset": dataset, "network": {"name": name, **options}}))
    return Blueprint(plan.network, plan.dataset, torch.device("cpu")).build(Stream(0))


@pytest.mark.parametrize(("dataset", "published"), [("cifar10", 320_010), ("mnist", 317_706)])
def test_convnet_is_the_published_one_without_its_dead_biases(dataset, published):
    network = build("convnet", dataset)
    assert sum(each.numel() for each in network.parameters()) == published - 3 * 128
    assert network.embed(torch.zeros(1, *BUILT_IN[dataset].shape)).shape == (1, 2048)


def test_resnet_is_the_published_one():
    network = build("resnet18", "cifar10")
    assert sum(each.numel() for each in network.parameters()) == 11_173_962
    assert network.features(torch.zeros(1, 3, 32, 32)).shape == (1, 16_384)


@pytest.mark.parametrize("dataset", ["mnist", "cifar10"])
@pytest.mark.parametrize(
    ("name", "widths", "flattened"),
    [
        ("mlp", [128, 128, 10], None),
        ("lenet", [6, 16, 120, 84, 10], 400),
        ("alexnet", [128, 192, 256, 192, 192, 10], 3072),
        ("vgg11", [64, 128, 256, 256, 512, 512, 512, 512, 10], 512),
    ],
)
def test_the_other_architectures_are_the_published_ones(name, widths, flattened, dataset):
    network, image = build(name, dataset), torch.zeros(1, *BUILT_IN[dataset].shape)
    matrices = [each for each in network.parameters() if each.ndim > 1]
    assert [len(each) for each in matrices] == widths
    assert next(each for each in matrices if each.ndim == 2).shape[1] == (flattened or image.numel())
    assert network(image).shape == (1, 10)


def test_resnet_for_large_images_is_torchvisions():
    ours, theirs = (
        build("resnet18", "imagenette", norm="batch"),
        torchvision.models.resnet18(num_classes=10).eval(),
    )
    theirs.load_state_dict(dict(zip(theirs.state_dict(), ours.state_dict().values(), strict=True)))
    images = torch.rand(1, 3, 224, 224)
    assert_close(ours(images), theirs(images))


@pytest.mark.parametrize(
    "name", ["convnet", "resnet18", "preact-resnet18", "lenet", "alexnet", "vgg11", "mlp"]
)
def test_a_network_still_sees_its_input_on_tiny_images(name):
    logits = build(name, "digits", width=8)(torch.arange(128.0).sin().view(2, 1, 8, 8))
    assert (logits[0] - logits[1]).abs().max() > 1e-4


@pytest.mark.parametrize("norm", ["instance", "batch", "pre-batch", "layer", "group", "none"])
def test_images_affect_each_other_only_under_batch_statistics(norm):
    network, images = (
        build("convnet", "digits", width=8, norm=norm),
        torch.arange(256.0).sin().view(4, 1, 8, 8),
    )
    assert_close(network(images)[:2], network(images[:2]))
    with network.batch_statistics():
        assert torch.allclose(network(images)[:2], network(images[:2]), atol=1e-6) != ("batch" in norm)


def test_a_networks_own_vector_gives_its_own_logits():
    network, images = build("resnet18", "digits", width=4), torch.rand(2, 1, 8, 8)
    other = build("resnet18", "digits", width=4, init="xavier")
    assert_close(other.with_weights(network.vector())(images), network(images))


def test_the_late_schedule_falls_fivefold_at_two_thirds_and_five_sixths():
    factors = [rate_factor(Recipe(schedule="late"), index, 12) for index in range(12)]
    assert factors == pytest.approx([1] * 8 + [0.2] * 2 + [0.04] * 2)


@pytest.mark.usefixtures("float64", "images_per_pass")
def test_the_trainer_equals_a_plain_training_loop():
    assembly = assemble(small_spec("dm"))
    network = assembly.blueprint.build(Stream(0))
    plain = deepcopy(network)
    trainer = Trainer(network, Recipe(length=4, batch=20, augmentation="none"), assembly.real, Stream(0))
    optimizer = torch.optim.SGD(plain.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2], gamma=0.1)
    for epoch in range(4):
        batches = [trainer.batch(3 * epoch + number) for number in range(3)]
        assert sorted(np.concatenate(batches)) == list(range(48))
        for batch in batches:
            inputs, labels = assembly.real.take(batch)
            optimizer.zero_grad()
            F.cross_entropy(plain(inputs), labels).backward()
            optimizer.step()
        schedule.step()
    trainer.turn(0)
    assert_close(network.state_dict(), plain.state_dict())


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(("tiles", "rate"), [(1, 0.2), (2, 0.2 * 0.1)], ids=["whitened", "tiles in pixels"])
def test_idms_joint_step_equals_one_step_per_class(tiles, rate):
    method = assemble(small_spec("idm", settings={"tiles": tiles})).method()
    ours = method.images.values
    start, gradients = ours.detach().clone(), torch.randn(400, *ours.shape)
    gradients[4:] = 0  # momentum has run out by the end, so both have moved by all that they ever will
    plain = start.clone().requires_grad_()
    optimizer = torch.optim.SGD([plain], lr=rate, momentum=0.5)
    for gradient in gradients:
        ours.grad = gradient.clone()
        method.optimizer.step()
        for label in range(3):
            plain.grad = gradient * (torch.arange(3) == label).view(3, 1, 1, 1, 1)
            optimizer.step()
    assert_close(ours, plain)


def test_the_pool_grows_and_then_drops_its_oldest():
    pool = assemble(small_spec("idm")).method().networks
    oldest, sizes = pool.trainers[0], []
    for step in range(4):
        pool.advance(step, synthetic=None)
        sizes.append(len(pool.trainers))
    assert sizes == [2, 3, 3, 3]
    assert oldest.seen > 0
    assert oldest not in pool.trainers
    assert pool.trainers[-1].accuracy == 0
