"""Builds a method and its seams from a plan. This is the only reader of `guard`, `rdc` and `relabel`."""

import hashlib

import torch

from decoct.plan import AuditPlan, Plan, SortingPlan
from decoct.settings.flags import Rdc
from decoct.settings.methods.base import Ridge, Synthesis
from decoct.settings.methods.gradients import AccDd
from decoct.settings.methods.means import Dm, Idm
from decoct.settings.methods.unrolled import Dd, Trajectories
from decoct.settings.recipes import varied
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
from decoct_core.robust.audit import Auditor, Judge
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


class Sorting:
    """All that it knows of the data is `given`: no test image and no true label can reach what it trains."""

    sorts_alongside = False

    def __init__(
        self,
        plan: SortingPlan,
        given: Split,
        driver: Driver,
        device: torch.device,
        ridge: Ridge | None = None,
    ) -> None:
        self.plan, self.given, self.driver, self.stream, self.ridge = (
            plan,
            given,
            driver,
            Stream(plan.seed),
            ridge,
        )
        self.preprocess = fit_preprocess(plan.dataset, given, ridge, device)
        self.real = RealData(given, self.preprocess, plan.dataset.allowed, device)
        self.blueprint = Blueprint(plan.network, plan.dataset, device, plan.arithmetic)
        self.learner: Learner | None = None
        self.judge: Judge | None = None  # of the labels, once all its training is done

    def relabel(self) -> None:
        """The real data takes DivideMix's labels, or RDC's: now, or while the method condenses."""
        plan, stream, device = self.plan, self.stream / "learner", self.real.device
        if plan.relabel:
            # Never whitened, so that every method gets the same labels.
            real = RealData(
                self.given, fit_preprocess(plan.dataset, self.given, None, device), self.real.allowed, device
            )
            cleaning = Cleaning(
                Blueprint(plan.relabel.network, plan.dataset, device, plan.arithmetic),
                plan.relabel,
                real,
                stream,
            )
            self.driver.run(
                "relabel", [cleaning], mend="lower relabel.rate", cache_as=self._digest(plan.relabel)
            )
            self.real.relabel(cleaning.labels.numpy())
            self.judge = Judge([peer.network for peer in cleaning.peers], real)
        elif plan.rdc:
            self.learner = self._learner(plan.rdc, stream)
            if not self.sorts_alongside:
                name = self._digest(plan.network, self.ridge, plan.rdc.model_dump(exclude=_CONTRAST_SETTINGS))
                self.driver.run("relabel", [self.learner], mend="lower rdc.rate", cache_as=name)
            self.judge = Judge([self.learner.network], self.real)
        elif isinstance(plan, AuditPlan) and plan.audit:
            auditor = Auditor(
                self.blueprint.build(stream), plan.audit.recipe(self.real.allowed), self.real, stream
            )
            self.driver.run(
                "relabel",
                [auditor],
                mend="choose another network",
                cache_as=self._digest(plan.network, plan.audit),
            )
            self.judge = Judge([auditor.network], self.real, auditor.probabilities())

    def _learner(self, rdc: Rdc, stream: Stream) -> Learner:
        return Learner(
            self.blueprint.build(stream), rdc, rdc.recipe(self.real.allowed), self.real, stream, plain_loss
        )

    def _digest(self, *settings: object) -> str:
        """Of what is trained on the real data, which the synthetic images never affect."""
        dataset = self.plan.dataset.model_dump(exclude={"name", "id"})
        return digest(self.given.digest, dataset, self.plan.seed, self.plan.arithmetic, *settings)


class Assembly(Sorting):
    plan: Plan

    def __init__(self, plan: Plan, given: Split, driver: Driver, device: torch.device) -> None:
        super().__init__(plan, given, driver, device, plan.method.ridge)
        self.real_loss: Loss = GuardedLoss(plan.guard, self.preprocess) if plan.guard else plain_loss
        self.sorts_alongside = plan.method.sorts_alongside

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
        rates += ["rdc.rate"] if self.plan.rdc and self.sorts_alongside else []
        rates += ["guard.weight"] if self.plan.guard else []
        return f"lower {' or '.join(rates)}"

    def _learner(self, rdc: Rdc, stream: Stream) -> Learner:
        method, recipe = self.plan.method, rdc.recipe(self.real.allowed)
        if isinstance(method, AccDd):
            length = method.cycle(rdc.epochs) * method.network_steps
            own = rdc.model_dump(include={"batch", "rate", "schedule"})
            recipe = varied(method.network_recipe(self.real.allowed), length=length, **own)
        loss = self.real_loss if self.sorts_alongside else plain_loss
        return Learner(self.blueprint.build(stream), rdc, recipe, self.real, stream, loss)

    def _networks(self) -> Networks:
        method, guard, learner, workshop = self.plan.method, self.plan.guard, self.learner, self._workshop()
        if learner and isinstance(method, Idm):
            return Learning(learner, method.steps)
        if learner and isinstance(method, AccDd):
            return Perturbed(method, workshop, learner, method.cycle(learner.settings.epochs))
        if guard and isinstance(method, Dm):
            recipe, count = guard.pool_recipe(self.real.allowed), guard.pool_networks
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
