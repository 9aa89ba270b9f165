"""Each method's settings, its own recipe for students, and what its steps cost."""

from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BeforeValidator, Field

from decoct.settings.base import MAX_BATCH, MAX_EPOCHS, MAX_STEPS, Settings, Situation, by_name, tagged
from decoct.settings.recipes import Recipe

Steps = Annotated[int, Field(ge=1, le=MAX_STEPS, description="Updates of the synthetic images.")]
ImageRate = Annotated[float, Field(gt=0, description="The synthetic images' learning rate.")]
RealBatch = Annotated[int, Field(ge=1, le=MAX_BATCH, description="Real images per class in a step.")]
Start = Annotated[Literal["real", "noise"], Field(description="What the synthetic images start from.")]
Tiles = Annotated[int, Field(ge=1, le=4, description="Each stored image holds this many tiles a side.")]

_SMALLEST_TILED_SIDE = 24


class Work(NamedTuple):
    """Images that pass through the condensing network, by what is done with them."""

    embedded: float = 0  # forward only
    trained: float = 0  # forward and backward
    real_loss: float = 0  # forward and backward under the loss that GUARD changes


class MethodSettings(Settings):
    tiles: Tiles = 1

    def native_recipe(self, situation: Situation) -> Recipe:
        return Recipe(flip=situation.dataset.flip)

    def work(self, classes: int, images: int) -> Work:
        """The whole of the condensing, given the number of synthetic images."""
        return Work()


class RandomSelection(MethodSettings):
    """Real images, drawn uniformly from each class."""

    name: Literal["random"]


class Synthesis(MethodSettings):
    steps: Steps
    image_rate: ImageRate
    start: Start = "real"


class Dc(Synthesis):
    """Gradient matching along a training run (Zhao et al., 2021). `dsa` adds a siamese augmentation."""

    name: Literal["dc", "dsa"]
    steps: Steps = 10_000
    image_rate: ImageRate = 0.1
    start: Start = "noise"
    real_batch: RealBatch = 256
    steps_per_network: int = Field(10, ge=1, le=MAX_STEPS)
    """M: steps before the network is drawn anew. By default `ipc`, for 1,000 networks in all."""
    network_epochs: int = Field(50, ge=1, le=MAX_EPOCHS)
    """N: epochs that the network trains on the synthetic set between steps. By default 500 / `ipc`."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        ipc = situation.ipc
        # The distance's gradient per pixel grows as images shrink, and the published rate wrecks tiny ones.
        channels, pixels = situation.dataset.shape[0], situation.dataset.shape[1] * situation.dataset.shape[2]
        derived = {
            "steps": 1000 * ipc,
            "image_rate": self.image_rate * min(1, pixels / 28**2),
            "start": "real" if self.name == "dsa" else "noise",
            "steps_per_network": ipc,
            "network_epochs": max(1, round(500 / ipc)),
        }
        quick = {
            "steps": 500,
            "image_rate": 0.5 * min(1, channels * pixels / (3 * 32**2)),
            "start": "real",
            "real_batch": 64,
            "steps_per_network": min(ipc, 5),
            "network_epochs": max(1, round(100 / ipc)),
        }
        return derived | quick if situation.quick else derived

    def native_recipe(self, situation: Situation) -> Recipe:
        flip = situation.dataset.flip
        if self.name == "dsa":
            return Recipe(flip=flip)
        if situation.dataset.name == "mnist":
            return Recipe(flip=flip, augmentation="dc")
        return Recipe(flip=flip, augmentation="none", length=300)

    def network_recipe(self, flip: bool) -> Recipe:
        return Recipe(
            length=self.network_epochs,
            momentum=0,
            weight_decay=0,
            schedule="constant",
            augmentation="dsa" if self.name == "dsa" else "none",
            flip=flip,
        )

    def work(self, classes: int, images: int) -> Work:
        epochs = self.network_epochs * (1 - 1 / self.steps_per_network)
        second_order = 3.5
        return Work(0, self.steps * images * (second_order + epochs), self.steps * classes * self.real_batch)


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

    def work(self, classes: int, images: int) -> Work:
        return Work(self.steps * classes * self.real_batch, self.steps * images * 0.7)


class Idm(Synthesis):
    """Matching of class means under a pool of partly trained networks (Zhao, Li, Qin and Yu, 2023)."""

    name: Literal["idm"]
    steps: Steps = 20_000
    image_rate: ImageRate = 0.2
    tiles: Tiles = 2
    real_batch: RealBatch = 256
    label_weight: float = Field(0.5, ge=0)
    """γ, on the synthetic images' cross-entropy. 0.1 from `ipc` 50."""
    whitening: float | None = Field(0.1, gt=0)
    """The ridge of the ZCA whitening, in squared pixel units; null only normalises."""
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
        derived: dict[str, Any] = {"tiles": _tiles(situation)}
        if situation.ipc >= 50:
            derived["label_weight"] = 0.1
        if situation.dataset.name == "cifar100":
            derived["whitening"] = 0.007  # the published 0.1, on standardised images
        if situation.quick:
            derived |= {
                "steps": 800,
                "whitening": None,  # a whitened set does badly under `short`, which does not whiten
                "real_batch": 64,
                "networks_per_step": 1,
                "pool_start": 2,
                "pool_size": 4,
                "pool_interval": 100,
                "network_steps": 6,
                "network_batch": 64,
            }
        return derived

    def native_recipe(self, situation: Situation) -> Recipe:
        return Recipe(flip=situation.dataset.flip, whiten=self.whitening is not None)

    def network_recipe(self, flip: bool) -> Recipe:
        return Recipe(
            length=self.network_steps,
            unit="steps",
            batch=self.network_batch,
            schedule="constant",
            augmentation="none",
            flip=flip,
        )

    def work(self, classes: int, images: int) -> Work:
        turns = self.steps * self.networks_per_step
        training = self.network_steps * self.network_batch
        return Work(turns * classes * self.real_batch, turns * images * 0.7, turns * training)


