"""Training fresh networks on a saved set, and scoring them after their last step."""

from pathlib import Path
from typing import NamedTuple

import torch

from decoct.cohorts import Cohort, syllabus
from decoct.estimate import student_seconds
from decoct.plan import AnyPlan
from decoct.report import Baseline, EvaluationResult, Ranking
from decoct_core.data.selection import Selection
from decoct_core.evaluation.candidate import Candidate, clean_score, result_of
from decoct_core.evaluation.courses import Courses
from decoct_core.evaluation.exam import Exam
from decoct_core.evaluation.ranking import ranking
from decoct_core.evaluation.student import Student
from decoct_core.loop import Driver, digest, parts
from decoct_core.networks.blueprint import Blueprint
from decoct_core.randomness import Stream

_MEND = "use the protocol standard, or another network in evaluation.networks"


class Marks(NamedTuple):
    evaluations: list[EvaluationResult]
    baseline: Baseline | None = None
    ranking: Ranking | None = None


def evaluate(folder: Path, data: Selection, plan: AnyPlan, driver: Driver, device: torch.device) -> Marks:
    settings = plan.evaluation
    if settings is None:
        return Marks([])
    courses = Courses(folder, data.given, plan, device)
    wanted = syllabus(plan, courses.native)
    cohorts = wanted.distinct()
    costs = [student_seconds(plan, each, each in wanted.results) for each in cohorts]
    turns = parts([seconds for pair in costs for seconds in pair * settings.runs])

    def sit(cohort: Cohort) -> list[Candidate]:
        course, candidates = courses.of(cohort), []
        blueprint = Blueprint(cohort.network, plan.dataset, device, plan.arithmetic)
        # A student of real images does not depend on the set, so other jobs can use it.
        shared = cohort.data != "set" and digest(
            data.given.digest,
            plan.dataset,
            plan.seed,
            plan.arithmetic,
            cohort,
            course.digest(),
            cohort.data == "random" and plan.ipc,
        )
        for run in range(settings.runs):
            stream = Stream(plan.seed) / "student" / run
            student = Student(blueprint.build(stream), cohort.recipe, course, stream)
            candidates.append(candidate := Candidate(student, Exam(student.classifier, data.scored, stream)))
            if cohort in wanted.results:
                candidate.enter_for_all(plan, data.scored)
            name = f"{shared}-{run}" if shared else None
            trained = driver.run("evaluate", [student], mend=_MEND, cache_as=name, part=next(turns))
            candidate.training_seconds = trained.seconds
            # By default a GPU's convolutions keep ten bits of each float, which could hide a gradient.
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                driver.run("evaluate", candidate.exams(), mend=_MEND, part=next(turns))
        return candidates

    examined = [sit(cohort) for cohort in cohorts]
    evaluations = [result_of(examined[cohorts.index(each)], plan) for each in wanted.results]
    controls = {name: clean_score(examined[cohorts.index(each)]) for name, each in wanted.controls.items()}
    if not controls:
        return Marks(evaluations)
    accuracy = evaluations[0].clean.mean
    baseline = Baseline(clean=controls["random"], gain=accuracy - controls["random"].mean)
    means = {name: score.mean for name, score in controls.items()}
    return Marks(evaluations, baseline, ranking(accuracy, means) if settings.ranking else None)
