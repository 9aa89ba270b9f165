"""A network that learns from a saved set, with whatever the set's recipe takes from it."""

import hashlib
from dataclasses import dataclass

import torch
from torch import Tensor

from decoct.preprocess import Preprocess
from decoct.settings.attacks import Attack
from decoct.settings.recipes import Recipe
from decoct_core.device import in_chunks
from decoct_core.evaluation.attacks import descend
from decoct_core.evaluation.classifier import Classifier
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.training import Examples, Trainer


@dataclass(frozen=True, eq=False)
class Course:
    """All that students learn from."""

    examples: Examples
    preprocess: Preprocess
    step_sizes: Tensor | None = None
    teacher: Network | None = None
    adversary: Attack | None = None

    def digest(self) -> str:
        """Of all but the examples."""
        tensors = [
            *self.preprocess.tensors().values(),
            *(self.teacher.state_dict().values() if self.teacher else ()),
        ]
        content = hashlib.sha256(repr(self.adversary).encode())
        for tensor in tensors if self.step_sizes is None else [*tensors, self.step_sizes]:
            content.update(tensor.cpu().numpy().tobytes())
        return content.hexdigest()


class Student(Trainer):
    def __init__(self, network: Network, recipe: Recipe, course: Course, stream: Stream) -> None:
        super().__init__(network, recipe, course.examples, stream)
        self.course, self.classifier = course, Classifier(course.preprocess, network, network.images_per_pass)
        self.step_sizes: list[float] = [] if course.step_sizes is None else course.step_sizes.tolist()

    def rate(self, index: int) -> float:
        return self.step_sizes[index % len(self.step_sizes)] if self.step_sizes else super().rate(index)

    def views(self, index: int) -> tuple[Tensor, Tensor]:
        inputs, labels = super().views(index)
        if teacher := self.course.teacher:
            with torch.no_grad(), teacher.batch_statistics(self.recipe.teacher_statistics == "batch"):
                labels = in_chunks(teacher, inputs, teacher.images_per_pass)
        if adversary := self.course.adversary:
            preprocess, classes = self.course.preprocess, labels if labels.ndim == 1 else labels.argmax(1)
            pixels, stream = preprocess.to_pixels(inputs), self.stream / index / "adversary"
            # Synthetic images lie outside [0, 1] to begin with.
            inputs = preprocess(
                descend(self.classifier, pixels, classes, stream, adversary, until_fooled=False, clip=False)
            )
        return inputs, labels
