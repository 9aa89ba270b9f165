"""Acc-DD: Accelerating Dataset Distillation via Model Augmentation (Zhang et al., 2023).

Minimise Σ_c Σ_W ‖∇_W loss(real batch of c) − ∇_W CE(S_c)‖² over the convolution kernels W of a
perturbed, briefly trained network, which goes on training on the real data.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from decoct.settings.methods.gradients import AccDd
from decoct_core.augment import Augmenter
from decoct_core.losses import plain_loss
from decoct_core.methods.gradients import class_gradients, matrices
from decoct_core.methods.synthesis import Synthesis, per_class_sgd
from decoct_core.networks.network import Network
from decoct_core.networks.perturbed import Perturbed
from decoct_core.networks.sources import Networks
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream


class PerturbedGradientMatching(Synthesis[AccDd]):
    learns_in_pixels = True

    @classmethod
    def supply(cls, settings: AccDd, workshop: Workshop) -> Networks:
        trainer = workshop.trainer(settings.network_recipe(workshop.real.allowed), workshop.stream)
        return Perturbed(settings, workshop, trainer, settings.steps_per_network)

    def make_optimizer(self) -> torch.optim.Optimizer:
        if self.settings.image_optimizer == "adam":
            return self.adam()
        return per_class_sgd(self.images, self.settings.image_rate)

    def step(self, index: int) -> Tensor:
        stream = self.stream / index
        self.anneal(index)
        loss = self.update(self.losses(self.networks.draw(stream / "network").network, stream), stream)
        if (index + 1) % self.settings.steps_per_network == 0 or index + 1 == self.steps:
            self.images.clip()
        self.networks.advance(index, self.images.examples)
        return loss

    def losses(self, network: Network, stream: Stream) -> Iterator[Tensor]:
        weights, batch = matrices(network), self.settings.real_batch
        kernels = {
            name: each for name, each in weights.items() if each.ndim == 4
        } or weights  # an MLP has none
        augment, most = Augmenter("idc-cutout", **self.real.allowed), self.settings.synthetic_batch

        def mismatch(synthetic: Tensor, real: Tensor, labels: Tensor) -> Tensor:
            target = class_gradients(network, kernels, self.seams.real_loss, real, labels)
            ours = class_gradients(network, kernels, plain_loss, synthetic, labels)
            return torch.stack([(a - b).square().sum() for a, b in zip(target, ours, strict=True)]).sum()

        for group in self.pairs(network, augment, batch, stream, together=batch, most=most):
            yield self.replay.loss(mismatch, group.synthetic, group.real, group.labels[:, :1])
