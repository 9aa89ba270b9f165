"""FRePo's settings."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from decoct.datasets import Allowed
from decoct.settings.base import Situation
from decoct.settings.methods.base import (
    Batch,
    Count,
    ImageRate,
    Ridge,
    Steps,
    Synthesis,
    Whitening,
    Work,
    whitening_where_it_serves,
)
from decoct.settings.networks import NetworkSettings
from decoct.settings.recipes import Recipe, varied

# A student's steps, by the most images that they were published for.
_STUDENT_STEPS = {10: 1000, 100: 2000, 500: 5000, 1000: 10_000}
_MOST_STUDENT_STEPS = 40_000
_WARMUP_STEPS = 500
_LARGEST_BATCH = 500


class Frepo(Synthesis):
    """Ridge regression on the features of a pool of networks (Zhou, Nezhadarya and Ba, 2022)."""

    name: Literal["frepo"]
    steps: Steps = 500_000
    image_rate: ImageRate = 3e-4
    whitening: Whitening = Field(
        0.1, description="The ridge of the ZCA whitening, in mean eigenvalues. For colour."
    )
    real_images: Batch = 1024
    """Real images in a step, of all classes together."""
    regression_ridge: float = Field(1e-6, gt=0)
    """r, as a share of the kernel's mean diagonal."""
    mirror: bool = True
    """Mirrored copies join the regression: with up to 10 classes or at `ipc` 1, if the data allows."""
    pool_size: int = Field(10, ge=1, le=1000)
    """Networks in the pool."""
    network_steps: Count = 100
    """Steps that a network trains on the synthetic set before it is replaced."""

    @property
    def ridge(self) -> Ridge | None:
        return Ridge(self.whitening, relative=True) if self.whitening else None

    def derived(self, situation: Situation) -> dict[str, Any]:
        dataset = situation.dataset
        derived: dict[str, Any] = {"mirror": dataset.flip and (dataset.classes <= 10 or situation.ipc == 1)}
        if dataset.shape[0] == 1:
            derived["whitening"] = None
        if situation.quick:
            derived |= {
                "steps": 1500,
                "image_rate": 0.003,
                "real_images": 256,
                "pool_size": 4,
                "regression_ridge": 1e-3,
            }
        return derived | whitening_where_it_serves(situation)

    def network_defaults(self, situation: Situation) -> dict[str, Any]:
        narrow = {"width": 32} if situation.quick else {}
        return {"growth": 2, "norm": "pre-batch", **narrow} if situation.network == "convnet" else {}

    def native_student(self, network: NetworkSettings) -> NetworkSettings:
        return network.model_copy(update={"norm": "none"}) if network.norm == "pre-batch" else network

    def native_recipe(self, situation: Situation) -> Recipe:
        images = situation.dataset.classes * situation.ipc * self.tiles**2
        steps = next((steps for most, steps in _STUDENT_STEPS.items() if images <= most), _MOST_STUDENT_STEPS)
        return varied(
            self.network_recipe(situation.dataset.allowed),
            batch=min(images, _LARGEST_BATCH),
            length=steps,
            schedule="cosine",
            warmup=_WARMUP_STEPS / steps,
            floor=0.01,
            augmentation="dsa",
            whiten=self.whitening is not None,
        )

    def network_recipe(self, allowed: Allowed) -> Recipe:
        return Recipe(
            length=1,
            unit="steps",
            batch=_LARGEST_BATCH,
            optimizer="adamw",
            rate=3e-4,
            weight_decay=0,
            schedule="constant",
            augmentation="none",
            **allowed,
            labels="soft",
            loss="squared",
        )

    def held(self, images: int, weights: int) -> Iterator[tuple[int, str]]:
        yield weights * self.pool_size, "method.pool_size"
        yield 2 * images**2, "ipc"  # the kernel and its factors

    def work(self, classes: int, images: int, train_images: int) -> Work:
        trained = 0.7 * images * (1 + self.mirror) + min(images, _LARGEST_BATCH)
        return Work(0, self.steps * trained, self.steps * self.real_images * 0.3)  # no weight gradient
