"""SRe2L: Squeeze, Recover and Relabel (Yin, Xing and Shen, 2023).

A teacher with batch norm is trained and frozen. For each batch of one image per class, minimise
CE + α·Σ_l w_l(‖μ_l − μ̄_l‖ + ‖v_l − v̄_l‖), where the bars are layer l's running statistics.
The teacher travels with the set, to label each view that a student sees.
"""

from collections.abc import Iterator
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from decoct.settings.methods.sre2l import Sre2l
from decoct_core.augment import Augmenter
from decoct_core.device import chunks
from decoct_core.losses import cross_entropy
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.sources import Frozen, Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.optimizers import cosine, set_rate
from decoct_core.randomness import Stream

_BETAS = (0.5, 0.9)
_LARGEST_BATCH = 100
_FIRST_LAYER_WEIGHT = 10


class Recovery(Synthesis[Sre2l]):
    @classmethod
    def supply(cls, settings: Sre2l, workshop: Workshop) -> Networks:
        return Frozen(workshop.trained(settings.teacher_recipe(workshop.real.allowed)))

    def __init__(self, settings: Sre2l, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        self.teacher = self.networks.draw(stream).network
        self.norms = [layer for layer in self.teacher.modules() if isinstance(layer, nn.BatchNorm2d)]
        self.augment = Augmenter("resized-crop" if settings.resized_crops else "none", **self.real.allowed)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam([self.images.values], betas=_BETAS)

    def step(self, index: int) -> Tensor:
        set_rate(self.optimizer, self.settings.image_rate * cosine(index, self.steps, warmup=0))
        loss = self.update(self.losses(self.stream / index), self.stream / index)
        self.images.clip()
        return loss

    def losses(self, stream: Stream) -> Iterator[Tensor]:
        """The batches are independent, so several share a pass, each with its own statistics."""
        images = self.images
        for number, classes in enumerate(chunks(images.classes, _LARGEST_BATCH)):
            labels = images.labels[classes].T  # batches×classes
            transform = self.augment.siamese(stream / number / "crop", len(labels), images.size)
            shifts = (
                (stream / number / "shift")
                .generator()
                .integers(self.settings.jitter + 1, size=(len(labels), 2))
            )
            for batches in chunks(len(labels), self.teacher.images_per_pass // labels.shape[1]):
                views = transform[batches](images.decode(images.values[classes, batches].transpose(0, 1)))
                shifted = [
                    view.roll(shift, (2, 3))
                    for view, shift in zip(views, shifts[batches].tolist(), strict=True)
                ]
                yield self._loss(torch.cat(shifted), labels[batches])

    def _loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        distances: list[Tensor] = []

        def compare(layer: nn.Module, arguments: tuple[Tensor]) -> None:
            maps = arguments[0].movedim(1, -1).reshape(len(labels), -1, arguments[0].shape[1])
            mean = maps.mean(1)
            variance = (maps - mean[:, None]).square().mean(1)
            apart = torch.stack(
                [mean - layer.get_buffer("running_mean"), variance - layer.get_buffer("running_var")]
            )
            distances.append(apart.norm(dim=2).sum())

        with ExitStack() as hooks:
            for layer in self.norms:
                hooks.enter_context(layer.register_forward_pre_hook(compare))
            mistakes = cross_entropy(self.teacher(inputs), labels.flatten()) / labels.shape[1]
        return mistakes + self.settings.statistics_weight * (
            _FIRST_LAYER_WEIGHT * distances[0] + sum(distances[1:])
        )

    def result(self) -> Result:
        return super().result()._replace(teacher=self.teacher)
