"""Snapshot matching, the default. It builds on DANCE (Zhang et al., 2024) and TGDD (arXiv 2512.02469).

Minimise Σ_c ‖μ_c − mean f(S_c)‖² / Σ_c ‖μ_c − μ̄‖² + w·CE(S). f is a snapshot from a teacher's
training and the cross-entropy is that of a later one. The real class means μ_c are computed once per
snapshot, so a step touches only the synthetic images.
"""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.methods.means import Auto
from decoct_core.augment import Augmenter
from decoct_core.data.real import RealData
from decoct_core.device import chunks, in_chunks
from decoct_core.methods.means import class_means
from decoct_core.methods.seams import Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Frozen, Networks, Teacher
from decoct_core.networks.workshop import Workshop
from decoct_core.optimizers import cosine, set_rate
from decoct_core.randomness import Stream


class Snapshots(Frozen):
    """The teachers' snapshots, teacher by teacher. As a task, it computes their real class means."""

    saved = ("means",)

    def __init__(self, networks: Sequence[Network], real: RealData, settings: Auto, stream: Stream) -> None:
        super().__init__(networks)
        self.real, self.settings, self.stream = real, settings, stream
        self.augment = Augmenter("shift", **real.allowed)
        self.steps = len(networks) * len(real.classes)
        shape = (len(networks), len(real.classes), networks[0].head.in_features)
        self.means = torch.zeros(shape, device=real.device)

    @torch.no_grad()
    def step(self, index: int) -> Tensor:
        number, position = divmod(index, len(self.real.classes))
        network, stream = self.networks[number], self.stream / index
        rows = self.real.of_class(position, stream.generator(), self.settings.mean_images)
        inputs = self.augment(self.real.inputs(rows), stream / "augment")
        self.means[number, position] = class_means(network.embed, inputs[None], network.images_per_pass)[0]
        return self.means[number, position].mean()

    def draw_pair(self, stream: Stream) -> tuple[Network, Tensor, Network]:
        """A snapshot, its class means, and the same teacher then or later."""
        draw, per_teacher = stream.generator(), self.settings.snapshots
        number = int(draw.integers(len(self.networks)))
        later = int(draw.integers(number, (number // per_teacher + 1) * per_teacher))
        return self.networks[number], self.means[number], self.networks[later]


class SnapshotMatching(Synthesis[Auto]):
    learns_in_pixels = True

    @classmethod
    def supply(cls, settings: Auto, workshop: Workshop) -> Networks:
        recipe, stream = settings.teacher_recipe(workshop.real.allowed), workshop.stream
        trainers = [workshop.trainer(recipe, stream / number) for number in range(settings.teachers)]
        teachers = [Teacher(trainer, settings.snapshots) for trainer in trainers]
        kept = [snapshot for teacher in teachers for snapshot in teacher.snapshots]
        snapshots = Snapshots(kept, workshop.real, settings, stream / "means")
        workshop.prepare(
            [*teachers, snapshots], recipe, len(teachers), settings.snapshots, settings.mean_images
        )
        return snapshots

    def __init__(self, settings: Auto, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        assert isinstance(seams.networks, Snapshots)
        self.snapshots = seams.networks

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam([self.images.values])

    def step(self, index: int) -> Tensor:
        set_rate(self.optimizer, self.settings.image_rate * cosine(index, self.steps))
        loss = self.update(self.losses(self.stream / index), self.stream / index)
        self.images.clip()
        return loss

    def losses(self, stream: Stream) -> Iterator[Tensor]:
        network, means, judge = self.snapshots.draw_pair(stream / "network")
        spread = (means - means.mean(0)).square().sum().clamp(min=1e-3)  # a single class has none
        images, most = self.images, network.images_per_pass
        transform = self.snapshots.augment.siamese(stream / "augment", images.labels.numel(), self.real.size)
        for group in chunks(images.classes, most // images.per_class):
            own = transform[group.start * images.per_class : group.stop * images.per_class]
            labels = images.labels[group]
            inputs = own(images.inputs(group).flatten(0, 1)[:, None])[:, 0]
            ours = class_means(network.embed, inputs.unflatten(0, labels.shape), most)
            mistakes = F.cross_entropy(in_chunks(judge, inputs, most), labels.flatten(), reduction="sum")
            distance = (ours - means[group]).square().sum() / spread
            yield distance + self.settings.label_weight * mistakes / images.labels.numel()
