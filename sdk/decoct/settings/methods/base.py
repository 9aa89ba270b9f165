"""What the methods' settings share."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from decoct.datasets import Allowed
from decoct.settings.base import MAX_BATCH, MAX_EPOCHS, MAX_STEPS, Settings, Situation
from decoct.settings.networks import NetworkName, NetworkSettings
from decoct.settings.recipes import Recipe

Count = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Epochs = Annotated[int, Field(ge=1, le=MAX_EPOCHS)]
Batch = Annotated[int, Field(ge=1, le=MAX_BATCH)]
Steps = Annotated[
    int, Field(ge=0, le=MAX_STEPS, description="Updates of the synthetic images. 0 keeps their start.")
]
ImageRate = Annotated[float, Field(gt=0, description="The synthetic images' learning rate.")]
RealBatch = Annotated[Batch, Field(description="Real images per class in a step.")]
Start = Annotated[
    Literal["real", "average", "noise"],
    Field(
        description="What the synthetic images start from. On your own data, `average` stands in for `real`."
    ),
]
Tiles = Annotated[int, Field(ge=1, le=4, description="Each stored image holds this many tiles a side.")]
Whitening = Annotated[
    float | None,
    Field(gt=0, description="The ridge of the ZCA whitening, in squared pixel units; null only normalises."),
]
ImageOptimizer = Annotated[
    Literal["sgd", "adam"],
    Field(description="`adam`, under a cosine schedule, needs fewer steps, and one rate suits any network."),
]

LARGEST_WHITENED_IMAGE = 64 * 64
_SMALLEST_TILED_SIDE = 24


class Work(NamedTuple):
    """Images that pass through the condensing network, by what is done with them."""

    embedded: float = 0  # forward only
    trained: float = 0  # forward and backward
    real_loss: float = 0  # forward and backward under the loss that GUARD changes
    twice: float = 0  # a weight gradient that is differentiated in its turn


class Ridge(NamedTuple):
    value: float
    relative: bool = False  # to the covariance's mean eigenvalue


class MethodSettings(Settings):
    default_network: ClassVar[NetworkName] = "convnet"
    sorts_alongside: ClassVar[bool] = False  # RDC's network trains while it condenses, not before

    tiles: Tiles = 1

    @property
    def ridge(self) -> Ridge | None:
        """Of the whitening, if there is any."""
        return None

    def network_defaults(self, situation: Situation) -> dict[str, Any]:
        return {}

    def native_recipe(self, situation: Situation) -> Recipe:
        return Recipe(**situation.dataset.allowed, whiten=self.ridge is not None)

    def native_student(self, network: NetworkSettings) -> NetworkSettings | None:
        """Where the recipe is tied to the network that condensed."""
        return None

    def conflicts(self, network: NetworkSettings) -> Iterator[tuple[str, str]]:
        """The fields that keep these settings from running, each with its mend."""
        return iter(())

    def held(self, images: int, weights: int) -> Iterator[tuple[int, str]]:
        """Floats that stay in memory besides the images and one network, each with what to lower."""
        return iter(())

    def preparation(self, train_images: int) -> Work:
        """Whatever is trained before the condensing."""
        return Work()

    def work(self, classes: int, images: int, train_images: int) -> Work:
        """The whole of the condensing, given the number of synthetic images."""
        return Work()


class Synthesis(MethodSettings):
    steps: Steps
    image_rate: ImageRate
    start: Start = "real"


def published_tiles(situation: Situation) -> int:
    return 2 if min(situation.dataset.shape[1:]) >= _SMALLEST_TILED_SIDE else 1


def whitening_where_it_serves(situation: Situation) -> dict[str, Any]:
    """A whitened set does badly under `short`, which does not whiten."""
    _, rows, columns = situation.dataset.shape
    return {"whitening": None} if situation.quick or rows * columns > LARGEST_WHITENED_IMAGE else {}


def teacher_recipe(epochs: int, allowed: Allowed) -> Recipe:
    """Where no paper says how."""
    return Recipe(length=epochs, batch=64, rate=0.03, schedule="cosine", augmentation="shift", **allowed)


def quick_teacher_epochs(situation: Situation) -> int:
    return situation.epochs_to_see(250_000, least=3, most=20)
