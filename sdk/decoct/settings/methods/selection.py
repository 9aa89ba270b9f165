"""The methods that select real images."""

from typing import Any, Literal

from decoct.datasets import Allowed
from decoct.settings.base import Situation
from decoct.settings.methods.base import Epochs, MethodSettings, Work, quick_teacher_epochs, teacher_recipe
from decoct.settings.recipes import Recipe


class RandomSelection(MethodSettings):
    """Real images, drawn uniformly from each class."""

    name: Literal["random"]


class Coreset(MethodSettings):
    """Real images, chosen by their embeddings under a trained network."""

    name: Literal["herding", "k-center", "k-means"]
    teacher_epochs: Epochs = 40
    """How long the network trains."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        return {"teacher_epochs": quick_teacher_epochs(situation)} if situation.quick else {}

    def teacher_recipe(self, allowed: Allowed) -> Recipe:
        return teacher_recipe(self.teacher_epochs, allowed)

    def preparation(self, train_images: int) -> Work:
        return Work(trained=self.teacher_epochs * train_images)

    def work(self, classes: int, images: int, train_images: int) -> Work:
        return Work(embedded=train_images)
