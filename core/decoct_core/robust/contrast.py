"""RDC's golden MixUp contrast on the synthetic images.

With V the augmented views and M their mixes with golden images of any class,
L = SC(V, y_S) + λ·SC(M, y_S) + (1 − λ)·SC(M, y_G), where SC is the supervised contrastive loss on φ.
Where the labels are learnt, the last two terms become one: SC(M, λ·y_S + (1 − λ)·y_G), in its soft form.
"""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from decoct_core.augment import Augmenter
from decoct_core.device import chunks, upload
from decoct_core.losses import backpropagate, one_hot
from decoct_core.methods.synthetic import SyntheticImages
from decoct_core.randomness import Stream, sample
from decoct_core.robust.learner import Learner

_CLASSES_PER_GROUP = 10


class GoldenContrast:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.settings, self.golden = learner, learner.settings, learner.real
        self.augment = Augmenter("dsa", **self.golden.allowed)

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
        network = self.learner.network
        features = network if self.settings.features == "logits" else network.features
        order = draw.permutation(images.classes)
        count = min(images.per_class, self.settings.contrast_images)
        for number, group in enumerate(chunks(images.classes, _CLASSES_PER_GROUP)):
            classes = upload(order[group], device)[:, None]
            chosen = upload(sample(draw, images.per_class, count), device)
            inputs = images.decode(images.values[classes, chosen]).flatten(0, 1)
            views = torch.cat([self.augment(inputs, stream / number / n) for n in range(self.settings.views)])
            partners, partner_labels = self.golden.take(draw.integers(len(self.golden), size=len(views)))
            both = network.for_joint_loss(features, torch.cat([views, torch.lerp(partners, views, mix)]))
            plain, mixed = (log_affinities(each, self.settings.temperature) for each in both.chunk(2))

            theirs = one_hot(partner_labels, network.head.out_features)
            if images.label_logits is None:
                ours = one_hot(images.labels[classes, chosen], theirs.shape[1])
            else:
                ours = images.label_logits.detach()[classes, chosen].softmax(2)
            ours = ours.flatten(0, 1).repeat(self.settings.views, 1)
            if images.label_logits is None:
                of_mixed = mix * supervised_contrast(mixed, ours) + (1 - mix) * supervised_contrast(
                    mixed, theirs
                )
            else:
                of_mixed = supervised_contrast(mixed, torch.lerp(theirs, ours, mix))
            yield len(classes) * (supervised_contrast(plain, ours) + of_mixed)


def log_affinities(features: Tensor, temperature: float) -> Tensor:
    """log P_ia: how surely anchor i picks a among all the others. The diagonal is 0."""
    unit = F.normalize(features, dim=1)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    similarity = (unit @ unit.T / temperature).masked_fill(itself, -np.inf)
    return similarity.log_softmax(1).masked_fill(itself, 0)


def supervised_contrast(log_affinity: Tensor, labels: Tensor) -> Tensor:
    """For N×classes labels. An anchor weighs the others by y_i·y_a, and counts 0 if it is like none."""
    alike = (labels @ labels.T).fill_diagonal_(0)
    return -((log_affinity * alike).sum(1) / alike.sum(1).clamp(min=1e-12)).mean()
