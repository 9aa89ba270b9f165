"""Builds a method and its seams from a plan. This is the only reader of the `guard` and `rdc` flags."""

from collections.abc import Callable
from typing import Any

import torch

from decoct.plan import Plan
from decoct.settings.methods import Auto, Dc, Dm, Idm, MethodSettings, RandomSelection, Synthesis
from decoct.settings.recipes import Recipe
from decoct_core.data.dataset import Split
from decoct_core.data.real import RealData
from decoct_core.data.whitening import fit_preprocess
from decoct_core.loop import Driver, Task, digest
from decoct_core.methods.auto import SnapshotMatching, Snapshots
from decoct_core.methods.dc import GradientMatching
from decoct_core.methods.dm import DistributionMatching
from decoct_core.methods.idm import ImprovedDistributionMatching
from decoct_core.methods.random import Random
from decoct_core.methods.seams import Method, Seams
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.sources import Fresh, Frozen, Networks, Pool, Teacher
from decoct_core.randomness import Stream
from decoct_core.robust.contrast import GoldenContrast
from decoct_core.robust.guard import GuardedLoss
from decoct_core.robust.learner import Learner, Learning
from decoct_core.training import Loss, Trainer, cross_entropy

REGISTRY: dict[type[MethodSettings], Callable[[Any, int, Seams, Stream], Method]] = {
    Auto: SnapshotMatching,
    Dc: GradientMatching,
    Dm: DistributionMatching,
    Idm: ImprovedDistributionMatching,
    RandomSelection: Random,
}

# What RDC's network does not depend on, so that jobs which differ only there share it.
_CONTRAST_SETTINGS = {"mix", "temperature", "views", "contrast_images", "contrast_weight", "contrast_scale"}


class Assembly:
    """All that it knows of the data is `given`: no test image and no true label can reach a method."""

    def __init__(self, plan: Plan, given: Split, driver: Driver, device: torch.device) -> None:
        self.plan, self.given, self.driver, self.stream = plan, given, driver, Stream(plan.seed)
        ridge = plan.method.whitening if isinstance(plan.method, Idm) else None
        self.preprocess = fit_preprocess(plan.dataset, given, ridge, device)
        self.real = RealData(given, self.preprocess, plan.dataset.flip, device)
        self.blueprint = Blueprint(plan.network, plan.dataset, device)
        self.real_loss: Loss = GuardedLoss(plan.guard, self.preprocess) if plan.guard else cross_entropy
        self.learner: Learner | None = None

    def relabel(self) -> None:
        """With `rdc`, the real data becomes the golden set: now, or for IDM while it condenses."""
        if self.plan.rdc is None:
            return
        alongside, stream = isinstance(self.plan.method, Idm), self.stream / "learner"
        loss = self.real_loss if alongside else cross_entropy
        self.learner = Learner(self.blueprint.build(stream), self.plan.rdc, self.real, stream, loss)
        if not alongside:
            self.driver.run("relabel", [self.learner], mend="lower rdc.rate", cache_as=self._digest())

    def method(self) -> Method:
        """Trains first whatever networks the method needs."""
        settings = self.plan.method
        contrast = GoldenContrast(self.learner) if self.learner else None
        seams = Seams(self.real, self._networks(), self.real_loss, contrast)
        return REGISTRY[type(settings)](settings, self.plan.ipc, seams, self.stream / "method")

    def mend(self) -> str:
        """What to change when the condensing diverges."""
        method = self.plan.method
        rates = [f"method.image_rate (now {method.image_rate:g})"] if isinstance(method, Synthesis) else []
        rates += ["rdc.rate"] if self.plan.rdc and isinstance(method, Idm) else []
        rates += ["guard.weight"] if self.plan.guard else []
        return f"lower {' or '.join(rates)}"

    def _networks(self) -> Networks:
        method, guard, flip = self.plan.method, self.plan.guard, self.plan.dataset.flip
        stream = self.stream / "networks"
        if isinstance(method, Idm):
            if self.learner:
                return Learning(self.learner, method.steps)
            return Pool(method, lambda member: self._trainer(method.network_recipe(flip), member), stream)
        if isinstance(method, Auto):
            recipe = method.teacher_recipe(flip)
            trainers = [self._trainer(recipe, stream / number) for number in range(method.teachers)]
            teachers = [Teacher(trainer, method.snapshots) for trainer in trainers]
            kept = [snapshot for teacher in teachers for snapshot in teacher.snapshots]
            snapshots = Snapshots(kept, self.real, method, stream / "means")
            self._prepare([*teachers, snapshots], recipe, method.snapshots, method.mean_images)
            return snapshots
        if isinstance(method, Dm) and guard:
            recipe = guard.pool_recipe(flip)
            trainers = [self._trainer(recipe, stream / number) for number in range(guard.pool_networks)]
            self._prepare([*trainers], recipe)
            return Frozen([trainer.network for trainer in trainers])
        return Fresh(self.blueprint.build(stream))

    def _trainer(self, recipe: Recipe, stream: Stream) -> Trainer:
        return Trainer(self.blueprint.build(stream), recipe, self.real, stream, self.real_loss)

    def _prepare(self, tasks: list[Task], *settings: object) -> None:
        name = self._digest(self.plan.method.name, self.plan.guard, len(tasks), *settings)
        mend = "lower guard.weight" if self.plan.guard else "choose a narrower network"
        self.driver.run("prepare", tasks, mend=mend, cache_as=name)

    def _digest(self, *settings: object) -> str:
        """Of a network that is trained on the real data, which the synthetic images never affect."""
        plan = self.plan
        rdc = plan.rdc and plan.rdc.model_dump(exclude=_CONTRAST_SETTINGS)
        return digest(self.given.digest, plan.dataset, plan.network, plan.seed, rdc, *settings)
