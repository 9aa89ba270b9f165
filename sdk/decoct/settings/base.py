"""What all groups of settings share: unknown keys are refused, and unset ones follow the job."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from decoct.datasets import DatasetInfo
from decoct.errors import suggest

Effort = Literal["quick", "full"]
Precision = Literal["float32", "mixed"]

MAX_STEPS = 10_000_000
MAX_EPOCHS = 100_000
MAX_BATCH = 8192
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Situation:
    """All that a default may depend on."""

    dataset: DatasetInfo
    train_images: int
    ipc: int
    effort: Effort
    network: str  # the name of the one that condenses

    @property
    def quick(self) -> bool:
        return self.effort == "quick"

    def quick_width(self, width: int) -> int:
        """`quick` narrows its networks further on large images, so that an image costs about the same."""
        side = math.sqrt(self.dataset.shape[1] * self.dataset.shape[2])
        return max(8, width // (1 if side < 48 else 2 if side < 96 else 4)) if width > 8 else width

    def epochs_to_see(self, images: int, *, least: int, most: int) -> int:
        """Small data needs more epochs than large data to train a network as far."""
        return max(least, min(most, round(images / self.train_images)))


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                context = {"key": repr(key).strip("'\""), "mend": suggest(str(key), cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key; {mend}", context)
        return given

    def derived(self, situation: Situation) -> dict[str, Any]:
        """The defaults that differ in this situation from those on the fields."""
        return {}

    def settled(self, situation: Situation, **defaults: Any) -> Self:
        """These settings as they will run. A value given by hand always wins."""
        return self.model_validate(self.derived(situation) | defaults | self.model_dump(exclude_unset=True))


def by_name(given: object) -> object:
    """A bare name stands for the object with only that name."""
    return {"name": given} if isinstance(given, str) else given


def from_switch(given: object) -> object:
    """True stands for the object with no settings, and false for none."""
    if isinstance(given, bool):
        return {} if given else None
    if isinstance(given, str | int | float | list):
        raise ValueError("give true, false, or an object of settings")
    return given


def tagged(key: str, tags: Collection[str]) -> Callable[[object], object]:
    """Checks the key that picks one of several kinds of settings, in plainer words than pydantic's."""

    def check(given: object) -> object:
        if isinstance(given, dict) and (tag := str(given.get(key, ""))) not in tags:
            raise ValueError(f"{f'unknown {key} {tag!r}' if tag else f'needs a {key}'}; {suggest(tag, tags)}")
        return given

    return check
