"""What the report says about the labels and the run. Only here do true labels meet the sorted ones."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from safetensors.numpy import save_file
from torch import Tensor

from decoct.report import AUDIT_IMAGES, Nearest, RdcEpoch, Relabelling
from decoct_core.data.real import UNLABELLED, RealData
from decoct_core.data.selection import Selection
from decoct_core.device import chunks
from decoct_core.neighbours import Neighbours
from decoct_core.randomness import Indices
from decoct_core.robust.golden import Mask
from decoct_core.robust.learner import Learner

_CURVE_POINTS = 200
_AUDITED_PAIRS = 1000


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
