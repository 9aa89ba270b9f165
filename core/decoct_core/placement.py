"""A plan as it runs on this machine: its device, its arithmetic, and the schedule that fits its budget."""

import time
from statistics import median

import torch

from decoct.budget import fitted
from decoct.errors import DecoctError
from decoct.estimate import estimate, training_seconds
from decoct.footprint import least_bytes, needs
from decoct.plan import AnyPlan, Arithmetic, Plan
from decoct.settings.methods.base import teacher_recipe
from decoct_core.device import describe, total_memory
from decoct_core.host import Shelf
from decoct_core.loop import digest
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.fusion import fastest_on, least
from decoct_core.randomness import Stream
from decoct_core.training import TensorExamples, Trainer

# The estimate is for compiled passes, and eager ones take several times as long.
_WORTH_COMPILING_SECONDS = 20
_GPU_SPEED = 100  # roughly, over that of the estimate
_TRIAL_SECONDS = 0.5
_MOST_OVERRUN = 2


def check_memory(plan: AnyPlan, device: torch.device) -> None:
    if (wanted := least_bytes(plan)) > (present := total_memory(device)):
        raise DecoctError(
            f"The job needs at least {wanted / 2**30:,.1f} GiB of memory, and its "
            f"device, {describe(device)}, "
            f"has {present / 2**30:,.1f}; lower {needs(plan)[0][1]}"
        )


def placed(plan: AnyPlan, device: torch.device, checkpoints: Shelf) -> AnyPlan:
    here = {
        "device": describe(device),
        "threads": torch.get_num_threads(),
        "arithmetic": arithmetic(plan, device),
    }
    plan = plan.model_copy(update=here)
    if not isinstance(plan, Plan) or plan.budget is None or plan.budget.pace:
        return plan
    # A job that resumes must keep its schedule, whatever the clock says this time.
    if not (kept := checkpoints.get(name := f"schedule-{digest(plan.anywhere())}")):
        checkpoints.put(name, kept := _fitting(plan, plan.budget.seconds, device).model_dump_json().encode())
    return Plan.model_validate_json(kept).model_copy(update=here)


def arithmetic(plan: AnyPlan, device: torch.device) -> Arithmetic:
    """The same before and after a budget is fitted, or a resumed job would change it."""
    seconds, speed = estimate(plan), _GPU_SPEED if device.type == "cuda" else 1
    making = plan.budget.seconds if isinstance(plan, Plan) and plan.budget else seconds.making / speed
    if making + seconds.evaluate / speed < _WORTH_COMPILING_SECONDS:
        return "eager"
    return least(fastest_on(device), "bfloat16" if plan.precision == "mixed" else "compiled")


def _fitting(plan: Plan, seconds: float, device: torch.device) -> Plan:
    plan = fitted(plan, pace := _pace(plan, device))
    if (needed := pace * estimate(plan).making) > _MOST_OVERRUN * seconds:
        raise DecoctError(
            f"The shortest schedule takes about {needed:,.0f} s here; raise time_budget_seconds, "
            "or choose effort quick or another method"
        )
    return plan


def _pace(plan: Plan, device: torch.device) -> float:
    """From a moment's training of the condensing network."""
    recipe, stream, times = teacher_recipe(1, plan.dataset.allowed), Stream(0), list[float]()
    network = Blueprint(plan.network, plan.dataset, device, plan.arithmetic).build(stream)
    noise = torch.as_tensor(
        stream.generator().standard_normal((recipe.batch, *plan.dataset.shape), "float32")
    )
    examples = TensorExamples(noise.to(device), torch.zeros(recipe.batch, dtype=torch.int64, device=device))
    trainer = Trainer(network, recipe, examples, stream)
    while len(times) < 3 or sum(times[1:]) < _TRIAL_SECONDS:  # the first step compiles
        started = time.perf_counter()
        trainer.step(0).item()
        times.append(time.perf_counter() - started)
    return median(times[1:]) / training_seconds(plan, recipe.batch)
