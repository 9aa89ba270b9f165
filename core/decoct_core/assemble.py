"""Builds a method and its seams from a plan. This is the only reader of `guard`, `rdc` and `relabel`."""

import hashlib

import torch

from decoct.plan import Plan
from decoct.settings.flags import Rdc
from decoct.settings.methods.base import Synthesis
from decoct.settings.methods.gradients import AccDd
from decoct.settings.methods.means import Dm, Idm
from decoct.settings.methods.unrolled import Dd, Trajectories
from decoct.settings.recipes import Recipe, varied
from decoct_core.data.dataset import Split
from decoct_core.data.real import RealData
from decoct_core.data.whitening import fit_preprocess
from decoct_core.loop import Driver, digest
from decoct_core.losses import Loss, plain_loss
from decoct_core.methods.registry import REGISTRY
from decoct_core.methods.seams import Method, Seams
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.perturbed import Perturbed
from decoct_core.networks.sources import Frozen, Networks, Online
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream
from decoct_core.robust.contrast import GoldenContrast
from decoct_core.robust.dividemix import Cleaning
from decoct_core.robust.guard import GuardedLoss
from decoct_core.robust.learner import Learner, Learning

# What RDC's network does not depend on, so that jobs which differ only there share it.
_CONTRAST_SETTINGS = {
    "mix",
    "temperature",
    "views",
    "features",
    "contrast_images",
    "contrast_weight",
    "contrast_scale",
}


class Assembly:
    """All that it knows of the data is `given`: no test image and no true label can reach a method."""

    def __init__(self, plan: Plan, given: Split, driver: Driver, device: torch.device) -> None:
        self.plan, self.given, self.driver, self.stream = plan, given, driver, Stream(plan.seed)
        self.preprocess = fit_preprocess(plan.dataset, given, plan.method.ridge, device)
        self.real = RealData(given, self.preprocess, plan.dataset.flip, device)
        self.blueprint = Blueprint(plan.network, plan.dataset, device)
        self.real_loss: Loss = GuardedLoss(plan.guard, self.preprocess) if plan.guard else plain_loss
        self.learner: Learner | None = None
        self._learns_alongside = isinstance(plan.method, Idm | AccDd)

    def relabel(self) -> None:
        """The real data takes DivideMix's labels, or RDC's: now, or while the method condenses."""
        plan, stream = self.plan, self.stream / "learner"
        if plan.relabel:
            # Never whitened, so that every method gets the same labels.
            device = self.real.device
            real = RealData(
                self.given, fit_preprocess(plan.dataset, self.given, None, device), self.real.flip, device
            )
            cleaning = Cleaning(
                Blueprint(plan.relabel.network, plan.dataset, device), plan.relabel, real, stream
            )
            self.driver.run(
                "relabel", [cleaning], mend="lower relabel.rate", cache_as=self._digest(plan.relabel)
            )
            self.real.relabel(cleaning.labels.numpy())
        if plan.rdc:
            loss = self.real_loss if self._learns_alongside else plain_loss
            network, recipe = self.blueprint.build(stream), self._learner_recipe(plan.rdc)
            self.learner = Learner(network, plan.rdc, recipe, self.real, stream, loss)
            if not self._learns_alongside:
                name = self._digest(
                    plan.network, plan.method.ridge, plan.rdc.model_dump(exclude=_CONTRAST_SETTINGS)
                )
                self.driver.run("relabel", [self.learner], mend="lower rdc.rate", cache_as=name)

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
        rates += (
            ["method.step_size or method.step_size_rate"] if isinstance(method, Dd | Trajectories) else []
        )
        rates += ["rdc.rate"] if self.plan.rdc and self._learns_alongside else []
        rates += ["guard.weight"] if self.plan.guard else []
        return f"lower {' or '.join(rates)}"

    def _learner_recipe(self, rdc: Rdc) -> Recipe:
        method, flip = self.plan.method, self.real.flip
        if not isinstance(method, AccDd):
            return rdc.recipe(flip)
        cycle = rdc.epochs * method.steps_per_network * method.network_steps
        return varied(
            method.network_recipe(flip), length=cycle, batch=rdc.batch, rate=rdc.rate, schedule=rdc.schedule
        )

    def _networks(self) -> Networks:
        method, guard, learner, workshop = self.plan.method, self.plan.guard, self.learner, self._workshop()
        if learner and isinstance(method, Idm):
            return Learning(learner, method.steps)
        if learner and isinstance(method, AccDd):
            return Perturbed(method, workshop, learner, learner.settings.epochs * method.steps_per_network)
        if guard and isinstance(method, Dm):
            recipe, count = guard.pool_recipe(self.real.flip), guard.pool_networks
            if guard.pool == "online":
                return Online([workshop.trainer(recipe, workshop.stream / number) for number in range(count)])
            return Frozen(workshop.trained(recipe, count))
        return REGISTRY[type(method)].supply(method, workshop)

    def _workshop(self) -> Workshop:
        plan = self.plan
        labels = hashlib.sha256(self.real.labels.tobytes()).hexdigest()
        origin = self._digest(labels, plan.network, plan.method.ridge, plan.guard)
        mend = "lower guard.weight" if plan.guard else "choose a narrower network, or one with a norm"
        return Workshop(
            self.blueprint, self.real, self.real_loss, self.stream / "networks", self.driver, origin, mend
        )

    def _digest(self, *settings: object) -> str:
        """Of what is trained on the real data, which the synthetic images never affect."""
        return digest(self.given.digest, self.plan.dataset, self.plan.seed, *settings)
