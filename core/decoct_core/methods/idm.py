"""IDM: Improved Distribution Matching for Dataset Condensation (Zhao, Li, Qin and Yu, 2023).

Minimise Σ_c ‖mean φ(real batch of c) − mean φ(S_c)‖² + γ·a·CE(S_c) under partly trained networks,
where a is the network's training accuracy in percent.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.methods.means import Idm
from decoct_core.augment import Augmenter
from decoct_core.device import chunks
from decoct_core.methods.means import class_means
from decoct_core.methods.synthesis import Synthesis, per_class_sgd
from decoct_core.networks.sources import Drawn, Networks, Pool
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream


class ImprovedDistributionMatching(Synthesis[Idm]):
    @classmethod
    def supply(cls, settings: Idm, workshop: Workshop) -> Networks:
        recipe = settings.network_recipe(workshop.real.allowed)
        return Pool(settings, lambda member: workshop.trainer(recipe, member), workshop.stream)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return per_class_sgd(self.images, self.settings.image_rate * self.images.rate_scale)

    def step(self, index: int) -> Tensor:
        losses = []
        for turn in range(self.settings.networks_per_step):
            stream = self.stream / index / turn
            losses.append(self.update(self.losses(self.networks.draw(stream / "network"), stream), stream))
        self.networks.advance(index, self.images.examples)
        return torch.stack(losses).mean()

    def losses(self, drawn: Drawn, stream: Stream) -> Iterator[Tensor]:
        network, augment = drawn.network, Augmenter("dsa", **self.real.allowed)
        label_weight = self.settings.label_weight * 100 * drawn.accuracy / self.images.per_class
        for group in self.pairs(network, augment, self.settings.real_batch, stream):
            with torch.no_grad():
                target = class_means(network.features, group.real, network.images_per_pass)
            inputs = group.synthetic.flatten(0, 1)
            parts = chunks(len(inputs), network.images_per_pass)
            outputs = [network.features_and_logits(inputs[part]) for part in parts]
            features, logits = (torch.cat(each) for each in zip(*outputs, strict=True))
            distance = (features.unflatten(0, group.labels.shape).mean(1) - target).square().sum()
            yield distance + label_weight * F.cross_entropy(logits, group.labels.flatten(), reduction="sum")
