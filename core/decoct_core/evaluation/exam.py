"""Scoring one trained student on real images, a block at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor

from decoct.settings.attacks import Attack
from decoct.settings.flags import Guard
from decoct_core.data.dataset import Split
from decoct_core.device import chunks, upload
from decoct_core.evaluation.attacks import pgd
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.curvature import top_eigenvalues
from decoct_core.losses import cross_entropy
from decoct_core.randomness import Stream, fixed_order
from decoct_core.robust.guard import GuardedLoss, lengths
from decoct_core.state import Stateful

CURVATURE_IMAGES = 100


class Exam(Stateful):
    """Sums a few figures over a fixed sample of the images."""

    saved = ("sums",)
    block_size = 500  # the same on every device, so that any of them can go on from a checkpoint

    def __init__(self, classifier: Classifier, scored: Split, images: int | None, stream: Stream) -> None:
        self.classifier, self.scored, self.stream = classifier, scored, stream
        self.rows = fixed_order(len(scored))[:images]
        self.blocks = list(chunks(len(self.rows), self.block_size))
        self.steps = len(self.blocks)
        self.sums = torch.zeros(3, dtype=torch.float64)

    def figures(self, images: Tensor, labels: Tensor, stream: Stream) -> Sequence[Tensor]:
        """Up to three, each with a value per image."""
        return [self.classifier.is_right(images, labels)]

    def step(self, index: int) -> Tensor:
        block, device = self.scored[self.rows[self.blocks[index]]], self.classifier.preprocess.mean.device
        images, labels = upload(block.images, device) / 255, upload(block.labels, device)
        sums = torch.stack(
            [each.double().sum() for each in self.figures(images, labels, self.stream / index)]
        )
        self.sums[: len(sums)] += sums.cpu()
        return sums.sum() * 0  # no loss, but NaN if a figure is

    def mean(self, figure: int = 0) -> float:
        return float(self.sums[figure]) / len(self.rows)


class AttackExam(Exam):
    def __init__(self, classifier: Classifier, scored: Split, attack: Attack, stream: Stream) -> None:
        super().__init__(classifier, scored, attack.images, stream)
        self.attack = attack

    def figures(self, images: Tensor, labels: Tensor, stream: Stream) -> Sequence[Tensor]:
        right = self.classifier.is_right(images, labels)
        attacked = pgd(self.classifier, images[right], labels[right], self.attack, stream)
        return [self.classifier.is_right(attacked, labels[right])]


class CurvatureExam(Exam):
    block_size = 20

    def __init__(self, classifier: Classifier, scored: Split, probe_step: float, stream: Stream) -> None:
        super().__init__(classifier, scored, CURVATURE_IMAGES, stream)
        self.probe_step = probe_step

    def figures(self, images: Tensor, labels: Tensor, stream: Stream) -> Sequence[Tensor]:
        network, preprocess = self.classifier.network, self.classifier.preprocess
        with torch.no_grad():
            guarded = GuardedLoss(Guard(step=self.probe_step), preprocess)
            change, here = guarded.term(network, preprocess(images), labels, cross_entropy)
        return [top_eigenvalues(self.classifier, images, labels, stream), lengths(here.gradient), change]
