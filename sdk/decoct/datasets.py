"""What planning knows about a data set without opening it."""

import math
from typing import Literal, TypedDict

from pydantic import BaseModel


class Allowed(TypedDict):
    """The augmentations that may change an image's class in some data."""

    flip: bool
    colour: bool


class DatasetInfo(BaseModel, frozen=True):
    name: str
    shape: tuple[int, int, int]  # channels, height, width
    classes: int
    train: int
    test: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    flip: bool  # whether a mirrored image keeps its class
    presets: Literal["mnist", "cifar10"]  # whose published attack radii apply
    colour: bool = True  # whether an image in other colours keeps its class
    # Only for a user's own data.
    id: str | None = None  # on a service
    digest: str | None = None
    images_digest: str | None = None
    test_held_out: bool = False  # it came without a test split
    corrected_test_labels: int = 0
    leaks: int = 0  # images that are in both splits

    @property
    def identity(self) -> str:
        """The same for the same images, under any name and any correction of their labels."""
        return self.images_digest or self.name

    @property
    def allowed(self) -> Allowed:
        return Allowed(flip=self.flip, colour=self.colour)

    @property
    def radius_scale(self) -> float:
        """ℓ₂ lengths grow with the square root of the pixel count."""
        return math.sqrt(self.shape[1] * self.shape[2]) / (28 if self.presets == "mnist" else 32)


def _grey(name: str, side: int, sizes: tuple[int, int], mean: float, std: float, flip: bool) -> DatasetInfo:
    return DatasetInfo(
        name=name, shape=(1, side, side), classes=10, train=sizes[0], test=sizes[1],
        mean=(mean,), std=(std,), flip=flip, presets="mnist",
    )  # fmt: skip


# Means and deviations are those that the published learning rates were tuned with.
BUILT_IN = {
    info.name: info
    for info in (
        _grey("digits", 8, (1297, 500), mean=0.305, std=0.376, flip=False),
        _grey("mnist", 28, (60_000, 10_000), mean=0.1307, std=0.3081, flip=False),
        _grey("fashion-mnist", 28, (60_000, 10_000), mean=0.2861, std=0.3530, flip=True),
        DatasetInfo(
            name="svhn", shape=(3, 32, 32), classes=10, train=73_257, test=26_032,
            mean=(0.4377, 0.4438, 0.4728), std=(0.1980, 0.2010, 0.1970), flip=False, presets="cifar10",
        ),
        DatasetInfo(
            name="cifar10", shape=(3, 32, 32), classes=10, train=50_000, test=10_000,
            mean=(0.4914, 0.4822, 0.4465), std=(0.2023, 0.1994, 0.2010), flip=True, presets="cifar10",
        ),
        DatasetInfo(
            name="cifar100", shape=(3, 32, 32), classes=100, train=50_000, test=10_000,
            mean=(0.5071, 0.4866, 0.4409), std=(0.2673, 0.2564, 0.2762), flip=True, presets="cifar10",
        ),
        DatasetInfo(
            name="imagenette", shape=(3, 224, 224), classes=10, train=9469, test=3925,
            mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225), flip=True, presets="cifar10",
        ),
        DatasetInfo(
            name="tiny-imagenet", shape=(3, 64, 64), classes=200, train=100_000, test=10_000,
            mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225), flip=True, presets="cifar10",
        ),
    )
}  # fmt: skip

# Data set → variant → its key in the published CIFAR-N file.
HUMAN_LABELS = {
    "cifar10": {
        "worse": "worse_label",
        "aggregate": "aggre_label",
        "random1": "random_label1",
        "random2": "random_label2",
        "random3": "random_label3",
    },
    "cifar100": {"noisy": "noisy_label"},
}


def validation_size(train: int) -> int:
    """How many training images `split: "validation"` holds out."""
    return min(5000, train // 5)
