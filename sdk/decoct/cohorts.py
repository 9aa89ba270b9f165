"""The kinds of student that an evaluation trains. Those of one kind differ only in their seed."""

from typing import Literal, NamedTuple

from decoct.plan import AnyPlan, Plan, ScoringPlan
from decoct.settings.attacks import Attack, pgd_of, preset_radius
from decoct.settings.networks import NetworkSettings
from decoct.settings.recipes import Recipe, varied

_CURVE_RADII = (0.25, 0.5, 1, 2, 4, 8)  # times that of the norm's preset
_CURVE_IMAGES = 500


class Cohort(NamedTuple):
    data: Literal["set", "random", "whole"]
    network: NetworkSettings
    recipe: Recipe


class Syllabus(NamedTuple):
    """`results` face the attacks. `controls` are only scored on clean images, to compare with the first."""

    results: list[Cohort]
    controls: dict[str, Cohort]

    def distinct(self) -> list[Cohort]:
        everyone = [*self.results, *self.controls.values()]
        return [each for index, each in enumerate(everyone) if each not in everyone[:index]]


def syllabus(plan: AnyPlan, native: Recipe) -> Syllabus:
    settings = plan.evaluation
    if settings is None:
        return Syllabus([], {})
    recipe, first = settings.recipe(native), settings.networks[0]
    # A recipe with soft labels or a fixed order suits neither hard labels nor other data.
    portable = recipe.labels == "hard" and recipe.shuffle
    hard = recipe if portable else settings.recipe(native, "short" if plan.effort == "quick" else "standard")
    whole = varied(hard, length=settings.whole_epochs, unit="epochs", rate=Recipe().rate)
    if isinstance(plan, ScoringPlan) and plan.source is None:
        return Syllabus(
            [Cohort("whole", each, recipe if settings.epochs else whole) for each in settings.networks], {}
        )

    controls = {}
    if settings.ranking or (settings.baseline and not _is_the_baseline(plan)):
        controls["random"] = Cohort("random", first, recipe)
    if settings.ranking:
        bare = varied(recipe, augmentation="none", mix="none")
        augmented = recipe if recipe != bare else varied(recipe, augmentation="dsa")
        controls |= {"whole": Cohort("whole", first, whole), "hard": Cohort("set", first, hard)}
        for name, each in (("augmented", augmented), ("bare", bare)):
            controls |= {name: Cohort("set", first, each), f"{name} random": Cohort("random", first, each)}
    return Syllabus([Cohort("set", each, recipe) for each in settings.networks], controls)


def _is_the_baseline(plan: AnyPlan) -> bool:
    if not isinstance(plan, Plan):
        return False
    return plan.method.name == "random" and plan.method.tiles == 1 and not (plan.rdc or plan.relabel)


def curve_attacks(plan: AnyPlan) -> list[Attack]:
    """PGD at growing radii, in the norm of the first attack that has one."""
    norm = next((each.norm for each in plan.attacks if each.is_bounded), None)
    if norm is None or plan.evaluation is None or not plan.evaluation.eps_curve:
        return []
    radius = preset_radius(plan.dataset, norm)
    return [
        pgd_of(plan.dataset, norm=norm, eps=times * radius, images=_CURVE_IMAGES) for times in _CURVE_RADII
    ]
