"""A data set that a user brought: the options of its import, and the manifest that tells how it went."""

from typing import Literal

from pydantic import BaseModel, Field

from decoct.datasets import DatasetInfo

IMAGES_FILE = "images.u8"  # N×C×H×W bytes
ROWS_FILE = "rows.csv"  # for each of those: its file, its class's number and its split
MANIFEST_FILE = "manifest.json"
LEFT_OUT_FILE = "left-out.csv"
SAMPLE_FILE = "preview.png"

LISTED = 100  # files left out, and groups of duplicates, in a manifest
LARGEST_UPLOAD_BYTES = 200 << 30


class ImportOptions(BaseModel, frozen=True):
    size: int | None = Field(
        None,
        ge=8,
        le=256,
        description=(
            "The side to scale and crop to. By default at most 64, but one common size up to 128 is kept."
        ),
    )
    flip: bool = Field(True, description="Whether a mirrored image keeps its class.")
    colour: bool = Field(True, description="Whether an image keeps its class when its colours change.")


class LeftOut(BaseModel):
    file: str
    reason: str


class Duplicates(BaseModel):
    """Groups of images with the same pixels. All of them are kept."""

    groups: int
    across_splits: int
    with_different_labels: int
    listed: list[list[str]]  # the gravest first


class Manifest(BaseModel):
    format: Literal[1] = 1
    digest: str  # of the images, their classes and their splits; not of any file's name
    images_digest: str
    classes: list[str]
    train_counts: list[int]
    test_counts: list[int]
    shape: tuple[int, int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    flip: bool
    colour: bool
    test_held_out: bool
    corrected_test_labels: int = 0
    resize_rule: str
    left_out_count: int
    left_out: list[LeftOut]
    duplicates: Duplicates
    notes: list[str]

    def info(self, name: str) -> DatasetInfo:
        shared = self.model_dump(include=DatasetInfo.model_fields.keys() - {"classes"})
        sizes = {"classes": len(self.classes), "train": sum(self.train_counts), "test": sum(self.test_counts)}
        return DatasetInfo(
            name=name, presets="cifar10", leaks=self.duplicates.across_splits, **shared, **sizes
        )
