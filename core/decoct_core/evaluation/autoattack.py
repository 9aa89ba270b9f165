"""AutoAttack (Croce and Hein, 2020) and Square (Andriushchenko et al., 2020), a part at a time."""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor
lazy from pyautoattack import AutoAttack

from decoct.settings.attacks import Attack
from decoct_core.device import in_chunks
from decoct_core.evaluation.classifier import Classifier
from decoct_core.randomness import Stream

_TARGETS = 9
_STANDARD = ("apgd-ce", "apgd-t", "fab-t", "square")


def parts_of(attack: Attack, classes: int) -> list[str]:
    """The targeted DLR loss needs four classes."""
    if attack.name == "square":
        return ["square"]
    return [part for part in _STANDARD if part != "apgd-t" or classes >= 4]


def reported_name(attack: Attack, classes: int) -> str:
    """Anything less than the standard suite must not pass for it."""
    whole = classes >= 4 and attack.steps >= 100 and attack.queries >= 5000
    return "autoattack-reduced" if attack.name == "autoattack" and not whole else attack.name


def library_attack(
    part: str,
    classifier: Classifier,
    images: Tensor,
    labels: Tensor,
    attack: Attack,
    classes: int,
    stream: Stream,
) -> Tensor:
    logging.getLogger("auto-attack").setLevel(
        logging.ERROR
    )  # its advice is about whole runs; the report gives it
    rows, columns = images.shape[2:]
    if (part, attack.norm) == ("square", "l2"):
        # Its start, 5×5 blocks, overruns an image that is not square, or that is small and not divisible.
        side = max(rows, columns)
        side += -side % 5 if side < 20 else 0
        images = F.pad(images, (0, side - columns, 0, side - rows), value=0.5)
    suite = AutoAttack(
        lambda pixels: in_chunks(classifier, pixels[..., :rows, :columns], classifier.images_per_pass),
        attacks=[part],
        version="custom",
        norm={"linf": "Linf", "l2": "L2"}[attack.norm],
        eps=attack.eps,
        device=images.device,
        seed=int(stream.generator().integers(2**31)),
    )
    for each in (suite.apgd, suite.apgd_targeted, suite.fab):  # as in its standard version
        each.n_restarts, each.n_iter = 1, attack.steps
    suite.apgd_targeted.n_target_classes = suite.fab.n_target_classes = min(_TARGETS, classes - 1)
    suite.square.n_queries = attack.queries
    with torch.random.fork_rng([images.device] if images.is_cuda else []):  # it seeds the global generators
        attacked: Tensor = suite.run_standard_evaluation(images.contiguous(), labels, batch_size=len(images))[
            0
        ]
    return attacked[..., :rows, :columns]
