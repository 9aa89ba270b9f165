"""How a network is trained. A condensed set travels with the recipe that it was made for."""

from typing import Literal

from pydantic import BaseModel

from decoct.datasets import Allowed

Augmentation = Literal["none", "shift", "crop", "resized-crop", "dsa", "dc", "idc", "idc-cutout"]
# `halves` and `thirds` divide the rate by 10 after each, and `late` by 5 at 2/3 and 5/6 of the steps.
# `learned` reads each step's rate from the set.
Schedule = Literal["constant", "halves", "thirds", "late", "cosine", "learned"]


class Recipe(BaseModel, frozen=True):
    """The defaults are the `standard` protocol."""

    length: int = 1000
    unit: Literal["epochs", "steps"] = "epochs"
    batch: int = 256
    shuffle: bool = True
    optimizer: Literal["sgd", "adamw"] = "sgd"
    rate: float = 0.01
    momentum: float = 0.9
    weight_decay: float = 5e-4
    schedule: Schedule = "halves"
    warmup: float = 0.1  # of the steps, under `cosine`
    floor: float = 0  # the share of the rate at which `cosine` ends
    augmentation: Augmentation = "dsa"
    flip: bool = True
    colour: bool = True
    mix: Literal["none", "cutmix", "mixup"] = "none"
    mix_chance: float = 1  # per batch
    mix_beta: float = 1  # an image's own share is drawn from Beta(mix_beta, mix_beta)
    whiten: bool = False
    labels: Literal["hard", "soft", "teacher"] = "hard"
    loss: Literal["cross-entropy", "squared", "divergence"] = "cross-entropy"
    temperature: float = 1  # of `divergence`
    teacher_statistics: Literal["running", "batch"] = "running"

    @property
    def allowed(self) -> Allowed:
        return Allowed(flip=self.flip, colour=self.colour)

    def steps(self, images: int) -> int:
        return self.length * (-(-images // self.batch) if self.unit == "epochs" else 1)

    def images_seen(self, images: int) -> int:
        return self.length * (images if self.unit == "epochs" else self.batch)


PLAIN_SGD = Recipe(momentum=0, weight_decay=0, schedule="constant")


def varied(recipe: Recipe, **changes: object) -> Recipe:
    return Recipe.model_validate(recipe.model_dump() | changes)
