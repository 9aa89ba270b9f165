"""CUDA graphs. A step's kernels are so short that launching them one by one would leave a GPU mostly idle."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from weakref import WeakSet

import torch
from torch import Tensor

from decoct_core.device import is_tuned_gpu
from decoct_core.losses import value_and_gradient

Work = Callable[..., Sequence[Tensor]]

_REHEARSALS = 2  # compiling and choosing kernels cannot be recorded
_recordings = WeakSet["_Recording"]()  # they never run at once, so they share their working memory


class Replay:
    """Calls functions of tensors. On a GPU it records each one's kernels, and then only launches those.

    Given the same shapes, a function must therefore do the same to the same tensors, such as its network's
    weights: no draw, no upload and no change on the host. Its results last until any function is next called.
    """

    def __init__(self) -> None:
        self.calls = Counter[Hashable]()
        self.recordings: dict[Hashable, _Recording] = {}

    def __call__(self, work: Work, *tensors: Tensor) -> Sequence[Tensor]:
        key = (work.__code__, *(each.shape for each in tensors))
        self.calls[key] += 1
        if not is_tuned_gpu(tensors[0].device) or self.calls[key] <= _REHEARSALS:
            return work(*tensors)
        if key not in self.recordings:
            self.recordings[key] = _Recording(work, tensors)
        return self.recordings[key].play(tensors)

    def loss(self, loss: Callable[..., Tensor], at: Tensor, *constants: Tensor) -> Tensor:
        """`loss(at, *constants)`, differentiable once in `at`. A replay serves one such loss."""

        def work(at: Tensor, *constants: Tensor) -> Sequence[Tensor]:
            return value_and_gradient(lambda leaf: [loss(leaf, *constants)], at)

        value, gradient = self(work, at.detach(), *constants)
        return value + ((at - at.detach()) * gradient.clone()).sum()


class _Recording:
    def __init__(self, work: Work, tensors: Sequence[Tensor]) -> None:
        self.graph, self.arguments = torch.cuda.CUDAGraph(), [each.clone() for each in tensors]
        neighbour = next(iter(_recordings), None)
        gc.disable()  # freeing another graph meanwhile would spoil this one
        try:
            with torch.cuda.graph(self.graph, neighbour.graph.pool() if neighbour else None):
                self.results = work(*self.arguments)
        finally:
            gc.enable()
        _recordings.add(self)

    def play(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        for argument, tensor in zip(self.arguments, tensors, strict=True):
            argument.copy_(tensor)
        self.graph.replay()
        return self.results
