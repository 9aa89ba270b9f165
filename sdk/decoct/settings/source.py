"""What a job with the task `evaluate` scores."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from decoct.settings.base import Settings, by_name
from decoct.settings.networks import NetworkSettings
from decoct.settings.noise import Noise
from decoct.settings.recipes import Recipe

WHOLE = "whole"

Units = Literal["pixels", "bytes", "normalised"]


class SourceName(Settings):
    """The set that the task `evaluate` scores."""

    name: str = Field(min_length=1, max_length=4096)
    """A job's id, an uploaded set's id, or `whole` for all the real data. For `decoct run`, a path."""
    units: Units | None = None
    """Of another tool's images: white is 1, white is 255, or the data's mean and deviation are taken out."""


NamedSource = Annotated[SourceName, BeforeValidator(by_name, json_schema_input_type=str | SourceName)]


class Origin(BaseModel, frozen=True):
    """What a set that Decoct made says of itself."""

    dataset: str
    images: str  # the name of a built-in data set, or else the digest of its images
    train_images: int
    noise: Noise | None
    held_out: bool
    ipc: int
    recipe: Recipe
    student: NetworkSettings | None


class Source(BaseModel, frozen=True):
    """What planning knows about a set."""

    name: str
    label: str  # for a table's row
    sha256: str
    images: int
    shape: tuple[int, int, int]
    classes: int  # one more than its highest label
    units: Units | None  # None if its values do not show them
    soft_labels: bool = False
    has_teacher: bool = False
    origin: Origin | None = None
