"""The true classes behind a network that learnt wrong labels. No true label is used.

Such a network predicts p̃ = Tᵀp, where p is over the true classes and T[k, y] is the chance that class k is
labelled y. T is read off the images that the network is surest of, p follows by EM, and Bayes' rule adds
what an image's own label says.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decoct_core.randomness import Indices

_SUREST_SHARE = 0.5
_LEAST_ANCHORS = 5
_STEPS = 20


class Unmixed(NamedTuple):
    posterior: NDArray[Any]  # N×classes
    transition: NDArray[Any]


def unmix(probabilities: NDArray[Any], given: Indices, trained: int | None = None) -> Unmixed:
    """T comes from the first `trained` rows alone."""
    predicted = probabilities.astype(np.float64).clip(min=1e-12)
    transition, true = _transition(predicted[:trained], given[:trained]), predicted
    for _ in range(_STEPS):
        true = true * ((predicted / (true @ transition)) @ transition.T)
    posterior = true * transition.T[given]
    return Unmixed(posterior / posterior.sum(1, keepdims=True), transition)


def _transition(predicted: NDArray[Any], given: Indices) -> NDArray[Any]:
    classes = predicted.shape[1]
    counts = np.full((classes, classes), 1 / classes)
    for label, claimed in enumerate(np.bincount(predicted.argmax(1), minlength=classes)):
        surest = np.argsort(-predicted[:, label])[: max(_LEAST_ANCHORS, int(_SUREST_SHARE * claimed))]
        counts[label] += np.bincount(given[surest], minlength=classes)
    return np.asarray(counts / counts.sum(1, keepdims=True))
