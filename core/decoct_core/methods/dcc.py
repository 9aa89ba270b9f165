"""DCC: Dataset Condensation with Contrastive Signals (Lee, Chun, Jung, Yun and Yoon, 2022).

Minimise D(mean_c ∇_W loss(real batch of c), ∇_W CE(S)) with DC's distance and loop. One gradient for
all classes makes S carry what separates them. The warm-up matches class by class.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from decoct.settings.methods.gradients import Dcc
from decoct_core.losses import Loss, backpropagate, plain_loss
from decoct_core.methods.dc import GradientMatching, distance
from decoct_core.methods.gradients import matrices, mean_gradient
from decoct_core.methods.synthesis import Pair
from decoct_core.randomness import Stream


class ContrastiveGradientMatching(GradientMatching[Dcc]):
    def gradient(self, index: int, stream: Stream) -> Tensor:
        network, repeat = divmod(index, self.settings.steps_per_network)
        if network < self.settings.warmup_networks and repeat < self.settings.warmup_steps:
            return super().gradient(index, stream)
        return self.joint_gradient(stream)

    def joint_gradient(self, stream: Stream) -> Tensor:
        """The distance couples all the images, but given its slope they part again, a pass at a time."""

        def pairs() -> Iterator[Pair]:
            return self.pairs(self.network, self.augment, self.settings.real_batch, stream)

        totals = [
            torch.zeros(2, *weight.shape, device=weight.device) for weight in matrices(self.network).values()
        ]
        for group in pairs():
            real = self._share(self.seams.real_loss, group.real, group.labels)
            synthetic = self._share(plain_loss, group.synthetic.detach(), group.labels)
            for total, *sides in zip(totals, real, synthetic, strict=True):
                total += torch.stack(sides)
        ours = [total[1:].clone().requires_grad_() for total in totals]
        loss = distance([total[:1] for total in totals], ours)
        slopes = torch.autograd.grad(loss, ours)

        def along_slopes(group: Pair) -> Tensor:
            shares = self._share(plain_loss, group.synthetic, group.labels)
            return torch.stack([(a * b).sum() for a, b in zip(shares, slopes, strict=True)]).sum()

        backpropagate(map(along_slopes, pairs()), [self.images.values])
        return loss.detach()

    def _share(self, loss: Loss, inputs: Tensor, labels: Tensor) -> list[Tensor]:
        """What some classes add to the mean gradient of all."""
        labels = labels[:, :1].expand(inputs.shape[:2]).flatten()
        gradients = mean_gradient(self.network, matrices(self.network), loss, inputs.flatten(0, 1), labels)
        return [each * (len(inputs) / self.images.classes) for each in gradients]
