"""Planning: from a spec to every setting as it will run, or to the reason why it cannot."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from decoct.datasets import BUILT_IN, HUMAN_LABELS, DatasetInfo, validation_size
from decoct.errors import Fault, SpecError, suggest
from decoct.settings.attacks import Attack
from decoct.settings.base import Effort, Settings, Situation
from decoct.settings.evaluation import Evaluation
from decoct.settings.flags import Guard, Rdc
from decoct.settings.methods import Method
from decoct.settings.methods.base import LARGEST_WHITENED_IMAGE, MethodSettings, Synthesis
from decoct.settings.networks import NetworkSettings
from decoct.settings.noise import HumanNoise, Noise
from decoct.settings.pairings import guard_defaults, method_defaults, rdc_defaults
from decoct.settings.recipes import Recipe
from decoct.settings.relabel import DivideMix
from decoct.spec import JobSpec, fault

Group = TypeVar("Group", bound=Settings)


class Plan(BaseModel, frozen=True):
    dataset: DatasetInfo
    train_images: int
    noise: Noise | None
    method: Method
    network: NetworkSettings
    ipc: int
    guard: Guard | None
    rdc: Rdc | None
    relabel: DivideMix | None = None
    attacks: list[Attack]
    evaluation: Evaluation | None
    recipe: Recipe  # the set's own, for its students
    effort: Effort
    seed: int
    # Filled in where the job runs.
    device: str | None = None
    threads: int | None = None

    @property
    def images_per_class(self) -> int:
        """Counting each tile as an image."""
        return self.ipc * self.method.tiles**2

    @property
    def holds_out(self) -> bool:
        return _holds_out(self.evaluation)


def make_plan(spec: JobSpec, datasets: Mapping[str, DatasetInfo] = BUILT_IN) -> Plan:
    if spec.dataset not in datasets:
        mend = suggest(spec.dataset, datasets)
        raise SpecError(Fault("dataset", f"unknown data set {spec.dataset!r}; {mend}"))
    dataset = datasets[spec.dataset]
    available = dataset.train - (validation_size(dataset.train) if _holds_out(spec.evaluation) else 0)
    with _blaming("network"):
        network = spec.network.or_named(spec.method.default_network)
    train_images = min(spec.train_images or available, available)
    situation = Situation(dataset, train_images, spec.ipc, spec.effort, network.name)

    rdc = spec.rdc and _settled("rdc", spec.rdc, situation, **rdc_defaults(spec.method, situation))
    method = _settled("method", spec.method, situation, **method_defaults(spec.method, rdc, situation))
    guard = spec.guard and spec.guard.settled(situation, **guard_defaults(spec.guard, method, situation))
    network = network.condensing(situation, method.network_defaults(situation))
    with _blaming("relabel.network"):
        relabel = spec.relabel and spec.relabel.settled(situation)

    plan = Plan(
        dataset=dataset,
        train_images=situation.train_images,
        noise=spec.noise,
        method=method,
        network=network,
        ipc=spec.ipc,
        guard=guard,
        rdc=rdc,
        relabel=relabel,
        attacks=[_settled(f"attacks.{index}", each, situation) for index, each in enumerate(spec.attacks)],
        evaluation=spec.evaluation and _evaluation(spec.evaluation, method, network, situation),
        recipe=method.native_recipe(situation),
        effort=spec.effort,
        seed=spec.seed,
    )
    if faults := list(_faults(spec, plan)):
        raise SpecError(*faults)
    return plan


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


def _holds_out(evaluation: Evaluation | None) -> bool:
    return evaluation is not None and evaluation.split == "validation"


def _evaluation(
    given: Evaluation, method: MethodSettings, network: NetworkSettings, situation: Situation
) -> Evaluation:
    needs_teacher = method.native_recipe(situation).labels == "teacher"
    evaluation = given.settled(situation, **({"protocol": "native"} if needs_teacher else {}))
    students = [each.settled(situation) for each in evaluation.networks]
    if evaluation.protocol == "native" and "networks" not in given.model_fields_set:
        students = [method.native_student(network) or students[0]]
    return evaluation.model_copy(update={"networks": students})


def _faults(spec: JobSpec, plan: Plan) -> Iterator[Fault]:
    dataset, method = plan.dataset, plan.method
    _, height, width = dataset.shape
    if (spec.train_images or 0) > plan.train_images:
        yield Fault("train_images", f"{dataset.name} has only {plan.train_images} to train on")
    if isinstance(plan.noise, HumanNoise):
        if dataset.name not in HUMAN_LABELS:
            yield Fault("noise.kind", f"human labels exist only for {' and '.join(HUMAN_LABELS)}")
        elif plan.noise.variant not in (variants := HUMAN_LABELS[dataset.name]):
            yield Fault("noise.variant", f"for {dataset.name}, choose from {', '.join(variants)}")
    if plan.noise and plan.noise.kind == "dividemix-asymmetric" and dataset.name != "cifar10":
        yield Fault("noise.kind", "dividemix-asymmetric pairs the classes of cifar10; use asymmetric")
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
    if plan.attacks and not plan.evaluation:
        yield Fault("attacks", "attacks need students to attack; remove them, or keep the evaluation")
    for index, attack in enumerate(plan.attacks):
        if attack.name != "pgd" and not attack.name.startswith(attack.norm):
            yield Fault(f"attacks.{index}.norm", f"the preset {attack.name} fixes the norm; use the name pgd")
        if attack.norm == "linf" and attack.eps > 1:
            mend = f'did you mean "{attack.eps:g}/255"?'
            yield Fault(f"attacks.{index}.eps", f"must be in [0, 1] pixel units; {mend}")
        elif attack.eps and not 0 < attack.step_size <= 2 * attack.eps:
            yield Fault(
                f"attacks.{index}.step_size", "must be above 0 and at most twice eps, in the same units"
            )
