"""What a finished job found. Accuracies are fractions."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any, Self

from pydantic import BaseModel

from decoct.estimate import Seconds
from decoct.settings.recipes import Recipe

REPORT_FILE = "report.json"
LABELS_FILE = "labels.csv"
# Real images, which the engine leaves for the audit page. Neither file is ever one of a job's results.
AUDIT_IMAGES = "audit-images.safetensors"
SUSPECT_IMAGES = "suspect-images.safetensors"
NEAR_COPY_RATIO = 0.5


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
    eps: float | None  # CW has none
    steps: int
    images: int
    after: dict[str, float] = {}  # each part of AutoAttack, in turn
    distortion: float | None = None  # CW's: the mean ℓ₂ distance of the images that it fooled


class WorstCase(Score):
    """The share of images that withstand all of some attacks."""

    attacks: list[int]  # their positions
    images: int
    alone: list[float]  # each attack's own figure on the same images


class CurvePoint(Score):
    norm: str
    eps: float
    images: int


class Curvature(BaseModel):
    """Means over real images, of each image's own loss as a function of its pixels."""

    images: int
    top_eigenvalue: Score
    gradient_norm: Score
    gradient_change: Score  # GUARD's term, at its default step
    loss: Score | None = None
    radius: float | None = None
    bound: Score | None = None  # ℓ + ρ‖g‖ + ½ρ²λ₁
    adversarial_loss: Score | None = None  # after PGD within the same radius
    cosine: Score | None = None  # between the gradient and the top eigenvector, without its sign
    spectrum_images: int = 0
    eigenvalues: list[float] = []  # sorted, and averaged rank by rank


class EvaluationResult(BaseModel):
    network: str
    width: int
    departures: dict[str, Any] = {}  # the network's settings that are not its published ones
    protocol: str
    recipe: Recipe
    adversarial_training: bool = False
    split: str
    training_seconds: Score | None = None
    clean: Score
    balanced: Score | None = None  # the mean over the classes
    per_class: list[float | None] = []
    attacks: list[AttackScore]
    worst_cases: list[WorstCase] = []
    eps_curve: list[CurvePoint] = []
    curvature: Curvature | None


class Baseline(BaseModel):
    """The first architecture, trained in the same way on `ipc` random real images of each given label."""

    clean: Score
    gain: float  # of the set over it


class Ranking(BaseModel):
    hlr: float
    ior: float
    lrs: float
    ars: float
    lrs_from_points: float  # as DD-Ranking's code and the RDC paper compute it; only for comparing with them
    accuracies: dict[str, float]


class Nearest(BaseModel):
    """A ratio is a set image's distance from the nearest real one, over that one's from the next real one."""

    near_copies: int
    least_ratio: float
    median_ratio: float


class DatasetSummary(BaseModel):
    name: str
    digest: str
    classes: list[str]
    train: int
    test: int  # images that the students were scored on
    wrong_labels: float | None  # null for a user's own labels, where nobody knows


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
    accuracy: float | None  # of all the labels afterwards, where the true ones are known


class LabelAudit(BaseModel):
    """The last three are for finding the wrong labels, where the job put them in itself."""

    audited: int
    suspects: int
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None


class Report(BaseModel):
    plan: dict[str, Any]  # a record only, so that a report opens whatever becomes of the settings
    dataset: DatasetSummary
    evaluations: list[EvaluationResult]
    baseline: Baseline | None = None
    ranking: Ranking | None = None
    nearest: Nearest | None = None
    rdc: list[RdcEpoch] = []
    relabelling: Relabelling | None = None
    labels: LabelAudit | None = None
    losses: list[tuple[int, float]] = []  # a step, and the mean matching loss since the one before
    set_bytes: int | None = None  # with its teacher
    seconds: Seconds
    cached_seconds: Seconds = Seconds()  # what other jobs spent on all that this one took from the cache
    from_cache: list[str]
    warnings: list[str] = []
