"""RDC's golden set: the labels that look clean, and the doubted ones that the network can replace."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decoct_core.data.real import UNLABELLED
from decoct_core.randomness import Indices
from decoct_core.robust.semi_supervised import lower_posterior
from decoct_core.robust.unmixing import unmix

Mask = NDArray[np.bool_]

_UNEVEN_RATIO = 3  # of the largest class to the smallest
_CLASS_FLOOR = 0.5


def class_prior(given: Indices, classes: int) -> NDArray[Any]:
    """Uniform over the classes that have images, as in the paper, unless they are uneven."""
    counts = np.bincount(given, minlength=classes)
    shares = counts if is_uneven(given) else counts > 0
    return np.asarray(shares / shares.sum())


def is_uneven(given: Indices) -> bool:
    counts = np.unique(given, return_counts=True)[1]
    return bool(counts.max() > _UNEVEN_RATIO * counts.min())


def sort_labels(
    total_loss: NDArray[Any], probabilities: NDArray[Any], given: Indices, confidence: float
) -> tuple[Mask, Indices]:
    """Which given labels look clean, and each image's golden label or UNLABELLED."""
    losses = np.log(total_loss.astype(np.float64) + 1e-8)
    clean = (
        spared_if_uneven(losses, probabilities, given) if is_uneven(given) else lower_posterior(losses) > 0.5
    )
    relabelled = np.where(probabilities.max(1) >= confidence, probabilities.argmax(1), UNLABELLED)
    return clean, np.where(clean, given, relabelled)


def sort_by_unmixing(probabilities: NDArray[Any], given: Indices) -> tuple[Mask, Indices]:
    """Each image takes its likeliest class. A class keeps as large a share as it has right labels."""
    (posterior, transition), golden = unmix(probabilities, given), np.full(len(given), UNLABELLED)
    likeliest = posterior.argmax(1)
    for label, share in enumerate(transition.diagonal().clip(min=_CLASS_FLOOR)):
        rows = np.flatnonzero(likeliest == label)
        golden[rows[np.argsort(-posterior[rows, label], kind="stable")[: math.ceil(share * len(rows))]]] = (
            label
        )
    return golden == given, golden


def spared_if_uneven(losses: NDArray[Any], probabilities: NDArray[Any], given: Indices) -> Mask:
    """A rare class is learnt late, and its high losses would all pass for noise.

    So losses are compared within a class, each class keeps its better half, and a label stays
    wherever the network agrees with it once the class sizes are divided out.
    """
    floors = np.zeros(probabilities.shape[1])
    for each in np.unique(given):
        floors[each] = np.quantile(losses[given == each], _CLASS_FLOOR)
    within = losses - floors[given]
    prior = class_prior(given, probabilities.shape[1])
    balanced = np.divide(probabilities, prior, out=np.zeros(probabilities.shape), where=prior > 0)
    clean: Mask = (lower_posterior(within) > 0.5) | (within <= 0) | (balanced.argmax(1) == given)
    return clean
