"""Replacing an exact share of the labels."""

import numpy as np

from decoct.settings.noise import RandomNoise
from decoct_core.randomness import Indices, Stream

# Bird becomes airplane, deer horse and truck automobile; cat and dog swap.
_CIFAR10_CONFUSIONS = np.array([0, 1, 0, 5, 7, 3, 6, 7, 8, 1])


def corrupt(labels: Indices, classes: int, noise: RandomNoise) -> Indices:
    """The replaced ones are a prefix of one shuffle: all kinds hit the same images, and rates nest."""
    draw = (Stream(noise.seed) / "noise").generator()
    replaced = draw.permutation(len(labels))[: round(noise.rate * len(labels))]
    if noise.kind == "dividemix-asymmetric":
        others = _CIFAR10_CONFUSIONS[labels]
    elif noise.kind == "asymmetric":
        others = (labels + 1) % classes
    else:
        others = (
            labels + draw.integers(1 if noise.kind == "symmetric" else 0, classes, len(labels))
        ) % classes
    noisy = labels.copy()
    noisy[replaced] = others[replaced]
    return noisy
