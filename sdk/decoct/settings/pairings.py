"""The defaults that depend on which method a flag is paired with."""

from typing import Any

from decoct.layers import is_large
from decoct.settings.base import Situation
from decoct.settings.flags import Guard, Rdc
from decoct.settings.methods.base import MethodSettings
from decoct.settings.methods.gradients import AccDd
from decoct.settings.methods.means import Auto, Idm
from decoct.settings.methods.sre2l import Sre2l


def guard_defaults(guard: Guard, method: MethodSettings, situation: Situation) -> dict[str, Any]:
    defaults: dict[str, Any] = {"stride": 4} if isinstance(method, Auto) and situation.quick else {}
    if isinstance(method, Sre2l):
        defaults = {"weight": 0.71, "step": 0.68} if is_large(situation.dataset.shape) else {"weight": 0.16}
    return defaults | ({"weight": 1.0} if guard.term == "loss-difference" else {})


def rdc_defaults(method: MethodSettings, situation: Situation) -> dict[str, Any]:
    """Only IDM and Acc-DD have a published weight for the contrast."""
    if isinstance(method, Idm):
        return {}
    if isinstance(method, AccDd):
        cycle = {"epochs": 5, "warmup_epochs": 3, "ramp_epochs": 0}
        return cycle | {"batch": 64, "rate": 0.01, "schedule": "constant", "features": "logits"}
    sorting = "unmixing" if isinstance(method, Auto) and situation.quick else "losses"
    return {"contrast_weight": 0.1, "contrast_scale": "relative", "sorting": sorting}


def method_defaults(
    method: MethodSettings, guard: Guard | None, rdc: Rdc | None, situation: Situation
) -> dict[str, Any]:
    if isinstance(method, Auto) and guard:
        return _guarded_auto(method, guard, situation)
    if rdc is None or not isinstance(method, Idm) or situation.quick:
        return {}
    # The RDC paper runs IDM from noise, with one step of the images for each of its one network.
    steps = rdc.recipe(situation.dataset.allowed).steps(situation.train_images)
    return {"steps": steps, "networks_per_step": 1, "start": "noise"}


def _guarded_auto(method: Auto, guard: Guard, situation: Situation) -> dict[str, Any]:
    """Guarded teachers alone pass little on, so the weight also asks for easier and bolder images."""
    usual = guard_defaults(guard, method, situation).get("weight", Guard().weight)
    strength, plain = guard.weight / usual, method.model_copy(update=method.derived(situation))
    defaults = {
        "surest": 1 / (1 + 1.5 * strength),
        "label_weight": plain.label_weight * (1 + 2 * min(1, strength)),
        "image_rate": plain.image_rate * (1 + min(1, strength)),
    }
    if situation.quick:  # a guarded pass costs several plain ones
        defaults["teacher_epochs"] = situation.epochs_to_see(150_000, least=2, most=20)
    return {name: round(value, 6) for name, value in defaults.items()}