class Auto(Synthesis):
    """Snapshot matching: cached class means along the training of a few teachers."""

    name: Literal["auto"]
    steps: Steps = 10_000
    image_rate: ImageRate = 0.01
    tiles: Tiles = 2
    label_weight: float = Field(0.3, ge=0)
    """The weight of the synthetic images' cross-entropy."""
    teachers: int = Field(5, ge=1, le=100)
    """Networks that are trained on the real data."""
    teacher_epochs: int = Field(40, ge=1, le=MAX_EPOCHS)
    """How long each trains."""
    snapshots: int = Field(16, ge=1, le=200)
    """Snapshots per teacher. They lie closer together early on."""
    mean_images: int = Field(2000, ge=1, le=100_000)
    """Real images per class behind each snapshot's class means."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {"tiles": _tiles(situation)}
        if situation.quick:
            derived |= {
                "steps": 600,
                "teachers": 1,
                "teacher_epochs": situation.epochs_to_see(250_000, least=3, most=20),
                "mean_images": min(400, max(1, situation.train_images // situation.dataset.classes)),
            }
        return derived

    def teacher_recipe(self, flip: bool) -> Recipe:
        return Recipe(
            length=self.teacher_epochs,
            batch=64,
            rate=0.03,
            schedule="cosine",
            augmentation="shift",
            flip=flip,
        )

    def work(self, classes: int, images: int) -> Work:
        return Work(self.teachers * self.snapshots * classes * self.mean_images, self.steps * images * 1.4)


def _tiles(situation: Situation) -> int:
    return 2 if min(situation.dataset.shape[1:]) >= _SMALLEST_TILED_SIDE else 1


AnyMethod = Auto | RandomSelection | Dc | Dm | Idm
METHODS: dict[str, type[MethodSettings]] = {
    name: model for model in get_args(AnyMethod) for name in get_args(model.model_fields["name"].annotation)
}


Method = Annotated[AnyMethod, Field(discriminator="name")]
NamedMethod = Annotated[
    Method,
    BeforeValidator(tagged("name", METHODS)),
    BeforeValidator(by_name, json_schema_input_type=str | Method),
]
