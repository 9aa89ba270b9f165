"""What the report says about the labels and the run. Only here do true labels meet the sorted ones."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from torch import Tensor

from decoct.report import AUDIT_IMAGES, Nearest, RdcEpoch, Relabelling
from decoct_core.assemble import Sorting
from decoct_core.data.dataset import Dataset
from decoct_core.data.real import UNLABELLED
from decoct_core.data.selection import Selection
from decoct_core.device import chunks
from decoct_core.neighbours import Neighbours
from decoct_core.randomness import Indices
from decoct_core.robust.golden import Mask
from decoct_core.robust.learner import Learner
from decoct_core.suspects import write_suspects

_CURVE_POINTS = 200
_AUDITED_PAIRS = 1000
_UNKNOWN_PURITY = dict.fromkeys(
    ("clean_precision", "clean_recall", "relabelling_accuracy", "golden_accuracy")
)


def about_labels(sorting: Sorting, dataset: Dataset, data: Selection, out: Path) -> dict[str, Any]:
    """Its part of the report, where the labels were sorted or audited."""
    plan, real, found = sorting.plan, sorting.real, dict[str, Any]()
    if sorting.learner:
        epochs = rdc_epochs(sorting.learner, data.true_labels)
        found["rdc"] = [
            each if plan.knows_true_labels else each.model_copy(update=_UNKNOWN_PURITY) for each in epochs
        ]
    if plan.relabel:
        accuracy = (real.labels == data.true_labels).mean() if plan.knows_true_labels else None
        found["relabelling"] = Relabelling(changed=int((real.labels != real.given).sum()), accuracy=accuracy)
    if sorting.judge:
        found["labels"] = write_suspects(sorting.judge, plan, dataset, data, out)
    return found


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


def _share(mask: Mask) -> float | None:
    return float(mask.mean()) if len(mask) else None


def loss_curve(losses: Tensor) -> list[tuple[int, float]]:
    parts = chunks(len(losses), -(-len(losses) // _CURVE_POINTS))
    return [(part.stop, float(losses[part].mean())) for part in parts]


def nearest(neighbours: Neighbours, data: Selection, out: Path) -> Nearest:
    """The closest pairs go into a file of their own, for the audit page."""
    closest = np.argsort(neighbours.ratios, kind="stable")[:_AUDITED_PAIRS]
    real = data.given[neighbours.rows[closest]]
    pairs = {
        "positions": closest,
        "ratios": neighbours.ratios[closest],
        "images": real.images,
        "labels": real.labels,
    }
    save_file({name: np.ascontiguousarray(each) for name, each in pairs.items()}, out / AUDIT_IMAGES)
    ratios = neighbours.ratios.tolist()
    return Nearest(near_copies=neighbours.copies, least_ratio=min(ratios), median_ratio=median(ratios))
