"""A student with the exams that it sits, and what those of one kind add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

import numpy as np
import torch

from decoct.cohorts import curve_attacks
from decoct.plan import AnyPlan
from decoct.report import AttackScore, Curvature, CurvePoint, EvaluationResult, Score, WorstCase
from decoct.settings.attacks import Attack
from decoct_core.data.dataset import Split
from decoct_core.evaluation.attacks import assaults, descend
from decoct_core.evaluation.autoattack import reported_name
from decoct_core.evaluation.curvature import TERMS, BoundExam, SpectrumExam
from decoct_core.evaluation.exam import Exam
from decoct_core.evaluation.student import Student
from decoct_core.loop import Task

_SLOW_BLOCK_SIZE = 100  # so that a checkpoint comes every minute or two on a CPU


@dataclass
class Candidate:
    student: Student
    clean: Exam
    attacks: list[Exam] = field(default_factory=list)
    curve: Exam | None = None
    curvature: tuple[BoundExam, SpectrumExam] | None = None
    training_seconds: float = 0

    def enter_for_all(self, plan: AnyPlan, scored: Split) -> None:
        classifier, stream = self.student.classifier, self.student.stream
        for attack in plan.attacks:
            block_size = _SLOW_BLOCK_SIZE if attack.name in ("square", "autoattack") else 500
            parts = assaults(attack, plan.dataset.classes)
            self.attacks.append(Exam(classifier, scored, stream / "attack", parts, attack.images, block_size))
        if curve := curve_attacks(plan):
            rising = {str(each.eps): partial(descend, attack=each) for each in curve}
            self.curve = Exam(classifier, scored, stream / "curve", rising, curve[0].images)
        if settings := plan.evaluation and plan.evaluation.curvature:
            bound = BoundExam(classifier, scored, settings, plan.dataset, stream / "curvature")
            self.curvature = bound, SpectrumExam(classifier, scored, settings, stream)

    def exams(self) -> list[Task]:
        return [self.clean, *self.attacks, *([self.curve] if self.curve else []), *(self.curvature or ())]


def clean_score(candidates: Sequence[Candidate]) -> Score:
    return Score.of([each.clean.accuracy() for each in candidates])


def result_of(candidates: Sequence[Candidate], plan: AnyPlan) -> EvaluationResult:
    settings, first = plan.evaluation, candidates[0]
    assert settings is not None
    network, by_class = first.student.network.settings, _by_class(candidates, plan.dataset.classes)
    attacks = list(zip(plan.attacks, zip(*(each.attacks for each in candidates), strict=True), strict=True))
    return EvaluationResult(
        network=network.name,
        width=network.width,
        departures=network.departures(),
        protocol=settings.protocol,
        recipe=first.student.recipe,
        adversarial_training=settings.adversarial_training,
        split=settings.split,
        training_seconds=Score.of([each.training_seconds for each in candidates]),
        clean=clean_score(candidates),
        balanced=Score.of(np.nanmean(by_class, 1).tolist()),
        per_class=[None if np.isnan(each) else each for each in by_class.mean(0)],
        attacks=[_attack_score(attack, exams, plan.dataset.classes) for attack, exams in attacks],
        worst_cases=list(_worst_cases(candidates, plan.attacks)),
        eps_curve=list(_curve([each.curve for each in candidates if each.curve], curve_attacks(plan))),
        curvature=_curvature([each.curvature for each in candidates if each.curvature]),
    )


def _by_class(candidates: Sequence[Candidate], classes: int) -> np.ndarray:
    """Students×classes, with NaN for a class that has no image to score."""
    labels = candidates[0].clean.scored.labels[candidates[0].clean.rows]
    counts = np.bincount(labels, minlength=classes)
    right = np.stack([np.bincount(labels, each.clean.standing().numpy(), classes) for each in candidates])
    return np.asarray(right / np.where(counts, counts, np.nan))


def _attack_score(attack: Attack, exams: Sequence[Exam], classes: int) -> AttackScore:
    distortions = torch.cat([each.distortion[each.standing(0) & ~each.standing()] for each in exams])
    parts = {
        name: fmean(each.accuracy(done) for each in exams)
        for done, name in enumerate(exams[0].names, start=1)
    }
    return AttackScore.of(
        [each.accuracy() for each in exams],
        name=reported_name(attack, classes),
        norm=attack.norm,
        eps=attack.eps if attack.is_bounded else None,
        steps=attack.queries if attack.name == "square" else attack.steps,
        images=len(exams[0].rows),
        after=parts if attack.name == "autoattack" else {},
        distortion=None if attack.is_bounded or not len(distortions) else float(distortions.mean()),
    )


def _worst_cases(candidates: Sequence[Candidate], attacks: Sequence[Attack]) -> Iterator[WorstCase]:
    """Over all the attacks, and over those of each budget. A smaller sample is the start of a larger one."""
    budgets: dict[tuple[str, float], list[int]] = {}
    for number, attack in enumerate(attacks):
        if attack.is_bounded:
            budgets.setdefault((attack.norm, attack.eps), []).append(number)
    for group in dict.fromkeys(map(tuple, [range(len(attacks)), *budgets.values()])):
        if len(group) > 1:
            images = min(len(candidates[0].attacks[number].rows) for number in group)
            standing = torch.stack(
                [torch.stack([each.attacks[n].standing()[:images] for n in group]) for each in candidates]
            )
            alone = standing.double().mean((0, 2)).tolist()
            runs = standing.all(1).double().mean(1).tolist()
            yield WorstCase.of(runs, attacks=list(group), images=images, alone=alone)


def _curve(exams: Sequence[Exam], attacks: Sequence[Attack]) -> Iterator[CurvePoint]:
    for done, eps in enumerate([0, *(each.eps for each in attacks)] if attacks else []):
        runs = [each.accuracy(done) for each in exams]
        yield CurvePoint.of(runs, norm=attacks[0].norm, eps=eps, images=len(exams[0].rows))


def _curvature(exams: Sequence[tuple[BoundExam, SpectrumExam]]) -> Curvature | None:
    if not exams:
        return None
    terms = torch.stack([bound.terms for bound, _ in exams]).T.tolist()
    return Curvature(
        images=len(exams[0][0].rows),
        radius=exams[0][0].adversary.eps,
        spectrum_images=exams[0][1].steps,
        eigenvalues=[
            float(f"{each:.5g}") for each in torch.stack([each.eigenvalues for _, each in exams]).mean(0)
        ],
        **{name: Score.of(runs) for name, runs in zip(TERMS, terms, strict=True)},
    )
