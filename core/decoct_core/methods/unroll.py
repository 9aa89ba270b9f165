"""Differentiating through steps of gradient descent, in the memory of one pass.

The way out keeps only weights. The way back recomputes each step, a pass at a time, and carries the
adjoint v = ∂loss/∂θ through it: θ′ = θ − η·g(θ, x, y) gives everything else the gradient of −η·g·v.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import accumulate
from typing import NamedTuple, cast

import torch
from torch import Tensor

from decoct_core.losses import backpropagate, in_passes, plain_loss
from decoct_core.networks.network import Network
from decoct_core.replay import Replay

# Beyond this, only some steps' weights are kept, and the others are recomputed from them.
_KEPT_BYTES = 256 << 20


class Lesson(NamedTuple):
    """One step's batch and step size. Each may depend on whatever is being learnt."""

    inputs: Tensor
    labels: Tensor
    step_size: Tensor


class Unrolled:
    """Takes the steps from `start`. `lesson` must give the same for a step whenever it is asked."""

    def __init__(
        self, network: Network, start: Tensor, lesson: Callable[[int], Lesson], steps: int, replay: Replay
    ) -> None:
        self.network, self.lesson, self.steps, self.replay = network, lesson, steps, replay
        self.stride = -(-steps // max(1, _KEPT_BYTES // start.nbytes))
        self.kept, self.end = [], start
        for index in range(steps):
            if index % self.stride == 0:
                self.kept.append(self.end)
            self.end = self._step(self.end, index)

    def backward(self, adjoint: Tensor) -> None:
        """Given a loss's gradient at `end`, adds its gradient to all that the lessons depend on."""
        for first in reversed(range(0, self.steps, self.stride)):
            indices = range(first, min(first + self.stride, self.steps))
            trail = list(accumulate(indices[:-1], self._step, initial=self.kept.pop()))
            for index in reversed(indices):
                adjoint = self._step_back(trail.pop(), index, adjoint)

    def _step(self, weights: Tensor, index: int) -> Tensor:
        with torch.no_grad():
            lesson = self.lesson(index)
        return weights - lesson.step_size.detach() * self.replay(self._gradient, weights, *lesson[:2])[0]

    def _gradient(self, weights: Tensor, inputs: Tensor, labels: Tensor) -> list[Tensor]:
        shares = self._gradients(weights.detach().requires_grad_(), inputs, labels, differentiable=False)
        return [reduce(torch.add, shares)]

    def _step_back(self, weights: Tensor, index: int, adjoint: Tensor) -> Tensor:
        lesson = self.lesson(index)
        change, *slopes = self.replay(self._slopes, adjoint, weights, *(each.detach() for each in lesson))
        sloped = zip(filter(torch.is_floating_point, lesson), slopes, strict=True)
        learnt, gradients = zip(*(pair for pair in sloped if pair[0].requires_grad), strict=True)
        torch.autograd.backward(learnt, gradients)
        return adjoint + change

    def _slopes(self, adjoint: Tensor, *tensors: Tensor) -> list[Tensor]:
        """Of −η·g·v, in the weights and in all of the lesson but hard labels."""
        held = [each.detach().requires_grad_(each.is_floating_point()) for each in tensors]
        (weights, inputs, labels, step_size), leaves = held, [each for each in held if each.requires_grad]
        shares = self._gradients(weights, inputs, labels, differentiable=True)
        backpropagate((-step_size * (gradient @ adjoint) for gradient in shares), leaves)
        return [cast(Tensor, each.grad) for each in leaves]

    def _gradients(
        self, weights: Tensor, inputs: Tensor, labels: Tensor, differentiable: bool
    ) -> Iterator[Tensor]:
        """Each pass's share of the step's gradient."""

        def model(inputs: Tensor) -> Tensor:
            return self.network.with_weights(weights)(inputs)

        gradient = partial(torch.autograd.grad, inputs=weights, create_graph=differentiable)
        with self.network.batch_statistics():
            for loss in in_passes(plain_loss, model, inputs, labels, self.network.images_per_pass):
                yield gradient(loss)[0]
