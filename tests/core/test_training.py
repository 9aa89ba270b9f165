from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct.datasets import BUILT_IN
from decoct.settings.networks import NetworkSettings
from decoct.settings.recipes import Recipe
from decoct_core.networks.blueprint import Blueprint
from decoct_core.randomness import Stream
from decoct_core.training import Trainer
from tests.engine import assemble, small_spec


def build(name, width, dataset):
    return Blueprint(NetworkSettings(name=name, width=width), BUILT_IN[dataset], torch.device("cpu")).build(
        Stream(0)
    )


@pytest.mark.parametrize(("dataset", "published"), [("cifar10", 320_010), ("mnist", 317_706)])
def test_convnet_is_the_published_one_without_its_dead_biases(dataset, published):
    network = build("convnet", 128, dataset)
    assert sum(each.numel() for each in network.parameters()) == published - 3 * 128
    assert network.embed(torch.zeros(1, *BUILT_IN[dataset].shape)).shape == (1, 2048)


def test_resnet_is_the_published_one():
    network = build("resnet18", 64, "cifar10")
    assert sum(each.numel() for each in network.parameters()) == 11_173_962
    assert network.features(torch.zeros(1, 3, 32, 32)).shape == (1, 16_384)


@pytest.mark.parametrize("name", ["convnet", "resnet18"])
def test_a_network_still_sees_its_input_on_tiny_images(name):
    logits = build(name, 8, "digits")(torch.rand(2, 1, 8, 8))
    assert (logits[0] - logits[1]).abs().max() > 1e-3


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
        pool.advance(step)
        sizes.append(len(pool.trainers))
    assert sizes == [2, 3, 3, 3]
    assert oldest.seen > 0
    assert oldest not in pool.trainers
    assert pool.trainers[-1].accuracy == 0
