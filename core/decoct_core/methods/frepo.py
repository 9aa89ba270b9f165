"""FRePo: Dataset Distillation using Neural Feature Regression (Zhou, Nezhadarya and Ba, 2022).

With features F and K = F_S·F_Sᵀ, ridge regression on the synthetic set predicts Ŷ = F_T·F_Sᵀ(K + r′I)⁻¹·Y_S.
Minimise ½‖Ŷ − Y_T‖² on a real batch, less the margin of the labels Y_S, over the images and those labels.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from decoct.settings.methods.frepo import Frepo
from decoct_core.losses import in_passes, one_hot, squared_error, value_and_gradient
from decoct_core.methods.seams import Result, Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Networks, Online
from decoct_core.networks.workshop import Workshop
from decoct_core.optimizers import Lamb, cosine, set_rate
from decoct_core.randomness import Stream
from decoct_core.training import TensorExamples, Trainer

_LAST_RATE = 0.1  # of the first


class FeatureRegression(Synthesis[Frepo]):
    saved = (*Synthesis.saved, "targets")

    @classmethod
    def supply(cls, settings: Frepo, workshop: Workshop) -> Networks:
        recipe = settings.network_recipe(workshop.real.allowed)
        streams = (workshop.stream / number for number in range(settings.pool_size))
        trainers = [Trainer(workshop.blueprint.build(each), recipe, workshop.real, each) for each in streams]
        return Online(trainers, lifetime=settings.network_steps)

    def __init__(self, settings: Frepo, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        self.outputs = self.networks.draw(stream).network.head.out_features
        self.targets = (
            self._centred(self.images.labels.flatten()) / math.sqrt(self.outputs / 10)
        ).requires_grad_()
        self.optimizers.append(Lamb([self.targets], settings.image_rate))

    def make_optimizer(self) -> torch.optim.Optimizer:
        return Lamb([self.images.values], self.settings.image_rate)

    def step(self, index: int) -> Tensor:
        stream = self.stream / index
        for optimizer in self.optimizers:
            set_rate(
                optimizer, self.settings.image_rate * cosine(index, self.steps, warmup=0, floor=_LAST_RATE)
            )
        loss = self.descend(self.gradient(self.networks.draw(stream / "network").network, stream), stream)
        self.networks.advance(
            index, lambda: TensorExamples(self.images.examples().inputs, self.targets.detach())
        )
        return loss

    def gradient(self, network: Network, stream: Stream) -> Tensor:
        head = self.regression(network)
        inputs, labels = self.real.batch(stream / "real", self.settings.real_images)

        def real_losses(head: Tensor) -> Iterator[Tensor]:
            loss, targets, most = self.seams.real_loss, self._centred(labels), network.images_per_pass
            return in_passes(loss, lambda x: network.embed(x) @ head, inputs, targets, most, squared_error)

        error, slope = value_and_gradient(real_losses, head)
        largest, second = self.targets.topk(2).values.unbind(1)
        margin = (largest - second).clamp(max=1 / self.outputs).mean()
        ((head * slope).sum() - margin).backward(inputs=[self.images.values, self.targets])
        return error - margin.detach()

    def regression(self, network: Network) -> Tensor:
        """F_Sᵀ(K + r′I)⁻¹·Y_S: features×classes. So small a ridge needs double precision."""
        inputs, targets = self.images.inputs().flatten(0, 1), self.targets
        if self.settings.mirror:
            inputs, targets = torch.cat([inputs, inputs.flip(-1)]), targets.repeat(2, 1)
        features = network.for_joint_loss(network.embed, inputs).double()
        kernel = features @ features.T
        ridge = self.settings.regression_ridge * kernel.diagonal().mean().clamp(min=1e-12)
        dual = torch.linalg.solve_ex(kernel + ridge.expand(len(kernel)).diag(), targets.double()).result
        head: Tensor = features.T @ dual
        return head.to(targets.dtype)

    def result(self) -> Result:
        return super().result()._replace(soft_labels=self.targets.detach())

    def _centred(self, labels: Tensor) -> Tensor:
        return one_hot(labels, self.outputs) - 1 / self.outputs
