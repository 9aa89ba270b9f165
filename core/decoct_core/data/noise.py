"""Making an exact share of the labels wrong."""

from decoct.settings.noise import RandomNoise
from decoct_core.randomness import Indices, Stream


def corrupt(labels: Indices, classes: int, noise: RandomNoise) -> Indices:
    """The wrong ones are a prefix of one shuffle: both kinds hit the same images, and rates nest."""
    draw = (Stream(noise.seed) / "noise").generator()
    wrong = draw.permutation(len(labels))[: round(noise.rate * len(labels))]
    offsets = draw.integers(1, classes, len(labels))[wrong] if noise.kind == "symmetric" else 1
    noisy = labels.copy()
    noisy[wrong] = (labels[wrong] + offsets) % classes
    return noisy
