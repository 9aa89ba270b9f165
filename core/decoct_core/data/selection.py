"""Which images a job trains on, under which labels, and which it is scored on."""

from dataclasses import dataclass

import numpy as np

from decoct.datasets import validation_size
from decoct.errors import DecoctError
from decoct.plan import BasePlan
from decoct.settings.noise import HumanNoise, RandomNoise
from decoct_core.data.dataset import Dataset, Split
from decoct_core.data.library import Library
from decoct_core.data.noise import corrupt
from decoct_core.randomness import Indices, fixed_order


@dataclass(frozen=True, eq=False)
class Selection:
    given: Split  # all that condensing may see
    true_labels: Indices  # for the report only
    scored: Split  # for the evaluation only
    rows: Indices  # of `given`, among the training images


def select(plan: BasePlan, dataset: Dataset, library: Library) -> Selection:
    train, scored = dataset.train, dataset.test
    labels = train.labels
    if isinstance(plan.noise, HumanNoise):
        labels = library.human_labels(plan.dataset, plan.noise.variant, train.labels)

    order = fixed_order(len(train))
    if plan.holds_out:
        order, held_out = np.split(order, [len(train) - validation_size(len(train))])
        scored = train[held_out]
    if len(order) < plan.train_images:
        raise DecoctError(
            f"This copy of {plan.dataset.name} has {len(order)} images to train on, not {plan.train_images}. "
            "Replace it with a whole one, or set train_images"
        )
    rows = np.sort(order[: plan.train_images])
    if plan.train_images < len(train):
        train, labels = train[rows], labels[rows]

    if isinstance(plan.noise, RandomNoise):
        labels = corrupt(labels, plan.dataset.classes, plan.noise)
    return Selection(Split(train.images, labels), train.labels, scored, rows)
