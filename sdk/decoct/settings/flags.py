"""GUARD (robust to attacks) and RDC (robust to wrong labels)."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from decoct.datasets import Allowed
from decoct.settings.base import MAX_BATCH, MAX_EPOCHS, Settings, Situation, from_switch
from decoct.settings.recipes import PLAIN_SGD, Recipe, varied


class Guard(Settings):
    """Adds λ‖g(x + hz) − g(x)‖ to the loss on real images; g is the input gradient and z its direction."""

    term: Literal["gradient-difference", "loss-difference"] = "gradient-difference"
    """`loss-difference` adds λ(ℓ(x + hz) − ℓ(x)) in its place, which mainly penalises slope."""
    direction: Literal["gradient", "sign"] = "gradient"
    """z is the gradient, or its sign, scaled to length 1."""
    weight: float = Field(0.39, ge=0, le=1000)
    """λ, per image and in pixel units. 0.16 for `sre2l` (0.71 on large images); 1 for `loss-difference`."""
    step: float = Field(0.6, gt=0, le=1000)
    """h, in pixel units. It grows with the square root of the pixel count."""
    stride: int = Field(1, ge=1, le=64)
    """Take the term on one in so many of a pass's images: faster, and noisier. 4 for `quick` `auto`."""
    pool: Literal["pretrained", "online"] = "pretrained"
    """For `dm`: networks train on the real data first (DM+P), or on the synthetic set meanwhile (DM+O)."""
    pool_networks: int = Field(50, ge=1, le=1000)
    """For `dm`: how many networks are trained with the term, to embed with."""
    pool_epochs: int = Field(10, ge=1, le=MAX_EPOCHS)
    """For `dm`: how long each is trained; `online`, each time that it is drawn."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        quick = {"pool_networks": 3, "pool_epochs": 1} if situation.quick else {}
        return {"step": self.step * situation.dataset.radius_scale, **quick}

    def pool_recipe(self, allowed: Allowed) -> Recipe:
        return varied(PLAIN_SGD, length=self.pool_epochs, **allowed)


class WarmedUp(Settings):
    """A run that trains on the given labels first, and then sorts them."""

    epochs: int
    warmup_epochs: int

    def derived(self, situation: Situation) -> dict[str, Any]:
        """At `quick` effort."""
        return {
            "epochs": situation.epochs_to_see(400_000, least=6, most=20),
            "warmup_epochs": situation.epochs_to_see(100_000, least=2, most=5),
            "rate": 0.003,  # with noisier steps, whole classes swing to their wrong label
            "schedule": "cosine",
        }

    def settled(self, situation: Situation, **defaults: Any) -> Self:
        if "epochs" in self.model_fields_set:
            warmup = super().settled(situation, **defaults).warmup_epochs
            defaults["warmup_epochs"] = min(warmup, max(1, self.epochs // 2))
        return super().settled(situation, **defaults)


class Rdc(WarmedUp):
    """A network sorts the labels into a golden set, and a contrast holds the synthetic classes apart."""

    epochs: int = Field(150, ge=1, le=1000)
    """How long the network trains, sorting the labels after each epoch. For `acc-dd`, one cycle: 5."""
    warmup_epochs: int = Field(5, ge=1, le=1000)
    """Epochs of plain training before the first sorting."""
    batch: int = Field(256, ge=2, le=MAX_BATCH)
    """Golden images per step of the network, and as many leftovers."""
    rate: float = Field(0.02, gt=0)
    """The network's learning rate."""
    schedule: Literal["thirds", "cosine", "constant"] = "thirds"
    """`thirds` lowers the rate tenfold after each third. `cosine` suits a short run better."""
    sorting: Literal["losses", "unmixing"] = "losses"
    """`unmixing` estimates which classes get which labels, and undoes that. `quick` `auto` has it."""
    confidence: float = Field(0.95, gt=0, le=1)
    """The probability at which the network's prediction replaces a doubted label."""
    unlabelled_weight: float = Field(0, ge=0)
    """λ_u, on the consistency of predictions for leftovers. The paper picks it by the type of noise."""
    ramp_epochs: int = Field(16, ge=0, le=1000)
    """Epochs after the warm-up over which λ_u rises from 0. None for `acc-dd`."""
    prior_weight: float = Field(1, ge=0)
    """λ_r, on keeping the mean prediction near the class prior."""
    mix: float = Field(0.75, ge=0, le=1)
    """λ, the synthetic image's share in a mix with a golden one."""
    temperature: float = Field(0.07, gt=0)
    """τ of the contrast."""
    views: int = Field(4, ge=2, le=16)
    """Augmented views of each synthetic image in the contrast."""
    features: Literal["hidden", "logits"] = "hidden"
    """What the contrast compares: `logits` for `acc-dd`."""
    contrast_images: int = Field(200, ge=1, le=200)
    """Contrast at most this many synthetic images per class in a step."""
    contrast_weight: float = Field(1, ge=0)
    """The contrast's weight: 1 for `idm` and `acc-dd`, and 0.1 for the other methods."""
    contrast_scale: Literal["absolute", "relative"] = "absolute"
    """`relative`, which goes with the 0.1, reads the weight as a share of the matching gradient's norm."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        quick = super().derived(situation) | {"batch": 64, "views": 2, "contrast_images": 4}
        return quick if situation.quick else {}

    def settled(self, situation: Situation, **defaults: Any) -> Self:
        """Unmixing needs a network that has learnt the given labels alone, so by default it sorts once."""
        if (defaults | self.model_dump(exclude_unset=True)).get("sorting") != "unmixing":
            return super().settled(situation, **defaults)
        epochs = max(situation.epochs_to_see(300_000, least=4, most=12), self.warmup_epochs)
        settled = super().settled(
            situation, **defaults | {"epochs": epochs, "rate": 0.03, "schedule": "cosine"}
        )
        return (
            settled
            if "warmup_epochs" in self.model_fields_set
            else settled.model_copy(update={"warmup_epochs": settled.epochs})
        )

    def recipe(self, allowed: Allowed) -> Recipe:
        return Recipe(
            length=self.epochs,
            batch=self.batch,
            rate=self.rate,
            schedule=self.schedule,
            augmentation="shift" if self.sorting == "unmixing" else "none",
            **allowed,
        )


GuardFlag = Annotated[Guard | None, BeforeValidator(from_switch, json_schema_input_type=bool | Guard | None)]
RdcFlag = Annotated[Rdc | None, BeforeValidator(from_switch, json_schema_input_type=bool | Rdc | None)]
