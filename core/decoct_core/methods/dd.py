"""DD: Dataset Distillation (Wang, Zhu, Torralba and Efros, 2018).

From fresh weights take the steps θᵢ₊₁ = θᵢ − ηᵢ·∇CE(Sᵢ; θᵢ), where Sᵢ holds one image of each class.
Minimise the last weights' loss on a real batch, over the images and the step sizes.
"""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.methods.unrolled import Dd
from decoct_core.losses import in_passes, value_and_gradient
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.methods.unroll import Lesson, Unrolled
from decoct_core.networks.network import Network
from decoct_core.optimizers import set_rate
from decoct_core.randomness import Stream

_BETAS = (0.5, 0.999)


class DatasetDistillation(Synthesis[Dd]):
    saved = (*Synthesis.saved, "raw_step_sizes")

    def __init__(self, settings: Dd, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        count, start = settings.passes * self.images.per_class, math.log(math.expm1(settings.step_size))
        self.raw_step_sizes = torch.full((count,), start, device=self.real.device, requires_grad=True)
        self.optimizers.append(torch.optim.Adam([self.raw_step_sizes], betas=_BETAS))

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam([self.images.values], betas=_BETAS)

    def step(self, index: int) -> Tensor:
        settings, stream = self.settings, self.stream / index
        for optimizer, rate in zip(
            self.optimizers, (settings.image_rate, settings.step_size_rate), strict=True
        ):
            set_rate(optimizer, rate / 2 ** (index * (settings.halvings + 1) // self.steps))
        return self.descend(self.gradient(self.networks.draw(stream / "network").network, stream), stream)

    def gradient(self, network: Network, stream: Stream) -> Tensor:
        unrolled = Unrolled(network, network.vector(), self.lesson, len(self.raw_step_sizes), self.replay)
        inputs, labels = self.real.batch(stream / "real", self.settings.real_images)

        def real_losses(weights: Tensor) -> Iterator[Tensor]:
            model = network.with_weights(weights)
            return in_passes(self.seams.real_loss, model, inputs, labels, network.images_per_pass)

        loss, adjoint = value_and_gradient(real_losses, unrolled.end)
        unrolled.backward(adjoint)
        return loss

    def lesson(self, index: int) -> Lesson:
        images, group = self.images, index % self.images.per_class
        inputs = images.decode(images.values[:, group, None])[:, 0]
        return Lesson(inputs, images.labels[:, group], F.softplus(self.raw_step_sizes[index]))

    def result(self) -> Result:
        """In the order of the steps, which is part of the result."""
        result, shape = super().result(), self.images.labels.shape
        return result._replace(
            pixels=result.pixels.unflatten(0, shape).transpose(0, 1).flatten(0, 1),
            labels=self.images.labels.T.flatten(),
            step_sizes=F.softplus(self.raw_step_sizes.detach()),
            recipe={"batch": self.images.classes},
        )
