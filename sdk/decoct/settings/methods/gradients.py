"""The methods that match weight gradients."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from decoct.datasets import Allowed
from decoct.settings.base import MAX_STEPS, Situation
from decoct.settings.methods.base import (
    Batch,
    Count,
    Epochs,
    ImageOptimizer,
    ImageRate,
    RealBatch,
    Start,
    Steps,
    Synthesis,
    Tiles,
    Work,
    published_tiles,
)
from decoct.settings.recipes import PLAIN_SGD, Recipe, varied


class AlongTraining(Synthesis):
    """What DC, DSA and DCC share: the network trains on the synthetic set between steps."""

    steps: Steps = 10_000
    image_rate: ImageRate = 0.1
    real_batch: RealBatch = 256
    steps_per_network: Count = 10
    """M: steps before the network is drawn anew. By default `ipc`, for 1,000 networks in all."""
    network_epochs: Epochs = 50
    """N: epochs that the network trains on the synthetic set between steps. By default 500 / `ipc`."""

    @property
    def augments(self) -> bool:
        raise NotImplementedError

    def derived(self, situation: Situation) -> dict[str, Any]:
        ipc, (channels, rows, columns) = situation.ipc, situation.dataset.shape
        # The distance's gradient per pixel grows as images shrink, and the published rate wrecks tiny ones.
        share = min(1, channels * rows * columns / (3 * 32**2) if situation.quick else rows * columns / 28**2)
        rate = (0.5 if situation.quick else 0.1) * share * (0.1 if situation.network == "mlp" else 1)
        if situation.quick:
            return {
                "steps": 500,
                "image_rate": rate,
                "start": "real",
                "real_batch": 64,
                "steps_per_network": min(ipc, 5),
                "network_epochs": max(1, round(100 / ipc)),
            }
        epochs = max(1, round(500 / ipc))
        return {"steps": 1000 * ipc, "image_rate": rate, "steps_per_network": ipc, "network_epochs": epochs}

    def native_recipe(self, situation: Situation) -> Recipe:
        allowed = situation.dataset.allowed
        return Recipe(**allowed) if self.augments else Recipe(**allowed, augmentation="none", length=300)

    def network_recipe(self, allowed: Allowed) -> Recipe:
        augmentation = "dsa" if self.augments else "none"
        return varied(PLAIN_SGD, length=self.network_epochs, augmentation=augmentation, **allowed)

    def work(self, classes: int, images: int, train_images: int) -> Work:
        epochs = self.network_epochs * (1 - 1 / self.steps_per_network)
        synthetic = self.steps * images
        return Work(0, synthetic * epochs, self.steps * classes * self.real_batch, synthetic)


class Dc(AlongTraining):
    """Gradient matching along a training run (Zhao et al., 2021). `dsa` adds a siamese augmentation."""

    name: Literal["dc", "dsa"]
    start: Start = "noise"

    @property
    def augments(self) -> bool:
        return self.name == "dsa"

    def derived(self, situation: Situation) -> dict[str, Any]:
        return super().derived(situation) | ({"start": "real"} if self.augments else {})

    def native_recipe(self, situation: Situation) -> Recipe:
        if situation.dataset.name == "mnist" and not self.augments:
            return Recipe(**situation.dataset.allowed, augmentation="dc")
        return super().native_recipe(situation)


class Dcc(AlongTraining):
    """Matching of the gradient of all classes together (Lee et al., 2022)."""

    name: Literal["dcc"]
    siamese: bool = False
    """Add DSA's augmentation, which the paper calls DSAC."""
    warmup_networks: int = Field(250, ge=0, le=MAX_STEPS)
    """Under this many networks, the first `warmup_steps` steps match class by class, as DC does."""
    warmup_steps: Count = 10
    """See `warmup_networks`."""

    @property
    def augments(self) -> bool:
        return self.siamese

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived = super().derived(situation)
        if situation.ipc == 1:
            derived |= {"steps_per_network": 10, "network_epochs": 5} | (
                {} if situation.quick else {"steps": 10_000}
            )
        run = derived | self.model_dump(exclude_unset=True)
        return derived | {"warmup_networks": run["steps"] // run["steps_per_network"] // 4}


class AccDd(Synthesis):
    """Gradient matching under perturbed, briefly trained networks (Zhang et al., 2023)."""

    sorts_alongside: ClassVar[bool] = True

    name: Literal["acc-dd"]
    steps: Steps = 50_000
    image_rate: ImageRate = 0.01
    tiles: Tiles = 2
    image_optimizer: ImageOptimizer = "sgd"
    real_batch: RealBatch = 64
    synthetic_batch: Batch = 128
    """The most synthetic images per class in a step."""
    pretrained_networks: int = Field(5, ge=1, le=100)
    """Networks that are briefly trained first."""
    pretraining_epochs: Epochs = 2
    """How long each of them trains."""
    steps_per_network: Count = 100
    """Steps before one of them is drawn and perturbed anew."""
    network_steps: int = Field(32, ge=1, le=10_000)
    """Steps that the network trains on real images after each step of the synthetic ones."""
    network_batch: Batch = 64
    """Real images in each of those steps."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {"tiles": published_tiles(situation), "image_rate": 0.001 * situation.ipc}
        if situation.quick:
            derived |= {
                "steps": 400,
                "image_optimizer": "adam",
                "image_rate": 0.02,
                "real_batch": 48,
                "synthetic_batch": 16,
                "pretrained_networks": 2,
                "pretraining_epochs": situation.epochs_to_see(50_000, least=1, most=10),
                "steps_per_network": 20,
                "network_steps": 4,
            }
        return derived

    def native_recipe(self, situation: Situation) -> Recipe:
        return varied(
            self.network_recipe(situation.dataset.allowed),
            length=1000,
            unit="epochs",
            batch=64,
            schedule="late",
        )

    def network_recipe(self, allowed: Allowed) -> Recipe:
        return Recipe(
            length=self.network_steps,
            unit="steps",
            batch=self.network_batch,
            schedule="constant",
            augmentation="idc",
            **allowed,
            mix="cutmix",
            mix_chance=0.5,
        )

    def cycle(self, rounds: int) -> int:
        """With RDC, the steps before its network starts again."""
        return rounds * self.steps_per_network

    def pretraining_recipe(self, allowed: Allowed) -> Recipe:
        return varied(self.network_recipe(allowed), length=self.pretraining_epochs, unit="epochs")

    def preparation(self, train_images: int) -> Work:
        return Work(real_loss=self.pretrained_networks * self.pretraining_epochs * train_images)

    def work(self, classes: int, images: int, train_images: int) -> Work:
        synthetic = min(images, classes * self.synthetic_batch)
        real = classes * self.real_batch + self.network_steps * self.network_batch
        return Work(real_loss=self.steps * real, twice=self.steps * synthetic)
