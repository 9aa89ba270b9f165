"""Planning: from a spec to every setting as it will run, or to the reason why it cannot."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import ValidationError

from decoct.datasets import BUILT_IN, HUMAN_LABELS, DatasetInfo, validation_size
from decoct.errors import DecoctError, Fault, SpecError, suggest
from decoct.plan import AnyPlan, BasePlan, Plan, ScoringPlan
from decoct.settings.attacks import Attack
from decoct.settings.base import Settings, Situation
from decoct.settings.evaluation import LARGEST_SPECTRUM, Evaluation
from decoct.settings.methods.base import LARGEST_WHITENED_IMAGE, Synthesis
from decoct.settings.networks import NetworkSettings
from decoct.settings.noise import HumanNoise
from decoct.settings.pairings import guard_defaults, method_defaults, rdc_defaults
from decoct.settings.recipes import Recipe
from decoct.settings.source import WHOLE, Source
from decoct.spec import JobSpec, fault

Group = TypeVar("Group", bound=Settings)
# From a name to what is known of that set. Raises DecoctError where there is none.
FindSource = Callable[[str], Source]

_CONDENSING_KEYS = ("method", "network", "ipc", "guard", "rdc", "relabel")


def make_plan(
    spec: JobSpec, datasets: Mapping[str, DatasetInfo] = BUILT_IN, find_source: FindSource | None = None
) -> AnyPlan:
    if spec.dataset not in datasets:
        raise SpecError(
            Fault("dataset", f"unknown data set {spec.dataset!r}; {suggest(spec.dataset, datasets)}")
        )
    dataset = datasets[spec.dataset]
    plan = _condensing(spec, dataset) if spec.task == "condense" else _scoring(spec, dataset, find_source)
    own = _condensing_faults(spec, plan) if isinstance(plan, Plan) else _scoring_faults(spec, plan)
    if faults := [*_faults(spec, plan), *own]:
        raise SpecError(*faults)
    return plan


def _condensing(spec: JobSpec, dataset: DatasetInfo) -> Plan:
    with _blaming("network"):
        network = spec.network.or_named(spec.method.default_network)
    situation = Situation(dataset, _train_images(spec, dataset), spec.ipc, spec.effort, network.name)
    rdc = spec.rdc and _settled("rdc", spec.rdc, situation, **rdc_defaults(spec.method, situation))
    method = _settled("method", spec.method, situation, **method_defaults(spec.method, rdc, situation))
    guard = spec.guard and spec.guard.settled(situation, **guard_defaults(spec.guard, method, situation))
    network = network.condensing(situation, method.network_defaults(situation))
    with _blaming("relabel.network"):
        relabel = spec.relabel and spec.relabel.settled(situation)
    shared = _shared(spec, situation, method.native_recipe(situation), method.native_student(network))
    return Plan(**shared, method=method, network=network, guard=guard, rdc=rdc, relabel=relabel)


def _scoring(spec: JobSpec, dataset: DatasetInfo, find_source: FindSource | None) -> ScoringPlan:
    if spec.source is None:
        raise SpecError(Fault("source", f"the task evaluate needs one: a job, an uploaded set, or {WHOLE!r}"))
    source = None
    if spec.source.name != WHOLE:
        assert find_source is not None
        try:
            source = find_source(spec.source.name)
        except DecoctError as error:
            raise SpecError(Fault("source", str(error))) from None
        source = source.model_copy(update={"units": spec.source.units or source.units})
    train_images, origin = _train_images(spec, dataset), source and source.origin
    ipc = max(1, round((source.images if source else train_images) / dataset.classes))
    recipe = Recipe(flip=dataset.flip, labels="soft" if source and source.soft_labels else "hard")
    if origin and origin.dataset == dataset.name:  # its baselines see the data that it was made from
        ipc, recipe, train_images = (
            origin.ipc,
            origin.recipe,
            spec.train_images or min(train_images, origin.train_images),
        )
        spec = spec if "noise" in spec.model_fields_set else spec.model_copy(update={"noise": origin.noise})
    situation = Situation(dataset, train_images, ipc, spec.effort, network="")
    return ScoringPlan(**_shared(spec, situation, recipe, origin.student if origin else None), source=source)


def _train_images(spec: JobSpec, dataset: DatasetInfo) -> int:
    holds_out = spec.evaluation is not None and spec.evaluation.split == "validation"
    available = dataset.train - (validation_size(dataset.train) if holds_out else 0)
    return min(spec.train_images or available, available)


def _shared(
    spec: JobSpec, situation: Situation, recipe: Recipe, student: NetworkSettings | None
) -> dict[str, Any]:
    return {
        "dataset": situation.dataset,
        "train_images": situation.train_images,
        "noise": spec.noise,
        "ipc": situation.ipc,
        "attacks": [
            each for index, given in enumerate(spec.attacks) for each in _attacks(index, given, situation)
        ],
        "evaluation": spec.evaluation and _evaluation(spec.evaluation, situation, recipe, student),
        "recipe": recipe,
        "effort": spec.effort,
        "seed": spec.seed,
    }


def _evaluation(
    given: Evaluation, situation: Situation, recipe: Recipe, student: NetworkSettings | None
) -> Evaluation:
    evaluation = given.settled(situation, **({"protocol": "native"} if recipe.labels == "teacher" else {}))
    students = [each.settled(situation) for each in evaluation.networks]
    if student and evaluation.protocol == "native" and "networks" not in given.model_fields_set:
        students = [student]
    curvature = evaluation.curvature and evaluation.curvature.settled(situation)
    return evaluation.model_copy(update={"networks": students, "curvature": curvature})


def _attacks(index: int, given: Attack, situation: Situation) -> Iterator[Attack]:
    def refusal(key: str, message: str) -> SpecError:
        return SpecError(Fault(f"attacks.{index}.{key}", message))

    for key in given.misplaced():
        raise refusal(key, f"{given.name} has no such setting; remove it")
    for member in given.members():
        attack = _settled(f"attacks.{index}", member, situation)
        if attack.contradicts_its_name():
            raise refusal("norm", f"the preset {attack.name} fixes the norm; use the name pgd")
        if attack.norm == "linf" and attack.eps > 1:
            raise refusal("eps", f'must be in [0, 1] pixel units; did you mean "{attack.eps:g}/255"?')
        if attack.eps and not 0 < attack.step_size <= 2 * attack.eps:
            raise refusal("step_size", "must be above 0 and at most twice eps, in the same units")
        yield attack


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    """A network's options can be checked only once its name is known."""
    try:
        yield
    except ValidationError as error:
        raise SpecError(fault(error.errors()[0], [field])) from None


