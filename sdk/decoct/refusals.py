"""Why a plan cannot run."""

import math
from collections.abc import Iterator

from decoct.datasets import HUMAN_LABELS
from decoct.errors import Fault
from decoct.plan import AnyPlan, Plan, ScoringPlan, SortingPlan
from decoct.settings.evaluation import LARGEST_SPECTRUM
from decoct.settings.methods.base import LARGEST_WHITENED_IMAGE, Synthesis
from decoct.settings.noise import HumanNoise
from decoct.spec import JobSpec


def faults_of(spec: JobSpec, plan: AnyPlan, available: int) -> Iterator[Fault]:
    """`available` is how many training images the job can have."""
    if isinstance(plan, SortingPlan):
        yield from _sorting_faults(plan)
    if isinstance(plan, Plan):
        yield from _condensing_faults(plan)
    if isinstance(plan, ScoringPlan):
        yield from _scoring_faults(plan)
    dataset, curvature = plan.dataset, plan.evaluation and plan.evaluation.curvature
    if (spec.train_images or 0) > available:
        yield Fault("train_images", f"{dataset.name} has only {available} to train on")
    if isinstance(plan.noise, HumanNoise):
        if dataset.name not in HUMAN_LABELS:
            yield Fault("noise.kind", f"human labels exist only for {' and '.join(HUMAN_LABELS)}")
        elif plan.noise.variant not in (variants := HUMAN_LABELS[dataset.name]):
            yield Fault("noise.variant", f"for {dataset.name}, choose from {', '.join(variants)}")
    if plan.noise and plan.noise.kind == "dividemix-asymmetric" and dataset.name != "cifar10":
        yield Fault("noise.kind", "dividemix-asymmetric pairs the classes of cifar10; use asymmetric")
    if plan.evaluation and not plan.scored_images:
        yield Fault("evaluation.split", f"{dataset.name} is too small to hold images out; use test")
    if plan.attacks and not plan.evaluation:
        yield Fault("attacks", "attacks need students to attack; remove them, or keep the evaluation")
    if curvature and curvature.spectrum_images and math.prod(dataset.shape) > LARGEST_SPECTRUM:
        yield Fault(
            "evaluation.curvature.spectrum_images", "a whole Hessian is limited to 3×64×64; set it to 0"
        )


def _sorting_faults(plan: SortingPlan) -> Iterator[Fault]:
    if plan.rdc and plan.relabel:
        yield Fault("relabel", "rdc sorts the labels itself; use one of the two")
    for field, run in (("rdc", plan.rdc), ("relabel", plan.relabel)):
        if run and run.warmup_epochs > run.epochs:
            yield Fault(f"{field}.warmup_epochs", f"must be at most {field}.epochs, which is {run.epochs}")


def _condensing_faults(plan: Plan) -> Iterator[Fault]:
    method, (_, height, width) = plan.method, plan.dataset.shape
    if plan.guard and not isinstance(method, Synthesis):
        yield Fault("guard", f"{method.name} synthesises nothing for GUARD to act on; choose another method")
    if plan.rdc and method.sorts_alongside:
        late = f"{method.name} trains RDC's network while it condenses, so it would never use the golden set"
        if plan.rdc.sorting == "unmixing":
            yield Fault("rdc.sorting", f"unmixing sorts after the last epoch, and {late}; use losses")
        elif plan.rdc.warmup_epochs == plan.rdc.epochs:
            yield Fault("rdc.epochs", f"all are warm-up, and {late}; raise it")
    yield from (Fault(*each) for each in method.conflicts(plan.network))
    if plan.recipe.whiten and height * width > LARGEST_WHITENED_IMAGE:
        yield Fault("method.whitening", "whitening is limited to 64×64 images; set it to null")


def _scoring_faults(plan: ScoringPlan) -> Iterator[Fault]:
    source, dataset = plan.source, plan.dataset
    if plan.evaluation is None:
        yield Fault("evaluation", "the task evaluate needs it")
    elif source is None and plan.evaluation.ranking:
        yield Fault("evaluation.ranking", "it ranks a set against the whole data; remove it")
    if source is None:
        return
    if origin := source.origin:
        if origin.images != dataset.identity:
            yield Fault("dataset", f"this set was made from {origin.dataset}; name that")
        elif plan.holds_out and not origin.held_out:
            yield Fault("evaluation.split", "this set was made from the validation images too; use test")
        if (
            origin.recipe.labels == "teacher"
            and not source.has_teacher
            and plan.evaluation
            and plan.evaluation.protocol == "native"
        ):
            yield Fault(
                "evaluation.protocol", "this set came without the teacher that its own needs; use standard"
            )
        if source.units != "pixels":
            yield Fault("source.units", "Decoct's own sets are in pixels; remove it")
    elif source.shape != dataset.shape:
        ours, theirs = ("×".join(map(str, each)) for each in (source.shape, dataset.shape))
        yield Fault("source", f"its images are {ours}, but those of {dataset.name} are {theirs}")
    elif source.classes > dataset.classes or (source.soft_labels and source.classes != dataset.classes):
        yield Fault(
            "source", f"it has labels for {source.classes} classes, but {dataset.name} has {dataset.classes}"
        )
    elif source.units is None:
        yield Fault(
            "source.units", "its values leave [0, 1], so say what they are: normalised, pixels or bytes"
        )
