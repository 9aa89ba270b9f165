import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.transforms import InterpolationMode
from torchvision.transforms.functional import rotate

from decoct_core.augment import Augmenter
from decoct_core.randomness import Stream

pytestmark = pytest.mark.usefixtures("float64")

ROWS, COLUMNS = 28, 40


def image():
    return torch.rand(3, ROWS, COLUMNS, generator=torch.Generator().manual_seed(0)) + 1


def by_the_definition(original, colour, warp, hole):
    """The name of the one operation that these parameters are, and its result."""
    if hole.any():
        (top, bottom), (left, right) = hole
        assert (bottom - top, right - left) == (ROWS // 2, COLUMNS // 2)
        result = original.clone()
        result[:, max(top, 0) : bottom, max(left, 0) : right] = 0
        return "cutout", result
    if colour[0]:
        result = original + colour[0]
        result = (result - result.mean(0)) * colour[1] + result.mean(0)
        return "colour", (result - result.mean()) * colour[2] + result.mean()
    if warp[:, 2].any():
        right, down = np.round(warp[:, 2] * [COLUMNS, ROWS] / 2).astype(int)
        assert abs(right) <= 5
        assert abs(down) <= 4
        return "crop", F.pad(original, (-right, right, -down, down))
    if warp[0, 0] == -1:
        return "flip", original.flip(2)
    if warp[0, 1]:
        degrees = float(np.degrees(np.arcsin(warp[1, 0] * ROWS / COLUMNS)))
        assert abs(degrees) <= 15
        return "rotate", rotate(original, degrees, InterpolationMode.BILINEAR)
    assert 1 / 1.2 <= warp.diagonal().min() <= warp.diagonal().max() <= 1.2
    rows, columns = ((2 * torch.arange(side) + 1) / side - 1 for side in (ROWS, COLUMNS))
    grid = torch.stack(torch.meshgrid(columns * warp[0, 0], rows * warp[1, 1], indexing="xy"), -1)
    return "scale", F.grid_sample(original[None], grid[None], align_corners=False)[0]


@pytest.mark.parametrize("flip", [True, False])
def test_each_group_gets_one_of_dsas_operations(flip):
    transform = Augmenter("dsa", flip).siamese(Stream(0), 80, (ROWS, COLUMNS))
    results, seen = transform(image().expand(80, 2, -1, -1, -1)), set()
    for result, *parameters in zip(results, transform.colour, transform.warp, transform.hole, strict=True):
        name, expected = by_the_definition(image(), *parameters)
        assert_close(result, expected.expand(2, -1, -1, -1), atol=1e-5, rtol=0)
        seen.add(name)
    assert seen == {"colour", "crop", "cutout", "scale", "rotate"} | ({"flip"} if flip else set())


@pytest.mark.parametrize("kind", ["dsa", "dc", "shift"])
def test_in_training_each_image_has_its_own_parameters(kind):
    for step in range(10):
        views = Augmenter(kind, flip=False)(image().expand(16, -1, -1, -1), Stream(step))
        assert len(views.unique(dim=0)) > 4


def test_no_augmentation_changes_nothing():
    assert torch.equal(Augmenter("none", flip=True)(image()[None], Stream(0))[0], image())
