"""Fitting a method's schedule to a time budget."""

import math
from bisect import bisect_right
from functools import partial

from decoct.errors import Fault, SpecError
from decoct.estimate import estimate
from decoct.plan import AnyPlan, Budget, Plan
from decoct.settings.methods.gradients import AccDd
from decoct.spec import JobSpec

_TEACHING = ["method.teacher_epochs", "method.teachers"]  # their product grows as the steps do
_GROWING = ["method.steps", "method.warmup_networks", *_TEACHING]
# More of these would not help, and a network that sorts labels for too long learns the wrong ones.
_SHRINKING = [
    "method.experts",
    "method.pretrained_networks",
    "guard.pool_networks",
    "rdc.epochs",
    "relabel.epochs",
]
_NOTCHES_PER_DOUBLING = 32
_NOTCHES = range(-20 * _NOTCHES_PER_DOUBLING, 20 * _NOTCHES_PER_DOUBLING)


def budget_of(spec: JobSpec) -> Budget | None:
    """Every length that was not given by hand gives way."""
    if spec.time_budget_seconds is None:
        return None
    method = spec.method
    fixed = {
        "guard.pool_networks": method.name != "dm" or (spec.guard and spec.guard.pool == "online"),
        "method.warmup_networks": "steps" in method.model_fields_set,
        "rdc.epochs": method.name == "acc-dd",  # there it is the length of a cycle
    }

    def is_free(key: str) -> bool:
        name, field = key.split(".")
        group, deciding = getattr(spec, name), {field, field.replace("epochs", "warmup_epochs")}
        return bool(group) and field in type(group).model_fields and not deciding & group.model_fields_set

    if not (scales := [key for key in _GROWING + _SHRINKING if is_free(key) and not fixed.get(key)]):
        cause = f"{method.name} has no length left to fit; remove this, or the steps that you set"
        raise SpecError(Fault("time_budget_seconds", cause))
    return Budget(seconds=spec.time_budget_seconds, scales=scales)


def fitted(plan: Plan, pace: float) -> Plan:
    """The longest schedule that fits, or else the shortest.

    `pace` is how many times as long as the estimate this machine takes.
    """
    assert plan.budget is not None
    allowed = plan.budget.seconds / pace

    def longest(start: Plan, keys: list[str]) -> Plan:
        scaled = partial(_scaled, start, keys)
        fitting = bisect_right(_NOTCHES, allowed, key=lambda notch: estimate(scaled(notch)).making)
        return scaled(_NOTCHES[max(0, fitting - 1)])

    # Epochs come whole, so the steps then take up the slack.
    plan = longest(longest(plan, plan.budget.scales), plan.budget.scales[:1])
    return plan.model_copy(update={"budget": plan.budget and plan.budget.model_copy(update={"pace": pace})})


def foreseen(plan: AnyPlan) -> AnyPlan:
    """As it would run on the two cores that the estimate is for."""
    return fitted(plan, pace=1) if isinstance(plan, Plan) and plan.budget and not plan.budget.pace else plan


def _scaled(plan: Plan, keys: list[str], notch: int) -> Plan:
    for key in keys:
        sharing = len(set(_TEACHING) & set(keys)) if key in _TEACHING else 1
        factor = 2 ** ((notch if key in _GROWING else min(notch, 0)) / _NOTCHES_PER_DOUBLING / sharing)
        name, field = key.split(".")
        group = getattr(plan, name)
        (most,) = (each.le for each in type(group).model_fields[field].metadata if hasattr(each, "le"))
        changes = {field: max(1, min(most, round(getattr(group, field) * factor)))}
        if field == "epochs":  # the warm-up keeps its share, and whatever followed it keeps an epoch
            following = int(group.warmup_epochs < group.epochs)
            epochs = max(changes[field], 1 + following)
            warmup = min(math.ceil(group.warmup_epochs * epochs / group.epochs), epochs - following)
            changes = {"epochs": epochs, "warmup_epochs": warmup}
        if field == "steps" and isinstance(group, AccDd) and plan.rdc:  # a cycle sorts only near its end
            cycle = group.cycle(plan.rdc.epochs)
            changes = {"steps": max(1, changes["steps"] // cycle) * cycle}
        plan = plan.model_copy(update={name: group.model_copy(update=changes)})
    return plan
