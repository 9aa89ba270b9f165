"""How a network is trained. A condensed set travels with the recipe that it was made for."""

from typing import Literal

from pydantic import BaseModel

Augmentation = Literal["none", "shift", "dsa", "dc"]
Schedule = Literal["constant", "halves", "thirds", "cosine"]


class Recipe(BaseModel, frozen=True):
    """Cross-entropy and SGD. The defaults are the `standard` protocol."""

    length: int = 1000
    unit: Literal["epochs", "steps"] = "epochs"
    batch: int = 256
    rate: float = 0.01
    momentum: float = 0.9
    weight_decay: float = 5e-4
    schedule: Schedule = "halves"  # the rate falls tenfold after each half, or each third
    augmentation: Augmentation = "dsa"
    flip: bool = True
    whiten: bool = False

    def steps(self, images: int) -> int:
        return self.length * (-(-images // self.batch) if self.unit == "epochs" else 1)

    def images_seen(self, images: int) -> int:
        return self.length * (images if self.unit == "epochs" else self.batch)
