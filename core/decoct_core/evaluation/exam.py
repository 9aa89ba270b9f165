"""Scoring one trained student on a fixed sample of real images, a block at a time."""

from collections.abc import Mapping

import torch
from torch import Tensor

from decoct_core.data.dataset import Split
from decoct_core.device import chunks, is_tuned_gpu, upload
from decoct_core.evaluation.attacks import Assault
from decoct_core.evaluation.classifier import Classifier
from decoct_core.randomness import Stream, fixed_order
from decoct_core.state import Stateful

_GPU_IMAGES = 1000


class Sitting(Stateful):
    """`block_size` is the same on every device, so that any of them can go on from a checkpoint."""

    def __init__(
        self, classifier: Classifier, scored: Split, images: int | None, block_size: int, stream: Stream
    ) -> None:
        self.classifier, self.scored, self.stream = classifier, scored, stream
        self.rows = fixed_order(len(scored))[:images]
        self.blocks = list(chunks(len(self.rows), block_size))
        self.steps = len(self.blocks)

    def images(self, positions: slice | Tensor) -> tuple[Tensor, Tensor]:
        block = self.scored[self.rows[positions.numpy() if isinstance(positions, Tensor) else positions]]
        device = self.classifier.preprocess.mean.device
        return upload(block.images, device) / 255, upload(block.labels, device)


class Exam(Sitting):
    """A trial on the clean images, and then each assault on those that are still standing."""

    saved = ("passed", "distortion", "reached")

    def __init__(
        self,
        classifier: Classifier,
        scored: Split,
        stream: Stream,
        assaults: Mapping[str, Assault] = {},
        images: int | None = None,
        block_size: int = 500,
    ) -> None:
        super().__init__(classifier, scored, images, block_size, stream)
        self.names, self.assaults = list(assaults), list(assaults.values())
        self.steps *= 1 + len(assaults)
        # A GPU attacks many images as soon as few, so there one step takes several blocks.
        tuned = is_tuned_gpu(classifier.preprocess.mean.device)
        self.together = -(-_GPU_IMAGES // block_size) if tuned else 1
        self.reached = 0  # the first step whose work is not done
        self.passed = torch.zeros(len(self.rows), dtype=torch.int8)  # trials
        self.distortion = torch.zeros(len(self.rows))  # in ℓ₂, of the last assault that an image faced

    def step(self, index: int) -> Tensor:
        trial, number = divmod(index, len(self.blocks))
        if index >= self.reached:
            blocks = self.blocks[number : number + self.together]
            self._try(trial, slice(blocks[0].start, blocks[-1].stop), index)
            self.reached = index + len(blocks)
        return self.distortion.sum() * 0  # no loss, but NaN if an attack has met one

    def _try(self, trial: int, block: slice, index: int) -> None:
        standing = block.start + (self.passed[block] == trial).nonzero()[:, 0]
        if len(standing):
            images, labels = self.images(standing)
            if trial:
                attacked = self.assaults[trial - 1](
                    self.classifier, images, labels, self.stream / (index - len(self.blocks))
                )
                self.distortion[standing], images = (attacked - images).flatten(1).norm(dim=1).cpu(), attacked
            self.passed[standing] += self.classifier.is_right(images, labels).cpu()

    def standing(self, assaults: int | None = None) -> Tensor:
        """The images that were right at first and after that many assaults, by default all."""
        return self.passed > (len(self.assaults) if assaults is None else assaults)

    def accuracy(self, assaults: int | None = None) -> float:
        return float(self.standing(assaults).double().mean())
