"""A plan: every setting of a job as it will run."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel

from decoct.datasets import DatasetInfo, validation_size
from decoct.patch import assign
from decoct.settings.attacks import Attack, preset_radius
from decoct.settings.audit import Audit
from decoct.settings.base import Effort, Precision
from decoct.settings.evaluation import Evaluation
from decoct.settings.flags import Guard, Rdc
from decoct.settings.methods import Method
from decoct.settings.networks import NetworkSettings
from decoct.settings.noise import Noise
from decoct.settings.recipes import Recipe
from decoct.settings.relabel import DivideMix
from decoct.settings.source import Origin, Source

# From the plainest to the fastest. `bfloat16` is compiled too.
Arithmetic = Literal["eager", "compiled", "bfloat16"]


class BasePlan(BaseModel, frozen=True):
    dataset: DatasetInfo
    train_images: int
    noise: Noise | None
    ipc: int
    attacks: list[Attack]
    evaluation: Evaluation | None
    recipe: Recipe  # the set's own, for its students
    effort: Effort
    precision: Precision = "float32"
    seed: int
    # Filled in where the job runs.
    device: str | None = None
    threads: int | None = None
    arithmetic: Arithmetic = "eager"

    @property
    def set_images(self) -> int:
        """Counting each tile as an image."""
        raise NotImplementedError

    @property
    def holds_out(self) -> bool:
        return self.evaluation is not None and self.evaluation.split == "validation"

    @property
    def scored_images(self) -> int:
        return validation_size(self.dataset.train) if self.holds_out else self.dataset.test

    @property
    def knows_true_labels(self) -> bool:
        """A user's own labels are not known to be right, so only noise that the job adds can be counted."""
        return self.dataset.digest is None or self.noise is not None

    def anywhere(self) -> dict[str, Any]:
        """What stays the same on any machine."""
        return self.model_dump(mode="json", exclude={"device", "threads", "arithmetic"})


class SortingPlan(BasePlan, frozen=True):
    """For a job that may sort its labels."""

    network: NetworkSettings
    rdc: Rdc | None
    relabel: DivideMix | None = None


class AuditPlan(SortingPlan, frozen=True):
    task: Literal["audit"] = "audit"
    audit: Audit | None  # unless `rdc` or `relabel` takes its place


class Budget(BaseModel, frozen=True):
    seconds: float
    scales: list[str]  # the settings that give way, such as `method.steps`
    pace: float | None = None  # of the machine that they were fitted to; the estimate's two cores have 1


class Plan(SortingPlan, frozen=True):
    """For condensing."""

    task: Literal["condense"] = "condense"
    method: Method
    guard: Guard | None
    budget: Budget | None = None

    @property
    def images_per_class(self) -> int:
        return self.ipc * self.method.tiles**2

    @property
    def set_images(self) -> int:
        return self.dataset.classes * self.images_per_class

    def anywhere(self) -> dict[str, Any]:
        settings = super().anywhere()
        for key in ("budget.pace", *self.budget.scales) if self.budget else ():
            assign(settings, key, None)
            if key.endswith(".epochs"):
                assign(settings, key.replace("epochs", "warmup_epochs"), None)
        return settings


class ScoringPlan(BasePlan, frozen=True):
    """For scoring a set that exists, or all the real data."""

    task: Literal["evaluate"] = "evaluate"
    source: Source | None

    @property
    def set_images(self) -> int:
        return self.source.images if self.source else self.train_images


AnyPlan = Plan | ScoringPlan | AuditPlan
_BY_TASK: dict[str, type[AnyPlan]] = {"condense": Plan, "evaluate": ScoringPlan, "audit": AuditPlan}


def read_plan(stored: Mapping[str, Any]) -> AnyPlan:
    if (evaluation := stored["evaluation"]) and evaluation["curvature"] is True:  # as release 0.1 stored it
        curvature = {"spectrum_images": 0, "radius": preset_radius(DatasetInfo(**stored["dataset"]), "l2")}
        stored = {**stored, "evaluation": evaluation | {"curvature": curvature}}
    return _BY_TASK[stored.get("task", "condense")].model_validate(stored)


def label_of(stored: Mapping[str, Any]) -> str:
    """What a job makes or scores, in a few words."""
    if stored.get("task") == "evaluate":
        return str(stored["source"]["label"]) if stored["source"] else "whole data"
    added = {"relabel": "DivideMix", "rdc": "RDC", "guard": "GUARD"}
    return " + ".join(
        [
            stored["method"]["name"] if "method" in stored else "label audit",
            *(name for key, name in added.items() if stored.get(key)),
        ]
    )


def as_source(stored: Mapping[str, Any], name: str, sha256: str, has_teacher: bool) -> Source:
    """The set that a job with this plan left."""
    plan = read_plan(stored)
    if isinstance(plan, ScoringPlan):
        assert plan.source is not None
        return plan.source.model_copy(
            update={"name": name, "sha256": sha256, "units": "pixels", "has_teacher": has_teacher}
        )
    assert isinstance(plan, Plan)
    origin = Origin(
        dataset=plan.dataset.name,
        images=plan.dataset.identity,
        train_images=plan.train_images,
        noise=plan.noise,
        held_out=plan.holds_out,
        ipc=plan.ipc,
        recipe=plan.recipe,
        student=plan.method.native_student(plan.network),
    )
    return Source(
        name=name,
        label=label_of(stored),
        sha256=sha256,
        images=plan.set_images,
        shape=plan.dataset.shape,
        classes=plan.dataset.classes,
        units="pixels",
        has_teacher=has_teacher,
        origin=origin,
    )
