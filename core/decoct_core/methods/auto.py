"""Blend matching, the default. It builds on DANCE (Zhang et al., 2024) and TGDD (arXiv 2512.02469).

Minimise Σ_c ‖μ_c − mean f(A_c(S_c))‖² / Σ_c ‖μ_c − μ̄‖² + w·CE(S), where the cross-entropy is a teacher's.
f blends a teacher's weights with fresh random ones, so that a few teachers give endless networks. A snapshot
is one f, one augmentation A_c for each class, and the real class means μ_c under both. Steps reuse it.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.methods.means import Auto
from decoct.settings.recipes import varied
from decoct_core.augment import Augmenter, Transform
from decoct_core.device import chunks, in_chunks
from decoct_core.loop import Part
from decoct_core.methods.means import class_means
from decoct_core.methods.seams import Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Networks
from decoct_core.networks.teachers import Teachers
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream

_LEAST_TEACHER_SHARE = 0.15  # a nearly random network has little to teach
_LEAST_BACKGROUND_SHARE = 0.25  # of all pixels
_MANY_IMAGES = 40  # of a class; fewer must be free to change their shapes


class BlendMatching(Synthesis[Auto]):
    saved = (*Synthesis.saved, "means")
    learns_in_pixels = True

    @classmethod
    def supply(cls, settings: Auto, workshop: Workshop) -> Networks:
        real = workshop.real
        recipe = settings.teacher_recipe(real.allowed)
        # Where only some images have a label, their teachers still need as many steps.
        recipe = varied(recipe, length=round(recipe.length * len(real.given) / len(real)))
        teachers = Teachers(workshop.trained(recipe, settings.teachers), real)
        if settings.surest < 1:
            workshop.prepare([teachers], recipe, settings.teachers, part=Part(settings.teachers, 1, 0))
        return teachers

    def __init__(self, settings: Auto, ipc: int, seams: Seams, stream: Stream) -> None:
        if settings.surest < 1:
            assert isinstance(seams.networks, Teachers)
            least = max(settings.mean_images, ipc * settings.tiles**2)
            seams = replace(seams, real=seams.networks.surest(settings.surest, least))
        super().__init__(settings, ipc, seams, stream)
        self.augment, self.blend = (
            Augmenter("idc-cutout", **self.real.allowed),
            deepcopy(self.teacher(stream)),
        )
        shape = (settings.snapshots, self.images.classes, self.blend.head.in_features)
        self.means = torch.zeros(shape, device=self.real.device)  # of the latest snapshots, in a ring
        # On a blank background, students would learn the faint pattern that a class's images gain together.
        self.start = self.images.values.detach().clone()
        blank = ((self.start == 0) | (self.start == 1)).to(self.start.dtype)
        self.held = blank * (blank.mean() > _LEAST_BACKGROUND_SHARE) * (self.images.per_class >= _MANY_IMAGES)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return self.adam()

    def step(self, index: int) -> Tensor:
        stream, (newest, age) = self.stream / index, divmod(index, self.settings.steps_per_snapshot)
        if age == 0:
            self.take_snapshot(newest)
        number = int(stream.generator().integers(max(0, newest + 1 - len(self.means)), newest + 1))
        self.anneal(index)
        loss = self.update(self.losses(number, self.teacher(stream / "judge")), stream)
        self.images.clip()
        self.images.values.detach().lerp_(self.start, self.held)
        return loss

    def teacher(self, stream: Stream) -> Network:
        return self.networks.draw(stream).network

    @torch.no_grad()
    def recall(self, number: int) -> Transform:
        """Gives `blend` that snapshot's weights, and returns its augmentation."""
        stream = self.stream / "snapshot" / number
        self.blend.reset(stream / "fresh")
        ours, theirs = (
            [each for each in network.state_dict().values() if each.is_floating_point()]
            for network in (self.blend, self.teacher(stream / "teacher"))
        )
        torch._foreach_lerp_(ours, theirs, stream.generator().uniform(_LEAST_TEACHER_SHARE, 1))
        return self.augment.siamese(stream / "augment", self.images.classes, self.real.size)

    @torch.no_grad()
    def take_snapshot(self, number: int) -> None:
        transform, count, most = self.recall(number), self.settings.mean_images, self.blend.images_per_pass
        rows = self.real.by_class(self.stream / "snapshot" / number / "real", count)
        for group in chunks(len(rows), most // count):
            inputs = transform[group](self.real.inputs(rows[group]))
            self.means[number % len(self.means), group] = class_means(self.blend.embed, inputs, most)

    def losses(self, number: int, judge: Network) -> Iterator[Tensor]:
        transform, means = self.recall(number), self.means[number % len(self.means)]
        spread = (means - means.mean(0)).square().sum().clamp(min=1e-3)  # a single class has none
        images, most = self.images, self.blend.images_per_pass
        for group in chunks(images.classes, most // images.per_class):
            inputs, labels = transform[group](images.inputs(group)), images.labels[group].flatten()
            distance = (class_means(self.blend.embed, inputs, most) - means[group]).square().sum() / spread
            mistakes = F.cross_entropy(in_chunks(judge, inputs.flatten(0, 1), most), labels, reduction="sum")
            yield distance + self.settings.label_weight * mistakes / images.labels.numel()
