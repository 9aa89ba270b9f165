"""A report's warnings."""

from collections.abc import Iterator

import numpy as np

from decoct.datasets import DatasetInfo
from decoct.plan import Plan
from decoct.report import EvaluationResult, Report
from decoct_core.data.real import RealData

_BLACK_BOX_LEAD = 0.005
_BUDGET_SLACK = 1.15
_ABOVE_CHANCE = 0.05
_HIDDEN = "The students may be hiding their gradients, so trust only the worst case."


def about_classes(plan: Plan, classes: list[str], real: RealData) -> Iterator[str]:
    for label, name in enumerate(classes):
        count = np.count_nonzero(real.labels == label)
        if not count:
            yield f"No training image is labelled {name!r}, so the set has none of that class."
        elif label in real.emptied:
            source = "DivideMix left" if plan.relabel else "RDC's golden set has"
            yield f"{source} no image of class {name!r}, so that class kept its given labels."
        elif count < plan.images_per_class:
            yield f"Class {name!r} has {count} real images for {plan.images_per_class} synthetic ones."


def about_figures(report: Report) -> Iterator[str]:
    if report.plan["effort"] == "quick":
        yield "This is a preview at quick effort. Its figures are not those of the published settings."
    if (budget := report.plan.get("budget")) and report.seconds.making > _BUDGET_SLACK * budget["seconds"]:
        yield (
            f"Making the set took {report.seconds.making:.0f} s, past its budget of {budget['seconds']:g} s."
        )
    if report.plan["dataset"]["digest"]:
        yield from _about_own_data(report, DatasetInfo(**report.plan["dataset"]))
    if report.baseline and report.baseline.gain <= 0:
        yield (
            f"Condensing did not help: students of this set reach {report.evaluations[0].clean.mean:.1%}, "
            f"and those of as many random real images {report.baseline.clean.mean:.1%}."
        )
    for result in report.evaluations:
        if _square_beats_gradients(result):
            yield f"Square fools more images than the gradient attacks do on {result.network}. {_HIDDEN}"
        if result.eps_curve and result.eps_curve[-1].mean > 1 / len(report.dataset.classes) + _ABOVE_CHANCE:
            last = result.eps_curve[-1]
            yield f"At ε = {last.eps:.3g}, PGD still leaves {last.mean:.0%} on {result.network}. {_HIDDEN}"


def _about_own_data(report: Report, dataset: DatasetInfo) -> Iterator[str]:
    if report.evaluations and dataset.test_held_out:
        yield "The test images were held out at import, so their labels are as doubtful as the rest."
    if report.evaluations and dataset.leaks:
        yield f"{dataset.leaks:,} of the test images are training images too, which flatters every accuracy."
    if report.evaluations and dataset.corrected_test_labels:
        yield (
            f"{dataset.corrected_test_labels:,} test labels were corrected. Any taken from an "
            "audit unseen flatter every accuracy."
        )
    if report.nearest and (copies := report.nearest.near_copies):
        yield (
            f"{copies:,} of the set's images are near copies of real ones. Look at "
            "audit.html before you share it."
        )


def _square_beats_gradients(result: EvaluationResult) -> bool:
    """With the same budget, on the same images."""
    for case in result.worst_cases:
        attacks = [result.attacks[number] for number in case.attacks]
        alone = {each.name: accuracy for each, accuracy in zip(attacks, case.alone, strict=True)}
        gradients = [accuracy for name, accuracy in alone.items() if name.startswith(("pgd", "linf", "l2"))]
        one_budget = len({(each.norm, each.eps) for each in attacks}) == 1
        if one_budget and gradients and alone.get("square", 1) < min(gradients) - _BLACK_BOX_LEAD:
            return True
    return any(
        each.after["square"] < each.after["fab-t"] - _BLACK_BOX_LEAD for each in result.attacks if each.after
    )
