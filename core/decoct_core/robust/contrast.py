"""RDC's golden MixUp contrast on the synthetic images.

With V the augmented views and M their mixes with golden images of any class,
L = SC(V, y_S) + λ·SC(M, y_S) + (1 − λ)·SC(M, y_G), where SC is the supervised contrastive loss on φ.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from decoct_core.augment import Augmenter
from decoct_core.device import chunks, images_in_memory, in_chunks, upload
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.randomness import Stream, sample
from decoct_core.robust.learner import Learner
from decoct_core.training import backpropagate

_CLASSES_PER_GROUP = 10


class GoldenContrast:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.settings, self.golden = learner, learner.settings, learner.real
        self.augment = Augmenter("dsa", self.golden.flip)

    def __call__(self, images: SyntheticImages, stream: Stream) -> None:
        if not self.learner.sortings or not self.settings.contrast_weight:
            return
        matching, images.values.grad = images.values.grad, None
        backpropagate(self.losses(images, stream), [images.values])
        contrast = images.values.grad
        assert matching is not None
        assert contrast is not None
        if self.settings.contrast_scale == "relative":
            contrast *= matching.norm() / contrast.norm().clamp(min=1e-20)
        contrast.mul_(self.settings.contrast_weight).add_(matching)

    def losses(self, images: SyntheticImages, stream: Stream) -> Iterator[Tensor]:
        """Over random groups of classes, each times its size, so that the weight stays 1 per class."""
        draw, device, mix = stream.generator(), self.golden.device, self.settings.mix
        order = draw.permutation(images.classes)
        count = min(images.per_class, self.settings.contrast_images)
        for number, group in enumerate(chunks(images.classes, _CLASSES_PER_GROUP)):
            classes = upload(order[group], device)[:, None]
            chosen = upload(sample(draw, images.per_class, count), device)
            inputs = images.decode(images.values[classes, chosen]).flatten(0, 1)
            views = torch.cat([self.augment(inputs, stream / number / n) for n in range(self.settings.views)])
            labels = images.labels[classes, chosen].flatten().repeat(self.settings.views)
            partners, partner_labels = self.golden.take(draw.integers(len(self.golden), size=len(views)))

            plain, mixed = self._features(torch.cat([views, torch.lerp(partners, views, mix)])).chunk(2)
            among_mixed = log_affinities(mixed, self.settings.temperature)
            yield len(classes) * (
                supervised_contrast(log_affinities(plain, self.settings.temperature), labels)
                + mix * supervised_contrast(among_mixed, labels)
                + (1 - mix) * supervised_contrast(among_mixed, partner_labels)
            )

    def _features(self, inputs: Tensor) -> Tensor:
        """The loss couples all the images. Where their graphs would not fit, each pass is recomputed."""
        network = self.learner.network
        fits = len(inputs) <= images_in_memory(network.activations, network.device)
        recomputed = partial(checkpoint, network.features, use_reentrant=False, preserve_rng_state=False)
        return in_chunks(network.features if fits else recomputed, inputs, network.images_per_pass)


def log_affinities(features: Tensor, temperature: float) -> Tensor:
    """log P_ia: how surely anchor i picks a among all the others. The diagonal is 0."""
    unit = F.normalize(features, dim=1)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    similarity = (unit @ unit.T / temperature).masked_fill(itself, -np.inf)
    return similarity.log_softmax(1).masked_fill(itself, 0)


def supervised_contrast(log_affinity: Tensor, labels: Tensor) -> Tensor:
    """An anchor that shares its label with no other counts 0."""
    alike = labels[:, None] == labels
    return -((log_affinity * alike).sum(1) / (alike.sum(1) - 1).clamp(min=1)).mean()
