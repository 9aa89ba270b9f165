"""What each kind of student learns from: the saved set, as many random real images, or all the real data."""

from pathlib import Path

import torch

from decoct.artifact import CONDENSED_FILE
from decoct.cohorts import Cohort
from decoct.condensed import load
from decoct.plan import AnyPlan
from decoct.preprocess import Preprocess
from decoct.settings.attacks import pgd_of
from decoct.settings.recipes import varied
from decoct_core.data.dataset import Split
from decoct_core.data.real import RealData
from decoct_core.data.whitening import fit_preprocess
from decoct_core.evaluation.student import Course
from decoct_core.losses import one_hot
from decoct_core.randomness import Stream
from decoct_core.teacher import load_teacher
from decoct_core.training import Examples, TensorExamples


class Courses:
    def __init__(self, folder: Path, given: Split, plan: AnyPlan, device: torch.device) -> None:
        self.folder, self.given, self.plan, self.device = folder, given, plan, device
        self.condensed = load(folder) if (folder / CONDENSED_FILE).exists() else None
        self.native = (
            varied(self.condensed.metadata.recipe, **plan.recipe.allowed) if self.condensed else plan.recipe
        )

    def of(self, cohort: Cohort) -> Course:
        recipe, condensed, evaluation = cohort.recipe, self.condensed, self.plan.evaluation
        stored = (
            condensed.preprocess
            if condensed
            else fit_preprocess(self.plan.dataset, self.given, None, self.device)
        )
        preprocess = (stored if recipe.whiten else Preprocess(stored.mean, stored.std)).to(self.device)
        return Course(
            self._examples(cohort, preprocess),
            preprocess,
            step_sizes=condensed.step_sizes if condensed and recipe.schedule == "learned" else None,
            teacher=load_teacher(self.folder, self.device) if recipe.labels == "teacher" else None,
            adversary=pgd_of(self.plan.dataset) if evaluation and evaluation.adversarial_training else None,
        )

    def _examples(self, cohort: Cohort, preprocess: Preprocess) -> Examples:
        if cohort.data == "set":
            assert self.condensed is not None
            labels = self.condensed.soft_labels if cohort.recipe.labels == "soft" else self.condensed.labels
            assert labels is not None
            return TensorExamples(preprocess(self.condensed.images.to(self.device)), labels.to(self.device))
        real = RealData(self.given, preprocess, self.plan.dataset.allowed, self.device)
        if cohort.data == "whole":
            return real
        # One of each class at a time, for a recipe that does not shuffle.
        inputs, labels = real.take(
            real.by_class(Stream(self.plan.seed) / "baseline", self.plan.ipc).T.ravel()
        )
        if cohort.recipe.loss == "squared":
            labels = one_hot(labels, self.plan.dataset.classes) - 1 / self.plan.dataset.classes
        return TensorExamples(inputs, labels)
