"""A network that learns from a saved set, with whatever the set's recipe takes from it."""

import torch
from torch import Tensor

from decoct.settings.recipes import Recipe
from decoct_core.device import in_chunks
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.training import Examples, Trainer


class Student(Trainer):
    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        examples: Examples,
        stream: Stream,
        step_sizes: Tensor | None = None,
        teacher: Network | None = None,
    ) -> None:
        super().__init__(network, recipe, examples, stream)
        self.step_sizes: list[float] = [] if step_sizes is None else step_sizes.tolist()
        self.teacher = teacher

    def rate(self, index: int) -> float:
        if self.recipe.schedule == "learned":
            return self.step_sizes[index % len(self.step_sizes)]
        return super().rate(index)

    def views(self, index: int) -> tuple[Tensor, Tensor]:
        inputs, labels = super().views(index)
        if self.teacher is None:
            return inputs, labels
        with torch.no_grad(), self.teacher.batch_statistics(self.recipe.teacher_statistics == "batch"):
            return inputs, in_chunks(self.teacher, inputs, self.teacher.images_per_pass)
