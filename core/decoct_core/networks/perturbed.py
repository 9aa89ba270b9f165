"""Acc-DD's networks: briefly trained ones, each time perturbed anew and then trained on."""

import torch

from decoct.settings.methods.gradients import AccDd
from decoct_core.device import upload
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Drawn, Synthetic
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream
from decoct_core.state import Stateful
from decoct_core.training import Trainer

_DIRECTIONS = 2
_SIZES = (0.01, 0.09)


class Perturbed(Stateful):
    """`trainer`'s network starts again from a pretrained one after every `period` steps of the method."""

    saved = ("trainer",)

    def __init__(self, settings: AccDd, workshop: Workshop, trainer: Trainer, period: int) -> None:
        recipe = settings.pretraining_recipe(workshop.real.allowed)
        self.pretrained = workshop.trained(recipe, settings.pretrained_networks)
        self.settings, self.trainer, self.period = settings, trainer, period
        self.stream = workshop.stream / "perturbation"
        self._renew(0)

    def draw(self, stream: Stream) -> Drawn:
        return Drawn(self.trainer.network)

    def advance(self, step: int, synthetic: Synthetic) -> None:
        count = self.settings.network_steps
        for index in range(step * count, (step + 1) * count):
            self.trainer.step(index)
        if (step + 1) % self.period == 0 and step + 1 < self.settings.steps:
            self._renew(step + 1)

    def _renew(self, step: int) -> None:
        chosen = self.pretrained[(self.stream / step).generator().integers(len(self.pretrained))]
        self.trainer.network.load_state_dict(chosen.state_dict())
        perturb(self.trainer.network, self.stream / step / "directions")
        self.trainer.restart()


@torch.no_grad()
def perturb(network: Network, stream: Stream) -> None:
    """θ + α₁d₁ + α₂d₂, where each filter of a Gaussian d is as long as that of θ. Biases and norms stay."""
    draw = stream.generator()
    sizes = upload(draw.choice([-1, 1], _DIRECTIONS) * draw.uniform(*_SIZES, _DIRECTIONS), network.device)
    for weight in (each for each in network.parameters() if each.ndim > 1):
        filters = weight.flatten(1)
        directions = upload(draw.standard_normal((_DIRECTIONS, *filters.shape)), network.device)
        directions *= filters.norm(dim=1, keepdim=True) / directions.norm(dim=2, keepdim=True)
        weight.add_((sizes[:, None, None] * directions).sum(0).view(weight.shape))
