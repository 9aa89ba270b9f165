"""Planning: from a spec to every setting as it will run, or to the reason why it cannot."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from decoct.budget import budget_of
from decoct.datasets import BUILT_IN, DatasetInfo, validation_size
from decoct.errors import DecoctError, Fault, SpecError, suggest
from decoct.plan import AnyPlan, AuditPlan, Plan, ScoringPlan
from decoct.refusals import faults_of
from decoct.settings.attacks import Attack
from decoct.settings.base import Settings, Situation
from decoct.settings.evaluation import Evaluation
from decoct.settings.methods.base import Synthesis
from decoct.settings.networks import NetworkSettings
from decoct.settings.pairings import guard_defaults, method_defaults, rdc_defaults
from decoct.settings.recipes import Recipe, varied
from decoct.settings.relabel import DivideMix
from decoct.settings.source import WHOLE, Source
from decoct.spec import JobSpec, fault

# From a name to what is known of it. Each raises DecoctError where there is none.
FindSource = Callable[[str], Source]
FindDataset = Callable[[str], DatasetInfo]

_KEYS_IGNORED_BY = {
    "condense": ("source", "audit"),
    "evaluate": ("method", "network", "ipc", "guard", "rdc", "relabel", "audit", "time_budget_seconds"),
    "audit": ("source", "method", "ipc", "guard", "attacks", "evaluation", "time_budget_seconds"),
}


def _only_built_in(name: str) -> DatasetInfo:
    raise DecoctError(f"unknown data set {name!r}; {suggest(name, BUILT_IN)}")


def make_plan(
    spec: JobSpec, find_dataset: FindDataset = _only_built_in, find_source: FindSource | None = None
) -> AnyPlan:
    for key in _KEYS_IGNORED_BY[spec.task]:
        if key in spec.model_fields_set and getattr(spec, key):
            raise SpecError(
                Fault(key, f"the task {spec.task} has no use for it; remove it, or set another task")
            )
    try:
        dataset = BUILT_IN.get(spec.dataset) or find_dataset(spec.dataset)
    except DecoctError as error:
        raise SpecError(Fault("dataset", str(error))) from None
    dataset = dataset.model_copy(update=spec.augmentation.model_dump(exclude_none=True))
    plan: AnyPlan
    if spec.task == "evaluate":
        plan = _scoring(spec, dataset, find_source)
    else:
        plan = _condensing(spec, dataset) if spec.task == "condense" else _auditing(spec, dataset)
    if faults := list(faults_of(spec, plan, _train_images(spec, dataset))):
        raise SpecError(*faults)
    return plan


def _auditing(spec: JobSpec, dataset: DatasetInfo) -> AuditPlan:
    situation = Situation(dataset, _train_images(spec, dataset), spec.ipc, spec.effort, spec.network.name)
    shared = _shared(spec.model_copy(update={"evaluation": None}), situation, Recipe(**dataset.allowed), None)
    rdc, relabel = spec.rdc and _settled("rdc", spec.rdc, situation), _relabel(spec, situation)
    audit = None if rdc or relabel else spec.audit.settled(situation)
    return AuditPlan(
        **shared, network=spec.network.condensing(situation, {}), rdc=rdc, relabel=relabel, audit=audit
    )


def _relabel(spec: JobSpec, situation: Situation) -> DivideMix | None:
    with _blaming("relabel.network"):
        return spec.relabel and spec.relabel.settled(situation)


def _condensing(spec: JobSpec, dataset: DatasetInfo) -> Plan:
    with _blaming("network"):
        network = spec.network.or_named(spec.method.default_network)
    situation = Situation(dataset, _train_images(spec, dataset), spec.ipc, spec.effort, network.name)
    rdc = spec.rdc and _settled("rdc", spec.rdc, situation, **rdc_defaults(spec.method, situation))
    guard = spec.guard and spec.guard.settled(situation, **guard_defaults(spec.guard, spec.method, situation))
    method = _settled("method", spec.method, situation, **method_defaults(spec.method, guard, rdc, situation))
    if (
        dataset.digest
        and isinstance(method, Synthesis)
        and method.start == "real"
        and "start" not in spec.method.model_fields_set
    ):
        method = method.model_copy(
            update={"start": "average"}
        )  # a set that is shared must not show a user's images
    network = network.condensing(situation, method.network_defaults(situation))
    shared = _shared(spec, situation, method.native_recipe(situation), method.native_student(network))
    flags: dict[str, Any] = {"guard": guard, "rdc": rdc, "relabel": _relabel(spec, situation)}
    return Plan(**shared, **flags, method=method, network=network, budget=budget_of(spec))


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
    recipe = Recipe(**dataset.allowed, labels="soft" if source and source.soft_labels else "hard")
    if origin and origin.images == dataset.identity:  # its baselines see the data that it was made from
        ipc, recipe, train_images = (
            origin.ipc,
            origin.recipe,
            spec.train_images or min(train_images, origin.train_images),
        )
        recipe = varied(recipe, **spec.augmentation.model_dump(exclude_none=True))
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
        "precision": spec.precision or ("mixed" if situation.quick else "float32"),
        "seed": spec.seed,
    }


def _evaluation(
    given: Evaluation, situation: Situation, recipe: Recipe, student: NetworkSettings | None
) -> Evaluation:
    evaluation = given.settled(situation, **({"protocol": "native"} if recipe.labels == "teacher" else {}))
    students = [each.student(situation) for each in evaluation.networks]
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


def _settled[Group: Settings](field: str, settings: Group, situation: Situation, **defaults: Any) -> Group:
    try:
        return settings.settled(situation, **defaults)
    except ValidationError as error:
        past = error.errors()[0]
        message = f"the other settings make it {past['input']}, past its limit; set it yourself"
        raise SpecError(Fault(f"{field}.{past['loc'][0]}", message)) from None
