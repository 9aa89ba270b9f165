"""DC: Dataset Condensation with Gradient Matching (Zhao, Mopuri and Bilen, 2021), and DSA, which
adds a siamese augmentation (Zhao and Bilen, 2021).

Minimise Σ_c D(∇_W loss(real batch of c), ∇_W CE(S_c)) while the network trains on S. D sums one minus
the cosine over the rows of each weight matrix; biases and norms take no part.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor

from decoct.settings.methods.gradients import AlongTraining
from decoct_core.losses import backpropagate, plain_loss
from decoct_core.methods.gradients import class_gradients, matrices
from decoct_core.methods.seams import Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.training import Trainer

_STATISTICS_IMAGES = 16  # per class


class GradientMatching[Settings: AlongTraining](Synthesis[Settings]):
    saved = (*Synthesis.saved, "network")

    def __init__(self, settings: Settings, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        self.network = deepcopy(self.networks.draw(stream / 0 / "network").network)
        recipe = settings.network_recipe(self.real.allowed)  # without momentum, so its trainer has no state
        self.trainer = Trainer(self.network, recipe, self.images.examples(), stream)
        self.augment = self.trainer.augment

    def step(self, index: int) -> Tensor:
        stream = self.stream / index
        if self.network.settings.has_batch_norm:
            with torch.no_grad(), self.network.batch_statistics():
                self.network(
                    self.real.inputs(self.real.by_class(stream / "norm", _STATISTICS_IMAGES).ravel())
                )
        loss = self.descend(self.gradient(index, stream), stream)
        if (index + 1) % self.settings.steps_per_network:
            self.trainer.study(self.images.examples())
            self.trainer.stream = stream / "training"
            self.trainer.turn(0)
        else:
            drawn = self.networks.draw(self.stream / (index + 1) / "network")
            self.network.load_state_dict(drawn.network.state_dict())
        return loss

    def gradient(self, index: int, stream: Stream) -> Tensor:
        return backpropagate(self.losses(self.network, stream), [self.images.values])

    def losses(self, network: Network, stream: Stream) -> Iterator[Tensor]:
        weights, batch = matrices(network), self.settings.real_batch

        def mismatch(synthetic: Tensor, real: Tensor, labels: Tensor) -> Tensor:
            target = class_gradients(network, weights, self.seams.real_loss, real, labels)
            return distance(target, class_gradients(network, weights, plain_loss, synthetic, labels))

        for group in self.pairs(network, self.augment, batch, stream, together=batch):
            yield self.replay.loss(mismatch, group.synthetic, group.real, group.labels[:, :1])


def distance(real: Sequence[Tensor], synthetic: Sequence[Tensor]) -> Tensor:
    """D, summed over G pairs of gradients. Each weight's are G×outputs×…."""
    terms = []
    for a, b in zip(real, synthetic, strict=True):
        lengths = torch.linalg.vector_norm(a.flatten(2), dim=2) * torch.linalg.vector_norm(
            b.flatten(2), dim=2
        )
        terms.append((1 - (a.flatten(2) * b.flatten(2)).sum(2) / (lengths + 1e-6)).sum())
    return torch.stack(terms).sum()
