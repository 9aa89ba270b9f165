"""What the report says about the labels and the run. Only here do true labels meet the sorted ones."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from decoct.plan import Plan
from decoct.report import RdcEpoch, Relabelling
from decoct_core.data.real import UNLABELLED, RealData
from decoct_core.device import chunks
from decoct_core.randomness import Indices
from decoct_core.robust.golden import Mask
from decoct_core.robust.learner import Learner

_CURVE_POINTS = 200


def rdc_epochs(learner: Learner, true_labels: Indices) -> Iterator[RdcEpoch]:
    given_right = learner.real.given == true_labels
    for number in range(learner.sortings):
        clean, labels = learner.clean[number].numpy(), learner.golden[number].numpy()
        golden, right = labels != UNLABELLED, labels == true_labels
        yield RdcEpoch(
            epoch=learner.settings.warmup_epochs + number,
            clean=int(clean.sum()),
            unclean=int((~clean).sum()),
            relabelled=int((golden & ~clean).sum()),
            golden=int(golden.sum()),
            leftover=int((~golden).sum()),
            clean_precision=_share(given_right[clean]),
            clean_recall=_share(clean[given_right]),
            relabelling_accuracy=_share(right[golden & ~clean]),
            golden_accuracy=_share(right[golden]),
        )


def relabelling(real: RealData, true_labels: Indices) -> Relabelling:
    return Relabelling(
        changed=int((real.labels != real.given).sum()), accuracy=(real.labels == true_labels).mean()
    )


def _share(mask: Mask) -> float | None:
    return float(mask.mean()) if len(mask) else None


def loss_curve(losses: Tensor) -> list[tuple[int, float]]:
    parts = chunks(len(losses), -(-len(losses) // _CURVE_POINTS))
    return [(part.stop, float(losses[part].mean())) for part in parts]


def warnings(plan: Plan, classes: list[str], real: RealData) -> Iterator[str]:
    if plan.effort == "quick":
        yield "This is a preview at quick effort. Its figures are not those of the published settings."
    for label, name in enumerate(classes):
        count = np.count_nonzero(real.labels == label)
        if not count:
            yield f"No training image is labelled {name!r}, so the set has none of that class."
        elif label in real.emptied:
            source = "DivideMix left" if plan.relabel else "RDC's golden set has"
            yield f"{source} no image of class {name!r}, so that class kept its given labels."
        elif count < plan.images_per_class:
            yield f"Class {name!r} has {count} real images for {plan.images_per_class} synthetic ones."
