"""DM: Dataset Condensation with Distribution Matching (Zhao and Bilen, 2023).

Minimise Σ_c ‖mean f(real batch of c) − mean f(S_c)‖², where f is the embedding of a network drawn
for this step, and both sides of a class share one augmentation.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from decoct.settings.methods.means import Dm
from decoct_core.augment import Augmenter
from decoct_core.methods.means import class_means
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream


class DistributionMatching(Synthesis[Dm]):
    def step(self, index: int) -> Tensor:
        stream = self.stream / index
        network = self.networks.draw(stream / "network").network
        with network.batch_statistics():  # with batch norm, all classes pass together, each side on its own
            loss = self.update(self.losses(network, stream), stream)
        self.networks.advance(index, self.images.examples)
        return loss

    def losses(self, network: Network, stream: Stream) -> Iterator[Tensor]:
        augment = Augmenter("dsa", **self.real.allowed)
        for group in self.pairs(network, augment, self.settings.real_batch, stream):
            with torch.no_grad():
                target = class_means(network.embed, group.real, network.images_per_pass)
            yield (
                (class_means(network.embed, group.synthetic, network.images_per_pass) - target).square().sum()
            )
