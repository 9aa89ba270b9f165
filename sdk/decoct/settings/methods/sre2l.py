"""SRe2L's settings."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from decoct.datasets import Allowed
from decoct.layers import is_large
from decoct.settings.base import Situation
from decoct.settings.methods.base import Batch, Epochs, ImageRate, Start, Steps, Synthesis, Work
from decoct.settings.networks import NetworkName, NetworkSettings
from decoct.settings.recipes import Recipe, varied


class Sre2l(Synthesis):
    """Images recovered from a teacher's batch statistics, and labelled by it (Yin, Xing and Shen, 2023)."""

    default_network: ClassVar[NetworkName] = "resnet18"

    name: Literal["sre2l"]
    steps: Steps = 1000
    image_rate: ImageRate = 0.25
    start: Start = "noise"
    statistics_weight: float = Field(0.01, ge=0)
    """α, on the distance from the teacher's running statistics."""
    jitter: int = Field(4, ge=0, le=1000)
    """The largest circular shift of a view, in pixels."""
    resized_crops: bool = False
    """Views are random resized crops, at every stage. The default from 128 pixels a side."""
    teacher_epochs: Epochs = 200
    """How long the teacher trains."""
    teacher_batch: Batch = 128
    """Real images in a step of the teacher."""
    teacher_rate: float = Field(0.1, gt=0)
    """The teacher's learning rate."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {"jitter": min(situation.dataset.shape[1:]) // 8}
        if is_large(situation.dataset.shape):
            derived = {
                "steps": 2000,
                "jitter": 32,
                "resized_crops": True,
                "teacher_epochs": 50,
                "teacher_batch": 32,
                "teacher_rate": 0.025,
            }
        if situation.quick:
            derived |= {"steps": 500, "teacher_epochs": situation.epochs_to_see(200_000, least=3, most=20)}
        return derived

    def network_defaults(self, situation: Situation) -> dict[str, Any]:
        return {"norm": "batch"}

    def conflicts(self, network: NetworkSettings) -> Iterator[tuple[str, str]]:
        if not network.has_batch_norm:
            yield (
                "network",
                "sre2l recovers images from batch statistics; choose a network with the norm batch",
            )

    def native_student(self, network: NetworkSettings) -> NetworkSettings:
        return network

    def teacher_recipe(self, allowed: Allowed) -> Recipe:
        return Recipe(
            length=self.teacher_epochs,
            batch=self.teacher_batch,
            rate=self.teacher_rate,
            weight_decay=1e-4 if self.resized_crops else 5e-4,
            schedule="cosine",
            warmup=0,
            augmentation="resized-crop" if self.resized_crops else "crop",
            **allowed,
        )

    def native_recipe(self, situation: Situation) -> Recipe:
        student = varied(
            self.teacher_recipe(situation.dataset.allowed),
            optimizer="adamw",
            rate=1e-3,
            weight_decay=0.01,
            labels="teacher",
            loss="divergence",
        )
        if self.resized_crops:
            return varied(
                student, length=300, batch=min(100, 10 * situation.ipc), mix="cutmix", temperature=20
            )
        return varied(
            student,
            length=400,
            batch=128,
            mix="mixup",
            mix_beta=0.8,
            temperature=30,
            teacher_statistics="batch",
        )

    def preparation(self, train_images: int) -> Work:
        return Work(real_loss=self.teacher_epochs * train_images)

    def work(self, classes: int, images: int, train_images: int) -> Work:
        return Work(trained=self.steps * images)
