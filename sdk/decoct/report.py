"""What a finished job found. Accuracies are fractions."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any, Self

from pydantic import BaseModel

from decoct.estimate import Seconds
from decoct.settings.recipes import Recipe

REPORT_FILE = "report.json"


class Score(BaseModel):
    """One figure per student. `std` is the sample deviation, and null for a single student."""

    mean: float
    std: float | None
    runs: list[float]

    @classmethod
    def of(cls, runs: Sequence[float], **details: Any) -> Self:
        return cls(mean=fmean(runs), std=stdev(runs) if len(runs) > 1 else None, runs=list(runs), **details)


class AttackScore(Score):
    """The share of images that are right both before and throughout the attack."""

    name: str
    norm: str
    eps: float
    steps: int
    images: int


class Curvature(BaseModel):
    """Means over real images, of each image's own loss as a function of its pixels."""

    images: int
    top_eigenvalue: Score
    gradient_norm: Score
    gradient_change: Score  # GUARD's term, at its default step


class EvaluationResult(BaseModel):
    network: str
    width: int
    departures: dict[str, Any] = {}  # the network's settings that are not its published ones
    protocol: str
    recipe: Recipe
    split: str
    clean: Score
    attacks: list[AttackScore]
    curvature: Curvature | None


class DatasetSummary(BaseModel):
    name: str
    digest: str
    classes: list[str]
    train: int
    test: int  # images that the students were scored on
    wrong_labels: float


class RdcEpoch(BaseModel):
    """How the labels were sorted after one epoch. A share of an empty set is null."""

    epoch: int
    clean: int
    unclean: int
    relabelled: int
    golden: int
    leftover: int
    clean_precision: float | None
    clean_recall: float | None
    relabelling_accuracy: float | None
    golden_accuracy: float | None


class Relabelling(BaseModel):
    """What the two-stage baseline made of the given labels."""

    changed: int
    accuracy: float  # of all the labels afterwards


class Report(BaseModel):
    plan: dict[str, Any]  # a record only, so that a report opens whatever becomes of the settings
    dataset: DatasetSummary
    evaluations: list[EvaluationResult]
    rdc: list[RdcEpoch]
    relabelling: Relabelling | None = None
    losses: list[tuple[int, float]]  # a step, and the mean matching loss since the one before
    seconds: Seconds
    from_cache: list[str]
    warnings: list[str]
