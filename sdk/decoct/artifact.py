"""The metadata of `condensed.safetensors`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from decoct.settings.recipes import Recipe

CONDENSED_FILE = "condensed.safetensors"
TEACHER_FILE = "teacher.safetensors"
METADATA_KEY = "decoct"
LARGEST_SET_BYTES = 1 << 30  # of one that is uploaded to be scored


class Metadata(BaseModel):
    format: Literal[1] = 1
    image_size: tuple[int, int]
    classes: list[str]
    recipe: Recipe
    plan: dict[str, Any]  # a record only, so that a file opens whatever becomes of the settings
    dataset_digest: str
    contains_real_images: bool
    versions: dict[str, str]


def set_file(path: Path) -> Path:
    """A folder stands for the set in it."""
    return path / CONDENSED_FILE if path.is_dir() else path
