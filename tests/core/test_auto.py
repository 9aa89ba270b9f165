import numpy as np
import pytest
import torch
import torch.nn.functional as F

from decoct_core.data.real import UNLABELLED
from tests.engine import assemble, blobs, run, small_spec


def matched(surest, sizes=(40, 40, 40), unlabelled=slice(0)):
    assembly = assemble(small_spec("auto", settings={"surest": surest}), blobs(sizes))
    labels = assembly.real.given.copy()
    labels[unlabelled] = UNLABELLED
    assembly.real.relabel(labels)
    return assembly.method(), assembly.real


@pytest.mark.usefixtures("float64")
def test_the_images_with_the_teachers_lowest_loss_are_matched():
    method, real = matched(0.25)
    with torch.no_grad():
        inputs, labels = real.take(np.arange(len(real)))
        losses = sum(
            F.cross_entropy(each(inputs), labels, reduction="none") for each in method.networks.networks
        )
    for kept, rows in zip(method.real.members, real.members, strict=True):
        assert set(kept) == set(rows[losses[rows].argsort()[:10]])
    assert len(real) == 120


def test_a_small_class_keeps_an_image_for_each_tile_or_all_that_it_has():
    method, _ = matched(0.25, sizes=(60, 20, 3))
    assert [len(each) for each in method.real.members] == [15, 8, 3]


def test_the_share_counts_the_images_that_sorting_dropped_and_brings_none_back():
    method, real = matched(0.3, unlabelled=slice(60))
    assert [len(each) for each in method.real.members] == [round(0.6 * len(each)) for each in real.members]
    assert method.real.labelled.min() >= 60


@pytest.mark.parametrize("shade", [0, 255])
@pytest.mark.parametrize(("ipc", "blank_rows", "held"), [(40, 4, True), (8, 4, False), (40, 1, False)])
def test_a_blank_background_stays_blank_where_a_class_has_many_images(shade, ipc, blank_rows, held):
    dataset = blobs((40, 40, 40))
    dataset.train.images[:, :, :blank_rows] = shade
    images = run(small_spec("auto", "rdc", ipc=ipc, settings={"tiles": 1}), dataset).images
    assert bool((images[:, :, 0] == shade / 255).all()) == held
