"""The two-stage baseline: labels are cleaned first, and the method then runs as usual."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from decoct.datasets import Allowed
from decoct.settings.base import MAX_BATCH, Situation, by_name
from decoct.settings.flags import WarmedUp
from decoct.settings.networks import NamedNetwork, NetworkSettings
from decoct.settings.recipes import Recipe


class DivideMix(WarmedUp):
    """Two networks split the labels for each other, then relabel every image (Li, Socher and Hoi, 2020)."""

    name: Literal["dividemix"]
    """The only one."""
    network: NamedNetwork = NetworkSettings()
    """Both networks' architecture: `preact-resnet18`, or a narrow ConvNet at `quick` effort."""
    epochs: int = Field(300, ge=1, le=1000)
    """How long each trains."""
    warmup_epochs: int = Field(10, ge=1, le=1000)
    """Epochs of plain training before the first split. 30 from 100 classes."""
    batch: int = Field(64, ge=2, le=MAX_BATCH // 2)
    """Labelled images per step, and as many unlabelled ones. The warm-up takes twice as many."""
    rate: float = Field(0.02, gt=0)
    """The learning rate."""
    schedule: Literal["halves", "cosine"] = "halves"
    """`halves` lowers the rate tenfold halfway."""
    unlabelled_weight: float = Field(0, ge=0)
    """λ_u. The paper picks it by the type of noise: 25 for CIFAR-10 at 40% symmetric and "worse"."""
    entropy_weight: float = Field(0, ge=0)
    """Rewards uncertain predictions in the warm-up. The paper sets it to 1 under asymmetric noise."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        if situation.quick:
            return super().derived(situation) | {"batch": 32, "rate": self.rate}
        return {"warmup_epochs": 30} if situation.dataset.classes >= 100 else {}

    def settled(self, situation: Situation, **defaults: Any) -> Self:
        network = self.network.or_named("convnet" if situation.quick else "preact-resnet18")
        narrow = {"width": 32} if situation.quick and network.name == "convnet" else {}
        settled = super().settled(situation, **defaults)
        return settled.model_copy(update={"network": network.condensing(situation, narrow)})

    def recipe(self, allowed: Allowed) -> Recipe:
        return Recipe(
            length=self.epochs,
            batch=2 * self.batch,
            rate=self.rate,
            schedule=self.schedule,
            augmentation="crop",
            **allowed,
        )


Relabel = Annotated[
    DivideMix, BeforeValidator(by_name, json_schema_input_type=Literal["dividemix"] | DivideMix)
]
