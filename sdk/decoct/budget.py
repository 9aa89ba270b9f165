"""Fitting a method's schedule to a time budget."""

import math
from bisect import bisect_right
from functools import partial

from decoct.estimate import estimate
from decoct.plan import AnyPlan, Plan

_TEACHING = {"method.teachers", "method.teacher_epochs"}  # their product grows as the steps do
_NOTCHES_PER_DOUBLING = 32
_NOTCHES = range(-20 * _NOTCHES_PER_DOUBLING, 20 * _NOTCHES_PER_DOUBLING)


def fitted(plan: Plan, pace: float, spent: float = 0) -> Plan:
    """The longest schedule that fits, or else the shortest.

    `pace` is how many times as long as the estimate this machine takes, and `spent` is gone already.
    """
    assert plan.budget is not None
    allowed = (plan.budget.seconds - spent) / pace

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
        sharing = max(1, len(_TEACHING.intersection(keys))) if key in _TEACHING else 1
        factor = 2 ** (notch / _NOTCHES_PER_DOUBLING / sharing)
        name, field = key.split(".")
        group = getattr(plan, name)
        (most,) = (each.le for each in type(group).model_fields[field].metadata if hasattr(each, "le"))
        changes = {field: max(1, min(most, round(getattr(group, field) * factor)))}
        if field == "epochs":  # the warm-up keeps its share
            changes["warmup_epochs"] = math.ceil(group.warmup_epochs * changes[field] / group.epochs)
        plan = plan.model_copy(update={name: group.model_copy(update=changes)})
    return plan
