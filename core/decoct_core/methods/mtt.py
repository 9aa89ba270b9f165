"""MTT: Dataset Distillation by Matching Training Trajectories (Cazenavette et al., 2022).

From an expert's weights θ*_t, take n steps of size η on the synthetic set and reach θ̂.
Minimise ‖θ̂ − θ*_{t+h}‖² / ‖θ*_t − θ*_{t+h}‖² over the images and η.
"""

from typing import ClassVar

import torch
from torch import Tensor

from decoct.settings.methods.unrolled import Trajectories
from decoct_core.augment import Augmenter
from decoct_core.device import chunks, upload
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthesis import IMAGE_MOMENTUM, Synthesis
from decoct_core.methods.unroll import Lesson, Unrolled
from decoct_core.networks.experts import Experts
from decoct_core.networks.sources import Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream

_SMALLEST_STEP_SIZE = 1e-6


class TrajectoryMatching[Settings: Trajectories](Synthesis[Settings]):
    saved: ClassVar[tuple[str, ...]] = (*Synthesis.saved, "step_size")

    @classmethod
    def supply(cls, settings: Settings, workshop: Workshop) -> Networks:
        return Experts(settings, workshop)

    def __init__(self, settings: Settings, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        assert isinstance(seams.networks, Experts)
        self.experts, self.augment = seams.networks, Augmenter("dsa", **self.real.allowed)
        self.step_size = torch.tensor(settings.step_size, device=self.real.device, requires_grad=True)
        self.optimizers.append(torch.optim.SGD([self.step_size], settings.step_size_rate, IMAGE_MOMENTUM))

    def make_optimizer(self) -> torch.optim.Optimizer:
        adam = self.settings.image_optimizer == "adam"
        return self.adam(eps=1e-12) if adam else super().make_optimizer()

    def step(self, index: int) -> Tensor:
        stream = self.stream / index
        loss, unrolled, adjoint = self.attempt(self.start_bound(index), stream)
        if self.skips(loss):
            return loss
        unrolled.backward(adjoint)
        self.anneal(index)
        before = self.step_size.detach().clone()
        loss = self.descend(loss, stream)
        self.step_size.detach().clamp_(before / 2, before * 2).clamp_(min=_SMALLEST_STEP_SIZE)
        return loss

    def attempt(self, start_bound: int, stream: Stream) -> tuple[Tensor, Unrolled, Tensor]:
        """The loss, the student's steps, and the loss's gradient at their end."""
        start, target = self.experts.segment(stream / "expert", start_bound, self.settings.matched_epochs)
        network, steps = self.experts.network, self.settings.student_steps
        unrolled = Unrolled(network, start, lambda index: self.lesson(index, stream), steps, self.replay)
        miss, distance = unrolled.end - target, (start - target).square().sum().clamp(min=1e-12)
        return miss.square().sum() / distance, unrolled, 2 * miss / distance

    def lesson(self, index: int, stream: Stream) -> Lesson:
        """The student goes through the set in shuffled batches."""
        images, count = self.images, self.images.labels.numel()
        parts = list(chunks(count, self.settings.synthetic_batch))
        epoch, position = divmod(index, len(parts))
        order = (stream / "order" / epoch).generator().permutation(count)
        rows = upload(order[parts[position]], self.real.device)
        inputs = images.decode(images.values.flatten(0, 1)[None, rows])[0]
        return Lesson(self.augment(inputs, stream / "augment" / index), self.labels()[rows], self.step_size)

    def labels(self) -> Tensor:
        return self.images.labels.flatten()

    def start_bound(self, index: int) -> int:
        return self.settings.start_bound

    def skips(self, loss: Tensor) -> bool:
        return False

    def result(self) -> Result:
        return super().result()._replace(step_sizes=self.step_size.detach()[None])
