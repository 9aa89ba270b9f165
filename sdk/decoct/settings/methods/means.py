"""The methods that match class means."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from decoct.datasets import Allowed
from decoct.settings.base import MAX_BATCH, MAX_STEPS, Situation
from decoct.settings.methods.base import (
    Epochs,
    ImageRate,
    RealBatch,
    Ridge,
    Steps,
    Synthesis,
    Tiles,
    Whitening,
    Work,
    published_tiles,
    teacher_recipe,
    whitening_where_it_serves,
)
from decoct.settings.recipes import Recipe, varied


class Dm(Synthesis):
    """Matching of class means under random networks (Zhao and Bilen, 2023)."""

    name: Literal["dm"]
    steps: Steps = 20_000
    image_rate: ImageRate = 1.0
    real_batch: RealBatch = 256

    def derived(self, situation: Situation) -> dict[str, Any]:
        if situation.quick:
            return {"steps": 2500, "real_batch": 64, "image_rate": 10.0}
        return {"image_rate": 10.0} if situation.ipc >= 100 else {}

    def work(self, classes: int, images: int, train_images: int) -> Work:
        return Work(self.steps * classes * self.real_batch, self.steps * images)


class Idm(Synthesis):
    """Matching of class means under a pool of partly trained networks (Zhao, Li, Qin and Yu, 2023)."""

    sorts_alongside: ClassVar[bool] = True

    name: Literal["idm"]
    steps: Steps = 20_000
    image_rate: ImageRate = 0.2
    tiles: Tiles = 2
    real_batch: RealBatch = 256
    label_weight: float = Field(0.5, ge=0)
    """γ, on the synthetic images' cross-entropy. 0.1 from `ipc` 50."""
    whitening: Whitening = 0.1
    networks_per_step: int = Field(2, ge=1, le=100)
    """Networks that the images are matched under in a step, and as many that then train."""
    pool_start: int = Field(4, ge=1, le=1000)
    """Networks in the pool at first."""
    pool_size: int = Field(100, ge=1, le=1000)
    """The most networks in the pool; the oldest leaves."""
    pool_interval: int = Field(30, ge=1, le=MAX_STEPS)
    """Steps between the arrivals of fresh networks."""
    network_steps: int = Field(10, ge=1, le=10_000)
    """Steps that a network trains when its turn comes."""
    network_batch: int = Field(256, ge=1, le=MAX_BATCH)
    """Real images in each of those steps."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {"tiles": published_tiles(situation)}
        if situation.ipc >= 50:
            derived["label_weight"] = 0.1
        if situation.dataset.name == "cifar100":
            derived["whitening"] = 0.007  # the published 0.1, on standardised images
        if situation.quick:
            derived |= {
                "steps": 800,
                "label_weight": 0.02,  # the published weight swamps the distance of a narrow network's means
                "real_batch": 64,
                "networks_per_step": 1,
                "pool_start": 2,
                "pool_size": 4,
                "pool_interval": 100,
                "network_steps": 6,
                "network_batch": 64,
            }
        return derived | whitening_where_it_serves(situation)

    @property
    def ridge(self) -> Ridge | None:
        return Ridge(self.whitening) if self.whitening else None

    def network_recipe(self, allowed: Allowed) -> Recipe:
        return Recipe(
            length=self.network_steps,
            unit="steps",
            batch=self.network_batch,
            schedule="constant",
            augmentation="none",
            **allowed,
        )

    def held(self, images: int, weights: int) -> Iterator[tuple[int, str]]:
        yield (
            weights * min(self.pool_size, self.pool_start + self.steps // self.pool_interval),
            "method.pool_size",
        )

    def work(self, classes: int, images: int, train_images: int) -> Work:
        turns = self.steps * self.networks_per_step
        training = self.network_steps * self.network_batch
        return Work(turns * classes * self.real_batch, turns * images * 0.7, turns * training)


class Auto(Synthesis):
    """Blend matching: class means under teachers whose weights are blended with fresh random ones."""

    name: Literal["auto"]
    steps: Steps = 10_000
    image_rate: ImageRate = 0.01
    tiles: Tiles = 2
    label_weight: float = Field(0.1, ge=0)
    """The weight of the synthetic images' cross-entropy under a teacher."""
    teachers: int = Field(10, ge=1, le=100)
    """Networks that are trained on the real data."""
    teacher_epochs: Epochs = 20
    """How long each trains."""
    snapshots: int = Field(16, ge=1, le=200)
    """A step takes one of the latest so many blends, each with its augmentation and its real means."""
    steps_per_snapshot: int = Field(4, ge=1, le=MAX_STEPS)
    """Steps between one new snapshot and the next."""
    mean_images: int = Field(256, ge=1, le=100_000)
    """Real images per class behind a snapshot's means."""
    surest: float = Field(1, gt=0, le=1)
    """The share of each class that is matched: the images that the teachers are surest of."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {"tiles": (tiles := published_tiles(situation))}
        if situation.quick:
            per_class, classes = situation.ipc * tiles**2, situation.dataset.classes
            derived |= {
                "steps": max(100, min(600, 400_000 // (per_class * classes))),
                "image_rate": 0.02,
                "teachers": 2,
                "teacher_epochs": situation.epochs_to_see(200_000, least=3, most=20),
                "mean_images": min(max(32, 3 * per_class), max(1, situation.train_images // classes)),
            }
        return derived

    def teacher_recipe(self, allowed: Allowed) -> Recipe:
        return varied(teacher_recipe(self.teacher_epochs, allowed), augmentation="crop")

    def held(self, images: int, weights: int) -> Iterator[tuple[int, str]]:
        yield weights * self.teachers, "method.teachers"

    def preparation(self, train_images: int) -> Work:
        each = self.teachers * train_images
        return Work(embedded=each * (self.surest < 1), real_loss=each * self.teacher_epochs)

    def work(self, classes: int, images: int, train_images: int) -> Work:
        real = -(-self.steps // self.steps_per_snapshot) * classes * self.mean_images
        return Work(real, self.steps * images * 2.0)
