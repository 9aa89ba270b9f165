"""The methods that differentiate through steps of training."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from decoct.datasets import Allowed
from decoct.settings.base import Situation
from decoct.settings.methods.base import (
    Batch,
    Count,
    Epochs,
    ImageOptimizer,
    ImageRate,
    Ridge,
    Start,
    Steps,
    Synthesis,
    Whitening,
    Work,
    whitening_where_it_serves,
)
from decoct.settings.networks import NetworkSettings
from decoct.settings.recipes import PLAIN_SGD, Recipe, varied

StepSize = Annotated[
    float, Field(gt=0, le=10, description="η, the student's learning rate, before it is learnt.")
]

_UNROLLED = 1.3  # a step is taken, and later recomputed and differentiated
_CIFAR_EPOCH_STEPS = 196


class Dd(Synthesis):
    """Images and step sizes that train a fresh network in a few steps (Wang et al., 2018)."""

    name: Literal["dd"]
    steps: Steps = 19_600
    image_rate: ImageRate = 0.01
    start: Start = "noise"
    real_images: Batch = 1024
    """Real images in a step, of all classes together."""
    passes: int = Field(3, ge=1, le=100)
    """Times that the student goes through the set, one image of each class at a step."""
    step_size: StepSize = 0.001
    step_size_rate: float = Field(0.01, ge=0)
    """The learning rate of the step sizes, under their softplus."""
    halvings: int = Field(9, ge=0, le=100)
    """Times that both rates are halved, at even intervals."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {"steps": 400 * -(-situation.train_images // self.real_images)}
        if situation.dataset.presets == "mnist":
            derived["step_size"] = 0.02
        if situation.quick:
            derived |= {
                "steps": 300,
                "image_rate": 0.3,
                "step_size_rate": 0.05,
                "real_images": 256,
                "halvings": 2,
                "step_size": 0.01,
            }
        return derived

    def network_defaults(self, situation: Situation) -> dict[str, Any]:
        return {"init": "xavier"}

    def conflicts(self, network: NetworkSettings) -> Iterator[tuple[str, str]]:
        if network.has_batch_norm:
            yield "network", "dd cannot differentiate through running statistics; choose another norm"

    def native_recipe(self, situation: Situation) -> Recipe:
        batch, allowed = situation.dataset.classes, situation.dataset.allowed
        return varied(
            PLAIN_SGD,
            length=self.passes,
            batch=batch,
            shuffle=False,
            schedule="learned",
            augmentation="none",
            **allowed,
        )

    def native_student(self, network: NetworkSettings) -> NetworkSettings:
        return network

    def work(self, classes: int, images: int, train_images: int) -> Work:
        return Work(
            real_loss=self.steps * self.real_images, twice=self.steps * self.passes * images * _UNROLLED
        )