def _settled(field: str, settings: Group, situation: Situation, **defaults: Any) -> Group:
    try:
        return settings.settled(situation, **defaults)
    except ValidationError as error:
        past = error.errors()[0]
        message = f"the other settings make it {past['input']}, past its limit; set it yourself"
        raise SpecError(Fault(f"{field}.{past['loc'][0]}", message)) from None


def _faults(spec: JobSpec, plan: BasePlan) -> Iterator[Fault]:
    dataset, curvature = plan.dataset, plan.evaluation and plan.evaluation.curvature
    if (spec.train_images or 0) > (available := _train_images(spec, dataset)):
        yield Fault("train_images", f"{dataset.name} has only {available} to train on")
    if isinstance(plan.noise, HumanNoise):
        if dataset.name not in HUMAN_LABELS:
            yield Fault("noise.kind", f"human labels exist only for {' and '.join(HUMAN_LABELS)}")
        elif plan.noise.variant not in (variants := HUMAN_LABELS[dataset.name]):
            yield Fault("noise.variant", f"for {dataset.name}, choose from {', '.join(variants)}")
    if plan.noise and plan.noise.kind == "dividemix-asymmetric" and dataset.name != "cifar10":
        yield Fault("noise.kind", "dividemix-asymmetric pairs the classes of cifar10; use asymmetric")
    if plan.attacks and not plan.evaluation:
        yield Fault("attacks", "attacks need students to attack; remove them, or keep the evaluation")
    if curvature and curvature.spectrum_images and math.prod(dataset.shape) > LARGEST_SPECTRUM:
        yield Fault(
            "evaluation.curvature.spectrum_images", "a whole Hessian is limited to 3×64×64; set it to 0"
        )


def _condensing_faults(spec: JobSpec, plan: Plan) -> Iterator[Fault]:
    method, (_, height, width) = plan.method, plan.dataset.shape
    if spec.source:
        yield Fault("source", 'only the task evaluate scores one; add "task": "evaluate"')
    if plan.guard and not isinstance(method, Synthesis):
        yield Fault("guard", f"{method.name} synthesises nothing for GUARD to act on; choose another method")
    if plan.rdc and plan.relabel:
        yield Fault("relabel", "rdc sorts the labels itself; use one of the two")
    for field, run in (("rdc", plan.rdc), ("relabel", plan.relabel)):
        if run and run.warmup_epochs > run.epochs:
            yield Fault(f"{field}.warmup_epochs", f"must be at most {field}.epochs, which is {run.epochs}")
    yield from (Fault(*each) for each in method.conflicts(plan.network))
    if plan.recipe.whiten and height * width > LARGEST_WHITENED_IMAGE:
        yield Fault("method.whitening", "whitening is limited to 64×64 images; set it to null")


def _scoring_faults(spec: JobSpec, plan: ScoringPlan) -> Iterator[Fault]:
    source, dataset = plan.source, plan.dataset
    for key in _CONDENSING_KEYS:
        if key in spec.model_fields_set and getattr(spec, key):
            yield Fault(key, "the task evaluate condenses nothing; remove it")
    if plan.evaluation is None:
        yield Fault("evaluation", "the task evaluate needs it")
    elif source is None and plan.evaluation.ranking:
        yield Fault("evaluation.ranking", "it ranks a set against the whole data; remove it")
    if source is None:
        return
    if origin := source.origin:
        if origin.dataset != dataset.name:
            yield Fault("dataset", f"this set was made from {origin.dataset}; name that")
        elif plan.holds_out and not origin.held_out:
            yield Fault("evaluation.split", "this set was made from the validation images too; use test")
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
