"""Attacks and curvature on one ConvNet-3 that gets about half of CIFAR-10 right.

The plain side gives every image every step in one batch, as torchattacks does. AutoAttack and Square are
pyautoattack's on both sides.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor

from benchmarks.speed.cases import ATTACKS, Case
from benchmarks.speed.plain_parts import plain_network
from decoct.datasets import BUILT_IN
from decoct.planner import make_plan
from decoct.settings.evaluation import CurvatureSettings
from decoct.settings.methods.base import teacher_recipe
from decoct.settings.networks import NetworkSettings
from decoct.settings.recipes import varied
from decoct.spec import parse
from decoct_core.data.dataset import Split
from decoct_core.data.library import Library
from decoct_core.data.real import RealData
from decoct_core.data.whitening import fit_preprocess
from decoct_core.evaluation.attacks import assaults, descend
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.curvature import BoundExam
from decoct_core.evaluation.exam import Exam
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.fusion import fastest_on, least
from decoct_core.randomness import Stream
from decoct_core.training import Trainer

_CIFAR = BUILT_IN["cifar10"]
_TRAINING_STEPS = 250
_PLAIN_BATCH = 250


@cache
def _data(device: torch.device) -> tuple[RealData, Split, Blueprint]:
    dataset = Library.of_this_machine().load(_CIFAR)
    real = RealData(
        dataset.train, fit_preprocess(_CIFAR, dataset.train, None, device), _CIFAR.allowed, device
    )
    return real, dataset.test, Blueprint(NetworkSettings(), _CIFAR, device)


def _fastest(blueprint: Blueprint) -> Blueprint:
    return replace(blueprint, arithmetic=least(fastest_on(blueprint.device), "compiled"))


def trained_weights(device: torch.device) -> dict[str, Tensor]:
    real, _, blueprint = _data(device)
    recipe = varied(teacher_recipe(_TRAINING_STEPS, real.allowed), unit="steps", rate=0.01)
    (trainer := Trainer(_fastest(blueprint).build(Stream(0)), recipe, real, Stream(0))).turn(0)
    return {name: weight.cpu() for name, weight in trainer.network.state_dict().items()}


def steps(case: Case, device: torch.device, weights: dict[str, Tensor], plain: bool) -> Iterator[object]:
    """A step is the whole attack."""
    real, test, blueprint = _data(device)
    network = plain_network(blueprint) if plain else _fastest(blueprint).build(Stream(0))
    network.load_state_dict(weights)
    classifier = Classifier(real.preprocess, network, _PLAIN_BATCH if plain else network.images_per_pass)
    while case.what == "curvature":
        yield BoundExam(classifier, test, CurvatureSettings(images=20), _CIFAR, Stream(0)).step(0)
    (attack,) = make_plan(parse({"dataset": "cifar10", "attacks": [ATTACKS[case.what]]})).attacks
    while True:
        exam = Exam(classifier, test, Stream(0), assaults(attack, _CIFAR.classes), attack.images)
        if plain and attack.name not in ("square", "autoattack"):
            every_step = partial(descend, attack=attack, until_fooled=False)
            assault = exam.assaults[0] if attack.name == "cw" else every_step
            yield assault(classifier, *exam.images(slice(None)), Stream(0))
        else:
            yield [exam.step(index) for index in range(exam.steps)]