class Trajectories(Synthesis):
    """What MTT and DATM share. No default of the experts depends on `ipc`, so jobs share them."""

    steps: Steps = 5000
    image_rate: ImageRate = 1000.0
    image_optimizer: ImageOptimizer = "sgd"
    whitening: Whitening = 0.1
    student_steps: int = Field(30, ge=1, le=10_000)
    """n: steps on the synthetic set that are differentiated through."""
    synthetic_batch: Batch = 1000
    """The most synthetic images in one of them."""
    matched_epochs: Epochs = 2
    """h: the expert's epochs that those steps should cover."""
    start_bound: Epochs = 20
    """The student starts from an expert's epoch below this."""
    step_size: StepSize = 0.01
    step_size_rate: float = Field(1e-5, ge=0)
    """The learning rate of η. One update at most halves or doubles it."""
    experts: int = Field(100, ge=1, le=1000)
    """Networks that are trained on the real data."""
    kept_epochs: int = Field(43, ge=1, le=1000)
    """An expert's weights are kept after each epoch up to this one."""
    expert_batch: Batch = 256
    """Real images in a step of an expert."""
    expert_rate: float = Field(0.01, gt=0)
    """An expert's learning rate."""
    epoch_steps: Count | None = None
    """Steps that count as an epoch. Null is a pass over the data; under 25,000 images, 196 as on CIFAR."""

    @property
    def ridge(self) -> Ridge | None:
        return Ridge(self.whitening) if self.whitening else None

    @property
    def trained_epochs(self) -> int:
        return self.kept_epochs

    def published(self, ipc: int) -> dict[str, Any]:
        raise NotImplementedError

    def quick(self) -> dict[str, Any]:
        return {
            "steps": 200,
            "image_optimizer": "adam",
            "image_rate": 0.02,
            "student_steps": 20,
            "synthetic_batch": 50,
            "matched_epochs": 4,
            "start_bound": 16,
            "step_size": 0.04,
            "step_size_rate": 1e-4,
            "experts": 4,
            "kept_epochs": 20,
            "expert_batch": 64,
            "expert_rate": 0.04,  # a set gets no better than its experts, and these have few steps
            "epoch_steps": 50,
        }

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived = self.quick() if situation.quick else self.published(situation.ipc)
        if not situation.quick and (situation.network != "convnet" or min(situation.dataset.shape[1:]) < 28):
            derived |= {
                "image_optimizer": "adam",
                "image_rate": 0.01,
            }  # the published rates suit nothing else
        if situation.train_images < 25_000:
            derived.setdefault("epoch_steps", _CIFAR_EPOCH_STEPS)
        run = self.model_dump() | derived | self.model_dump(exclude_unset=True)
        derived["kept_epochs"] = max(run["kept_epochs"], run["start_bound"] + run["matched_epochs"])
        return derived | whitening_where_it_serves(situation)

    def conflicts(self, network: NetworkSettings) -> Iterator[tuple[str, str]]:
        if (needed := self.start_bound - 1 + self.matched_epochs) > self.kept_epochs:
            yield "method.kept_epochs", f"start_bound and matched_epochs need at least {needed}"

    def native_student(self, network: NetworkSettings) -> NetworkSettings:
        return network

    def expert_recipe(self, allowed: Allowed) -> Recipe:
        length, unit = (
            self.trained_epochs * (self.epoch_steps or 1),
            "steps" if self.epoch_steps else "epochs",
        )
        return varied(
            PLAIN_SGD, length=length, unit=unit, batch=self.expert_batch, rate=self.expert_rate, **allowed
        )

    def preparation(self, train_images: int) -> Work:
        return Work(real_loss=self.experts * self.expert_recipe(Recipe().allowed).images_seen(train_images))

    def work(self, classes: int, images: int, train_images: int) -> Work:
        return Work(twice=self.steps * self.student_steps * min(images, self.synthetic_batch) * _UNROLLED)


class Mtt(Trajectories):
    """Matching of the training trajectories of experts (Cazenavette et al., 2022)."""

    name: Literal["mtt"]

    def published(self, ipc: int) -> dict[str, Any]:
        return {} if 5 <= ipc < 30 else {"student_steps": 20, "matched_epochs": 3, "start_bound": 25}


class Datm(Trajectories):
    """Trajectory matching with learned soft labels and a window that grows (Guo et al., 2024)."""

    name: Literal["datm"]
    first_bound: Epochs = 10
    """`start_bound` at first. It grows linearly."""
    growth_steps: Count = 1000
    """Steps until it is `start_bound`."""
    label_rate: float = Field(2, ge=0)
    """The learning rate of the labels' logits."""
    skip_above: float | None = Field(1, gt=0)
    """A step whose loss is above this changes nothing."""
    expert_epochs: Epochs = 100
    """How long an expert trains, if longer than `kept_epochs`. The finished ones give the first labels."""

    @property
    def trained_epochs(self) -> int:
        return max(self.expert_epochs, self.kept_epochs)

    def published(self, ipc: int) -> dict[str, Any]:
        shared = {"steps": 10_000, "student_steps": 80, "image_rate": 100.0}
        if ipc < 5:
            return shared | {
                "first_bound": 4,
                "start_bound": 4,
                "step_size_rate": 1e-7,
                "label_rate": 5,
                "skip_above": 1.1,
            }
        if ipc < 30:
            return shared
        return shared | {"first_bound": 20, "start_bound": 40, "growth_steps": 2000, "image_rate": 1000.0}

    def quick(self) -> dict[str, Any]:
        return super().quick() | {
            "first_bound": 8,
            "label_rate": 0.2,
            "growth_steps": 50,
            "experts": 2,
            "expert_epochs": 24,
            "skip_above": None,
        }

    def native_recipe(self, situation: Situation) -> Recipe:
        return varied(super().native_recipe(situation), batch=128, labels="soft")

    def preparation(self, train_images: int) -> Work:
        return Work(real_loss=2 * super().preparation(train_images).real_loss)  # two gradients a step
