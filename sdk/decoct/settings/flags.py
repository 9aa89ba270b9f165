"""GUARD (robust to attacks) and RDC (robust to wrong labels)."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from decoct.settings.base import MAX_BATCH, MAX_EPOCHS, Settings, Situation
from decoct.settings.recipes import Recipe


class Guard(Settings):
    """Adds λ‖g(x + hz) − g(x)‖ to the loss on real images; g is the input gradient and z its direction."""

    weight: float = Field(0.39, ge=0, le=1000)
    """λ, per image and in pixel units."""
    step: float = Field(0.6, gt=0, le=1000)
    """h, in pixel units. It grows with the square root of the pixel count."""
    pool_networks: int = Field(50, ge=1, le=1000)
    """For `dm`: how many networks are trained with the term, to embed with."""
    pool_epochs: int = Field(10, ge=1, le=MAX_EPOCHS)
    """For `dm`: how long each is trained."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        quick = {"pool_networks": 3, "pool_epochs": 1} if situation.quick else {}
        return {"step": self.step * situation.dataset.radius_scale, **quick}

    def pool_recipe(self, flip: bool) -> Recipe:
        return Recipe(length=self.pool_epochs, momentum=0, weight_decay=0, schedule="constant", flip=flip)


class Rdc(Settings):
    """A network sorts the labels into a golden set, and a contrast holds the synthetic classes apart."""

    epochs: int = Field(150, ge=1, le=1000)
    """How long the network trains. The labels are sorted anew after each epoch."""
    warmup_epochs: int = Field(5, ge=1, le=1000)
    """Epochs of plain training before the first sorting."""
    batch: int = Field(256, ge=2, le=MAX_BATCH)
    """Golden images per step of the network, and as many leftovers."""
    rate: float = Field(0.02, gt=0)
    """The network's learning rate. It falls tenfold after each third of the epochs."""
    schedule: Literal["thirds", "cosine"] = "thirds"
    """`cosine`, the choice of `quick`, suits a short run better."""
    confidence: float = Field(0.95, gt=0, le=1)
    """The probability at which the network's prediction replaces a doubted label."""
    unlabelled_weight: float = Field(0, ge=0)
    """λ_u, on the consistency of predictions for leftovers. The paper picks it by the type of noise."""
    prior_weight: float = Field(1, ge=0)
    """λ_r, on keeping the mean prediction near the class prior."""
    mix: float = Field(0.75, ge=0, le=1)
    """λ, the synthetic image's share in a mix with a golden one."""
    temperature: float = Field(0.07, gt=0)
    """τ of the contrast."""
    views: int = Field(4, ge=2, le=16)
    """Augmented views of each synthetic image in the contrast."""
    contrast_images: int = Field(200, ge=1, le=200)
    """Contrast at most this many synthetic images per class in a step."""
    contrast_weight: float = Field(1, ge=0)
    """The contrast's weight: 1 for `idm`, and 0.1 for the other methods."""
    contrast_scale: Literal["absolute", "relative"] = "absolute"
    """`relative`, the default outside `idm`, reads the weight as a share of the matching gradient's norm."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        derived: dict[str, Any] = {}
        if situation.quick:
            derived = {
                "epochs": situation.epochs_to_see(400_000, least=6, most=20),
                "warmup_epochs": situation.epochs_to_see(100_000, least=2, most=5),
                "batch": 64,
                "rate": 0.003,  # with noisier steps, whole classes swing to their wrong label
                "schedule": "cosine",
                "views": 2,
                "contrast_images": 4,
            }
        if "epochs" in self.model_fields_set:
            warmup = derived.get("warmup_epochs", self.warmup_epochs)
            derived["warmup_epochs"] = min(warmup, max(1, self.epochs // 2))
        return derived

    def recipe(self, flip: bool) -> Recipe:
        return Recipe(
            length=self.epochs,
            batch=self.batch,
            rate=self.rate,
            schedule=self.schedule,
            augmentation="none",
            flip=flip,
        )


def _from_switch(given: object) -> object:
    if isinstance(given, bool):
        return {} if given else None
    if isinstance(given, str | int | float | list):
        raise ValueError("give true, false, or an object of settings")
    return given


GuardFlag = Annotated[Guard | None, BeforeValidator(_from_switch, json_schema_input_type=bool | Guard | None)]
RdcFlag = Annotated[Rdc | None, BeforeValidator(_from_switch, json_schema_input_type=bool | Rdc | None)]
