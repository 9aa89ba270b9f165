"""DATM: Towards Lossless Dataset Distillation via Difficulty-Aligned Trajectory Matching (Guo et al., 2024).

MTT's objective, also over soft labels. The window of starting epochs grows, the experts are
sharpness-aware, and the finished ones choose the starting images and their first labels.
"""

import torch
from torch import Tensor

from decoct.settings.methods.unrolled import Datm
from decoct_core.device import in_chunks
from decoct_core.losses import one_hot
from decoct_core.methods.mtt import TrajectoryMatching
from decoct_core.methods.seams import Result, Seams
from decoct_core.networks.experts import Experts, SharpnessAware
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream

_LABEL_MOMENTUM = 0.9
_CANDIDATES_PER_IMAGE = 20
_UNRECOGNISED_MARGIN = 3  # of the logits of an image that no expert classifies rightly


class DifficultyAlignedMatching(TrajectoryMatching[Datm]):
    saved = (*TrajectoryMatching.saved, "label_logits")

    @classmethod
    def supply(cls, settings: Datm, workshop: Workshop) -> Networks:
        return Experts(settings, workshop, SharpnessAware)

    def __init__(self, settings: Datm, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        if self.images.from_real_images:
            self.images.start_from(self._recognised_pixels())
        self.label_logits = self.images.label_logits = self._first_logits().requires_grad_()
        self.optimizers.append(torch.optim.SGD([self.label_logits], settings.label_rate, _LABEL_MOMENTUM))

    def labels(self) -> Tensor:
        return self.label_logits.flatten(0, 1).softmax(1)

    def start_bound(self, index: int) -> int:
        last = self.settings.start_bound
        first = min(self.settings.first_bound, last)
        return min(last, first + (last - first) * index // self.settings.growth_steps)

    def skips(self, loss: Tensor) -> bool:
        """Waiting for the device here costs less than the backward pass that it may save."""
        return self.settings.skip_above is not None and bool(loss > self.settings.skip_above)

    def result(self) -> Result:
        return super().result()._replace(soft_labels=self.labels().detach())

    def _recognised_pixels(self) -> Tensor:
        """Real images that a finished expert assigns to their class, as far as there are any."""
        count, chosen = self.images.per_class, []
        candidates = self.real.by_class(self.stream / "start", _CANDIDATES_PER_IMAGE * count)
        for rows, members, label in zip(candidates, self.real.members, self.images.labels[:, 0], strict=True):
            pixels = self.real.pixels(rows[: max(count, len(members))])  # further ones would repeat
            wrong = _logits(self.experts.finished[0], self.real.preprocess(pixels)).argmax(1) != label
            chosen.append(pixels[wrong.argsort(stable=True)[:count]])
        return torch.stack(chosen)

    def _first_logits(self) -> Tensor:
        """The mean of those of the finished experts that classify an image rightly."""
        examples = self.images.examples()
        logits = torch.stack([_logits(expert, examples.inputs) for expert in self.experts.finished])
        right = (logits.argmax(2) == examples.labels)[..., None]
        unrecognised = _UNRECOGNISED_MARGIN * one_hot(examples.labels, logits.shape[2])
        mean = torch.where(right.any(0), (logits * right).sum(0) / right.sum(0), unrecognised)
        return mean.view(*self.images.labels.shape, -1)


@torch.no_grad()
def _logits(network: Network, inputs: Tensor) -> Tensor:
    return in_chunks(network, inputs, network.images_per_pass)
