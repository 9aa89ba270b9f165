"""RDC as its paper has it, against each of the three ways in which its published code differs.

python -m benchmarks.rdc_forms
"""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.claims import NARROW, SEEDS, print_table, students
from decoct_core.data.real import RealData
from decoct_core.randomness import Indices, sample
from decoct_core.robust import contrast
from decoct_core.robust.learner import Learner
from decoct_core.robust.semi_supervised import prior_loss
from decoct_core.training import Trainer


def of_given_class(real: RealData, position: int, draw: np.random.Generator, count: int) -> Indices:
    rows = np.flatnonzero(real.given == real.classes[position])
    return rows[sample(draw, len(rows), count)]


def live_terms_only(learner: Learner, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Iterator[Tensor]:
    """CE(f(m·x + (1 − m)·u), y) + L_reg."""
    if not learner.sortings or not len(learner.leftovers):
        yield from Trainer.losses(learner, inputs, labels)
        return
    leftovers, _, share, _ = extras
    with torch.no_grad():
        list(Trainer.losses(learner, inputs, labels))  # counts the accuracy
    logits = learner.network(torch.lerp(leftovers, inputs, share))
    yield F.cross_entropy(logits, labels) + prior_loss(logits, learner.prior)


FORMS: dict[str, AbstractContextManager[Any]] = {
    "The paper's": nullcontext(),
    "Matching by the given labels": patch.object(RealData, "of_class", of_given_class),
    "The contrast within each class": patch.object(contrast, "_CLASSES_PER_GROUP", 1),
    "Only the network's live terms": patch.object(Learner, "losses", live_terms_only),
}


def accuracy(seed: int) -> float:
    spec = {
        "method": {"name": "idm", "steps": 200, "label_weight": 0.5},
        "noise": {"kind": "asymmetric", "rate": 0.4, "seed": seed},
        "rdc": {"epochs": 12},
        "evaluation": {"networks": [NARROW], "runs": 1, "split": "validation", "baseline": False},
        "seed": seed,
    }
    return 100 * students(spec).clean.mean


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    table = {}
    for name, form in FORMS.items():
        with form:
            table[name] = [accuracy(seed) for seed in SEEDS]
    print_table(table)
