"""How long a plan takes, from the images that pass through its networks.

The constants were fitted on two cores of an AMD EPYC (Zen 5). A running job scales the estimate by
the speed that it measures, so other machines need only the proportions to be right.
"""

import math
from typing import Literal

from pydantic import BaseModel

from decoct.cohorts import Cohort, curve_attacks, syllabus
from decoct.layers import layers
from decoct.plan import AnyPlan, AuditPlan, Plan, ScoringPlan
from decoct.settings.attacks import Attack
from decoct.settings.base import Precision
from decoct.settings.flags import Rdc
from decoct.settings.methods.base import Synthesis, Work
from decoct.settings.methods.gradients import AccDd
from decoct.settings.methods.means import Dm, Idm
from decoct.settings.networks import NetworkSettings

Stage = Literal["relabel", "prepare", "condense", "evaluate"]

_SECONDS_PER_FLOP = 1.7e-12
_SECONDS_PER_ACTIVATION = 0.85e-9
_SECONDS_PER_IMAGE = 8e-6
_SECONDS_PER_WHITENING_ENTRY = 8e-12
# In forward passes.
_EMBEDDING = 1.5  # with drawing and augmenting the image
_TRAINING = 3.4
_GUARDED_TRAINING = {"gradient-difference": 22, "loss-difference": 8}
_SECOND_ORDER = 12
_GRADIENT = 2.4
_HESSIAN_PRODUCT = 6
_ROBUST_SHARE = 0.3
_COMPILED_SPEED = {"float32": 1.4, "mixed": 2.2}  # over that of plain passes


class Seconds(BaseModel):
    """Time by stage."""

    relabel: float = 0
    prepare: float = 0
    condense: float = 0
    evaluate: float = 0

    @property
    def making(self) -> float:
        """Until the set is there."""
        return self.relabel + self.prepare + self.condense

    @property
    def total(self) -> float:
        return self.making + self.evaluate


def estimate(plan: AnyPlan) -> Seconds:
    """Seconds on two CPU cores, from an empty cache."""
    if isinstance(plan, ScoringPlan):
        return Seconds(evaluate=_evaluation(plan))
    relabel = _seconds(plan, _sorting(plan), plan.relabel.network if plan.relabel else plan.network)
    if isinstance(plan, AuditPlan):
        return Seconds(relabel=relabel)
    classes, method, guard = plan.dataset.classes, plan.method, plan.guard
    prepare, condense = (
        method.preparation(plan.train_images),
        method.work(classes, plan.set_images, plan.train_images),
    )
    if isinstance(method, Dm) and guard:
        if guard.pool == "online":
            condense = condense._replace(real_loss=method.steps * guard.pool_epochs * plan.set_images)
        else:
            prepare = Work(real_loss=guard.pool_networks * guard.pool_epochs * plan.train_images)
    return Seconds(
        relabel=relabel,
        prepare=_seconds(plan, prepare, plan.network),
        condense=_seconds(plan, _with_rdc(plan, plan.rdc, condense) if plan.rdc else condense, plan.network),
        evaluate=_evaluation(plan),
    )


def _sorting(plan: Plan | AuditPlan) -> Work:
    """What is done with the labels before anything else."""
    images = plan.train_images
    if cleaning := plan.relabel:
        split = (cleaning.epochs - cleaning.warmup_epochs) * images
        return Work(8 * split, 2 * cleaning.epochs * images + 2 * split)
    if isinstance(plan, AuditPlan) and plan.audit:
        return Work(trained=plan.audit.epochs * images)
    if plan.rdc and not (isinstance(plan, Plan) and plan.method.sorts_alongside):
        sorted_images = (plan.rdc.epochs - plan.rdc.warmup_epochs) * images
        return Work(2 * sorted_images, plan.rdc.epochs * images + sorted_images)
    return Work()


