"""The coreset baselines against naive loops."""

import pytest
import torch
from torch.testing import assert_close

from decoct_core.methods.selection import PICKERS, herding, k_center, k_means
from tests.engine import assemble, small_spec
from tests.plain import STREAM, embed

POINTS = torch.from_numpy(STREAM.generator().normal(1, 1, (20, 5)))


def naive_herding(points, count):
    chosen = []
    for _ in range(count):
        unused = [row for row in range(len(points)) if row not in chosen]
        chosen.append(min(unused, key=lambda row: points[[*chosen, row]].mean(0).dist(points.mean(0))))
    return chosen


def naive_k_center(points, count):
    rows = range(len(points))
    chosen = [min(rows, key=lambda row: points[row].dist(points.mean(0)))]
    while len(chosen) < count:
        chosen.append(max(rows, key=lambda row: min(points[row].dist(points[other]) for other in chosen)))
    return chosen


def test_herding_keeps_the_mean_of_the_chosen_closest_to_the_mean_of_all():
    assert herding(POINTS, 20, STREAM) == naive_herding(POINTS, 20)


def test_k_center_adds_the_point_farthest_from_the_chosen():
    assert k_center(POINTS, 20, STREAM) == naive_k_center(POINTS, 20)


def test_k_means_takes_the_point_nearest_each_centre():
    clusters = POINTS.view(4, 5, 5) + 100 * torch.eye(4, 5)[:, None]
    nearest = [5 * at + int((each - each.mean(0)).norm(dim=1).argmin()) for at, each in enumerate(clusters)]
    assert sorted(k_means(clusters.flatten(0, 1), 4, STREAM)) == nearest


@pytest.mark.parametrize("name", PICKERS)
def test_no_point_is_chosen_twice_even_among_duplicates(name):
    assert sorted(PICKERS[name](POINTS[:2].repeat(3, 1), 6, STREAM)) == list(range(6))


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(("name", "naive"), [("herding", naive_herding), ("k-center", naive_k_center)])
def test_each_class_is_chosen_by_its_own_embeddings(name, naive):
    method = assemble(small_spec(name, ipc=3)).method()
    for label in range(3):
        method.step(label)
        pixels = method.real.images[method.real.given == label] / 255
        chosen = naive(embed(method.network, method.real.preprocess(pixels)).detach(), 3)
        assert_close(method.result().pixels[3 * label : 3 * label + 3], pixels[chosen])
