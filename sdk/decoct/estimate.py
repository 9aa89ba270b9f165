"""How long a plan takes, from the images that pass through its networks.

The constants were fitted on two cores of an AMD EPYC (Zen 5). A running job scales the estimate by
the speed that it measures, so other machines need only the proportions to be right.
"""

import math
from typing import Literal

from pydantic import BaseModel

from decoct.datasets import validation_size
from decoct.plan import Plan
from decoct.settings.methods import Auto, Dm, Idm, Synthesis, Work
from decoct.settings.networks import NetworkSettings

Stage = Literal["relabel", "prepare", "condense", "evaluate"]

_SECONDS_PER_FLOP = 1.7e-12
_SECONDS_PER_ACTIVATION = 0.85e-9
_SECONDS_PER_IMAGE = 8e-6
_SECONDS_PER_WHITENING_ENTRY = 8e-12
# In forward passes.
_TRAINING = 3.4
_GUARDED_TRAINING = 22
_ATTACK_STEP = 1.2  # most images are wrong or fooled early, and drop out


class Seconds(BaseModel):
    """Time by stage."""

    relabel: float = 0
    prepare: float = 0
    condense: float = 0
    evaluate: float = 0

    @property
    def total(self) -> float:
        return self.relabel + self.prepare + self.condense + self.evaluate


def estimate(plan: Plan) -> Seconds:
    """Seconds on two CPU cores, from an empty cache."""
    classes, method = plan.dataset.classes, plan.method
    forward = _forward_seconds(plan.network, plan.dataset.shape)
    if plan.recipe.whiten:
        forward += _SECONDS_PER_WHITENING_ENTRY * math.prod(plan.dataset.shape) ** 2
    real_loss = _GUARDED_TRAINING if plan.guard else _TRAINING

    def seconds(work: Work) -> float:
        return forward * (work.embedded + work.trained * _TRAINING + work.real_loss * real_loss)

    relabel = prepare = 0.0
    work = method.work(classes, classes * plan.images_per_class)
    if rdc := plan.rdc:
        seen, sorting = rdc.epochs * plan.train_images, (rdc.epochs - rdc.warmup_epochs) * plan.train_images
        if isinstance(method, Idm):
            work = Work(work.embedded + 2 * sorting, work.trained + sorting, seen)
        else:
            relabel = seconds(Work(2 * sorting, seen + sorting))
        if isinstance(method, Synthesis):
            per_class = min(plan.images_per_class, rdc.contrast_images)
            work = work._replace(trained=work.trained + 1.4 * method.steps * rdc.views * classes * per_class)
    if isinstance(method, Auto):
        prepare = seconds(Work(real_loss=method.teachers * method.teacher_epochs * plan.train_images))
    elif isinstance(method, Dm) and (guard := plan.guard):
        prepare = seconds(Work(real_loss=guard.pool_networks * guard.pool_epochs * plan.train_images))
    return Seconds(relabel=relabel, prepare=prepare, condense=seconds(work), evaluate=_evaluation(plan))


def _evaluation(plan: Plan) -> float:
    if plan.evaluation is None:
        return 0
    dataset = plan.dataset
    scored = validation_size(dataset.train) if plan.holds_out else dataset.test
    seen = plan.evaluation.recipe(plan.recipe).images_seen(dataset.classes * plan.images_per_class)
    attacked = sum(min(attack.images or scored, scored) * attack.steps for attack in plan.attacks)
    passes = plan.evaluation.runs * (seen * _TRAINING + scored + attacked * _ATTACK_STEP)
    return passes * sum(_forward_seconds(network, dataset.shape) for network in plan.evaluation.networks)


def _forward_seconds(network: NetworkSettings, shape: tuple[int, int, int]) -> float:
    channels, height, width = shape
    pixels = 32 * 32 if network.name == "convnet" and height == width == 28 else height * width
    # Both summed over the layers, in units of one full-size layer of the network's width.
    convolutions, activations = (5 / 16, 21 / 16) if network.name == "convnet" else (14.7, 9.4)
    flops = 18 * pixels * network.width * (channels + convolutions * network.width)
    values = activations * pixels * network.width
    return _SECONDS_PER_IMAGE + flops * _SECONDS_PER_FLOP + values * _SECONDS_PER_ACTIVATION
