"""Experts: networks trained on the real data, with their weights along the way."""

import torch
from torch import Tensor

from decoct.settings.methods.unrolled import Trajectories
from decoct_core.device import storage
from decoct_core.loop import parts
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Fresh
from decoct_core.networks.workshop import Workshop
from decoct_core.randomness import Stream
from decoct_core.state import Stateful
from decoct_core.training import Trainer

_SHARPNESS_RADIUS = 0.01
_SHARPNESS_ASCENT = 0.3


class Expert(Stateful):
    """A training run that keeps its weights at the start and after each of its first epochs."""

    saved = ("trainer", "trail")

    def __init__(self, trainer: Trainer, epochs: int, kept_epochs: int) -> None:
        self.trainer, self.steps, self.epoch_steps = trainer, trainer.steps, trainer.steps // epochs
        self.trail = trainer.network.vector().repeat(1 + kept_epochs, 1)

    def step(self, index: int) -> Tensor:
        loss = self.trainer.step(index)
        epoch, position = divmod(index + 1, self.epoch_steps)
        if position == 0 and epoch < len(self.trail):
            self.trail[epoch] = self.trainer.network.vector()
        return loss


class Experts(Fresh):
    """Each is cached on its own, and only the epochs that this job can reach stay at hand."""

    def __init__(self, settings: Trajectories, workshop: Workshop, kind: type[Trainer] = Trainer) -> None:
        super().__init__(workshop.blueprint.build(workshop.stream))
        recipe, reach = (
            settings.expert_recipe(workshop.real.allowed),
            settings.start_bound + settings.matched_epochs,
        )
        self.trails = storage((settings.experts, reach, len(self.network.vector())), self.network.device)
        self.finished: list[Network] = []
        for part in parts([1] * settings.experts):
            trainer = workshop.trainer(recipe, workshop.stream / part.number, kind)
            expert = Expert(trainer, settings.trained_epochs, settings.kept_epochs)
            key = recipe, kind.__name__, expert.epoch_steps, settings.kept_epochs
            workshop.prepare([expert], *key, part=part)
            self.trails[part.number] = expert.trail[:reach]
            self.finished.append(trainer.network)

    def segment(self, stream: Stream, start_bound: int, epochs: int) -> tuple[Tensor, Tensor]:
        """Some expert's weights at an epoch below the bound, and `epochs` later."""
        number, start = stream.generator().integers([len(self.trails), start_bound]).tolist()
        first, last = self.trails[number, start : start + epochs + 1 : epochs].to(self.network.device)
        return first, last


class SharpnessAware(Trainer):
    """Steps along the gradient at a nearby worse point, less some of the plain gradient across it."""

    def gradient(self, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Tensor:
        loss, plain = super().gradient(inputs, labels), self._take_gradient()
        before, statistics = _joined(self.weights).detach(), [each.clone() for each in self.network.buffers()]
        self._set_weights(before + _SHARPNESS_RADIUS * before**2 * plain / _length(before * plain))
        super().gradient(inputs, labels)
        nearby = self._take_gradient()
        self._set_weights(before)
        for buffer, kept in zip(self.network.buffers(), statistics, strict=True):
            buffer.copy_(kept)
        unit = nearby / _length(nearby)
        across = plain - (plain @ unit) * unit
        for weight, piece in zip(self.weights, self._split(nearby - _SHARPNESS_ASCENT * across), strict=True):
            weight.grad = torch.empty_like(weight).copy_(piece)
        return loss

    def _take_gradient(self) -> Tensor:
        gradient = _joined([weight.grad for weight in self.weights if weight.grad is not None])
        self.network.zero_grad()
        return gradient

    @torch.no_grad()
    def _set_weights(self, vector: Tensor) -> None:
        torch._foreach_copy_(self.weights, self._split(vector))

    def _split(self, vector: Tensor) -> list[Tensor]:
        pieces = vector.split([weight.numel() for weight in self.weights])
        return [piece.view(weight.shape) for piece, weight in zip(pieces, self.weights, strict=True)]


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([each.flatten() for each in tensors])


def _length(vector: Tensor) -> Tensor:
    length: Tensor = vector.norm().clamp(min=1e-12)
    return length