def _with_rdc(plan: Plan, rdc: Rdc, work: Work) -> Work:
    method = plan.method
    seen, sorting = rdc.epochs * plan.train_images, (rdc.epochs - rdc.warmup_epochs) * plan.train_images
    if isinstance(method, Idm):
        work = Work(work.embedded + 2 * sorting, work.trained + sorting, seen)
    elif isinstance(method, AccDd):
        cycles = method.steps / method.cycle(rdc.epochs)
        mixed = method.steps * method.network_steps * rdc.batch * sorting / seen
        work = Work(cycles * (sorting + plan.train_images) + mixed, work.trained + mixed, *work[2:])
    if isinstance(method, Synthesis):
        views = rdc.views * plan.dataset.classes * min(plan.images_per_class, rdc.contrast_images)
        work = work._replace(trained=work.trained + 1.4 * method.steps * views)
    return work


def _seconds(plan: AnyPlan, work: Work, network: NetworkSettings) -> float:
    forward = _forward_seconds(network, plan.dataset.shape)
    if plan.recipe.whiten:
        forward += _SECONDS_PER_WHITENING_ENTRY * math.prod(plan.dataset.shape) ** 2
    speed = _speed(network, plan.precision)
    real_loss = _TRAINING / speed
    if isinstance(plan, Plan) and (guard := plan.guard):
        real_loss = _GUARDED_TRAINING[guard.term] / guard.stride + real_loss * (guard.stride > 1)
    first_order = (work.embedded * _EMBEDDING + work.trained * _TRAINING) / speed
    return forward * (first_order + work.real_loss * real_loss + work.twice * _SECOND_ORDER)


def _speed(network: NetworkSettings, precision: Precision) -> float:
    return 1 if network.has_batch_norm else _COMPILED_SPEED[precision]


def training_seconds(plan: Plan, images: int) -> float:
    """Of plain training passes through the condensing network."""
    return _seconds(plan, Work(trained=images), plan.network)


def _evaluation(plan: AnyPlan) -> float:
    wanted, runs = syllabus(plan, plan.recipe), plan.evaluation.runs if plan.evaluation else 0
    return runs * sum(sum(student_seconds(plan, each, each in wanted.results)) for each in wanted.distinct())


def student_seconds(plan: AnyPlan, cohort: Cohort, attacked: bool) -> tuple[float, float]:
    """To train one student, and to examine it."""
    settings, scored = plan.evaluation, plan.scored_images
    assert settings is not None
    images = {"set": plan.set_images, "random": plan.dataset.classes * plan.ipc, "whole": plan.train_images}
    per_view = (
        _TRAINING + (cohort.recipe.labels == "teacher") + settings.adversarial_training * 10 * _GRADIENT
    )
    exams: float = scored
    if attacked:
        attacks = [*plan.attacks, *curve_attacks(plan)[:3]]  # few images are left for the curve's other half
        exams += sum(min(each.images or scored, scored) * _attack_passes(each) for each in attacks)
        if curvature := settings.curvature:
            products = 40 * curvature.images + math.prod(plan.dataset.shape) * curvature.spectrum_images
            exams += products * _HESSIAN_PRODUCT
    forward = _forward_seconds(cohort.network, plan.dataset.shape)
    training = (
        per_view * cohort.recipe.images_seen(images[cohort.data]) / _speed(cohort.network, plan.precision)
    )
    return forward * training, forward * exams / _speed(cohort.network, "float32")


def _attack_passes(attack: Attack) -> float:
    """Most images are wrong or fooled early, and drop out."""
    if attack.name == "square":
        return _ROBUST_SHARE * attack.queries
    if attack.name == "autoattack":  # 1 + 9 runs of APGD, 9 of FAB, and Square
        return _ROBUST_SHARE * (attack.steps * (19 * _GRADIENT + 9) + attack.queries)
    return attack.steps * _GRADIENT / 2


def _forward_seconds(network: NetworkSettings, shape: tuple[int, int, int]) -> float:
    counted = layers(network, shape)
    return (
        _SECONDS_PER_IMAGE + counted.flops * _SECONDS_PER_FLOP + counted.activations * _SECONDS_PER_ACTIVATION
    )
