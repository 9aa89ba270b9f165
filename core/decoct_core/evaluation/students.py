"""Training fresh networks on a saved set, and scoring them after their last step."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from decoct.condensed import load
from decoct.plan import Plan
from decoct.preprocess import Preprocess
from decoct.report import AttackScore, Curvature, EvaluationResult, Score
from decoct.settings.evaluation import Evaluation
from decoct.settings.flags import Guard
from decoct.settings.networks import NetworkSettings
from decoct_core.data.dataset import Split
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.exam import AttackExam, CurvatureExam, Exam
from decoct_core.evaluation.student import Student
from decoct_core.loop import Driver, Task
from decoct_core.networks.blueprint import Blueprint
from decoct_core.randomness import Stream
from decoct_core.teacher import load_teacher
from decoct_core.training import TensorExamples


@dataclass(frozen=True)
class Candidate:
    trainer: Student
    clean: Exam
    attacks: list[AttackExam]
    curvature: CurvatureExam | None

    def tasks(self) -> list[Task]:
        return [self.trainer, self.clean, *self.attacks, *([self.curvature] if self.curvature else [])]


def evaluate(
    folder: Path, scored: Split, plan: Plan, driver: Driver, device: torch.device
) -> list[EvaluationResult]:
    settings = plan.evaluation
    if settings is None:
        return []
    condensed = load(folder)
    recipe, stored = settings.recipe(condensed.metadata.recipe), condensed.preprocess
    preprocess = (stored if recipe.whiten else Preprocess(stored.mean, stored.std)).to(device)
    labels = condensed.soft_labels if recipe.labels == "soft" else condensed.labels
    assert labels is not None
    examples = TensorExamples(preprocess(condensed.images.to(device)), labels.to(device))
    teacher = load_teacher(folder, device) if recipe.labels == "teacher" else None
    probe_step = Guard().step * plan.dataset.radius_scale

    def enrol(architecture: NetworkSettings, run: int) -> Candidate:
        stream = Stream(plan.seed) / "student" / run
        network = Blueprint(architecture, plan.dataset, device).build(stream)
        classifier = Classifier(preprocess, network, network.images_per_pass)
        return Candidate(
            Student(network, recipe, examples, stream, condensed.step_sizes, teacher),
            Exam(classifier, scored, None, stream),
            [AttackExam(classifier, scored, attack, stream / "attack") for attack in plan.attacks],
            CurvatureExam(classifier, scored, probe_step, stream / "curvature")
            if settings.curvature
            else None,
        )

    cohorts = [[enrol(network, run) for run in range(settings.runs)] for network in settings.networks]
    tasks = [task for cohort in cohorts for student in cohort for task in student.tasks()]
    driver.run("evaluate", tasks, mend="choose a narrower network in evaluation.networks")
    return [_result(*pair, settings) for pair in zip(settings.networks, cohorts, strict=True)]


def _result(
    network: NetworkSettings, students: Sequence[Candidate], settings: Evaluation
) -> EvaluationResult:
    attacks = zip(*(student.attacks for student in students), strict=True)
    return EvaluationResult(
        network=network.name,
        width=network.width,
        departures=network.departures(),
        protocol=settings.protocol,
        recipe=students[0].trainer.recipe,
        split=settings.split,
        clean=Score.of([student.clean.mean() for student in students]),
        attacks=[_attack_score(exams) for exams in attacks],
        curvature=_curvature([student.curvature for student in students if student.curvature]),
    )


def _attack_score(exams: Sequence[AttackExam]) -> AttackScore:
    attack = exams[0].attack.model_dump(include={"name", "norm", "eps", "steps"})
    return AttackScore.of([exam.mean() for exam in exams], images=len(exams[0].rows), **attack)


def _curvature(exams: Sequence[CurvatureExam]) -> Curvature | None:
    if not exams:
        return None
    top, slope, change = (Score.of([exam.mean(figure) for exam in exams]) for figure in range(3))
    return Curvature(
        images=len(exams[0].rows), top_eigenvalue=top, gradient_norm=slope, gradient_change=change
    )
