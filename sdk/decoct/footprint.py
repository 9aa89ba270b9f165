"""The least memory that a plan needs on its device. A job may need more, but it cannot run in less."""

import math
from collections.abc import Iterator
from itertools import pairwise

from decoct.layers import layers
from decoct.plan import AnyPlan, Plan, ScoringPlan, SortingPlan
from decoct.settings.methods.base import Synthesis
from decoct.settings.networks import NetworkSettings

_FLOAT = 4
_TRAINED_COPIES = 3  # a tensor, its gradient and its momentum


def needs(plan: AnyPlan) -> list[tuple[int, str]]:
    """What is held at once in the hungriest stage: bytes, each with what to lower. The largest is first."""
    stages = [list(_making(plan)), list(_scoring(plan))]
    return sorted(max(stages, key=lambda stage: sum(size for size, _ in stage)), reverse=True)


def least_bytes(plan: AnyPlan) -> int:
    return sum(size for size, _ in needs(plan))


def _making(plan: AnyPlan) -> Iterator[tuple[int, str]]:
    if isinstance(plan, Plan):
        method, copies = plan.method, _TRAINED_COPIES if isinstance(plan.method, Synthesis) else 1
        yield _FLOAT * copies * plan.dataset.classes * plan.ipc * math.prod(plan.dataset.shape), "ipc"
        if plan.recipe.whiten:
            yield (
                _FLOAT * math.prod(plan.dataset.shape) ** 2,
                "the images' size, or set method.whitening to null",
            )
        for floats, setting in method.held(plan.set_images, _weights(plan, plan.network)):
            yield _FLOAT * floats, setting
    if isinstance(plan, SortingPlan):
        yield _network(plan, plan.network, batch=2), "network.width"


def _scoring(plan: AnyPlan) -> Iterator[tuple[int, str]]:
    if plan.evaluation is None:
        return
    if not isinstance(plan, ScoringPlan) or plan.source:
        yield _FLOAT * 2 * plan.set_images * math.prod(plan.dataset.shape), "ipc"  # as pixels, and as inputs
    batch = min(plan.evaluation.recipe(plan.recipe).batch, plan.set_images)
    yield max(_network(plan, each, batch) for each in plan.evaluation.networks), "the students' width"


def _network(plan: AnyPlan, network: NetworkSettings, batch: int) -> int:
    """Only batch norm keeps a batch from being cut into passes."""
    activations = layers(network, plan.dataset.shape).activations * (
        2 * batch if network.has_batch_norm else 1
    )
    return _FLOAT * (_TRAINED_COPIES * _weights(plan, network) + activations)


def _weights(plan: AnyPlan, network: NetworkSettings) -> int:
    counted = layers(network, plan.dataset.shape)
    kernels = sum(each.channels * each.before[0] * each.kernel**2 for each in counted.convolutions)
    return kernels + sum(math.prod(pair) for pair in pairwise([*counted.dense, plan.dataset.classes]))
