"""How a condensed set is scored."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from decoct.settings.attacks import Pixels, preset_radius
from decoct.settings.base import MAX_EPOCHS, Settings, Situation, from_switch
from decoct.settings.networks import NamedNetwork, NetworkSettings
from decoct.settings.recipes import Recipe, varied

Protocol = Literal["standard", "short", "native"]

LARGEST_SPECTRUM = 3 * 64 * 64  # values in an image


class CurvatureSettings(Settings):
    """The curvature of a student's loss around real images, and the terms of GUARD's bound."""

    images: int = Field(100, ge=1, le=100_000)
    """Real images behind the terms of the bound."""
    spectrum_images: int = Field(100, ge=0, le=100_000)
    """Real images whose Hessian is built whole, for all its eigenvalues. By default none above 3×32×32."""
    radius: Pixels = 0.2
    """ρ: the bound's ℓ₂ radius, by default that of the preset `l2`."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        small, count = math.prod(situation.dataset.shape) <= 3 * 32 * 32, 2 if situation.quick else 100
        return {"radius": preset_radius(situation.dataset, "l2"), "spectrum_images": count if small else 0}


CurvatureSwitch = Annotated[
    CurvatureSettings | None,
    BeforeValidator(from_switch, json_schema_input_type=bool | CurvatureSettings | None),
]


class Evaluation(Settings):
    """Fresh networks are trained on the saved set and scored after their last step."""

    networks: list[NamedNetwork] = Field([NetworkSettings()], min_length=1, max_length=8)
    """The students' architectures. Under `native`, by default the one that the set's recipe is tied to."""
    runs: int = Field(5, ge=1, le=100)
    """Students per architecture."""
    protocol: Protocol = "native"
    """The students' recipe. `short` at `quick` effort, unless the set needs its teacher."""
    epochs: int | None = Field(None, ge=1, le=MAX_EPOCHS)
    """Train for this many epochs in place of the protocol's length."""
    whole_epochs: int = Field(100, ge=1, le=MAX_EPOCHS)
    """The length for students of the whole data set."""
    split: Literal["test", "validation"] = "test"
    """`validation` scores on training images that condensing then never sees. Use it for tuning."""
    baseline: bool = True
    """Also train the first architecture on as many random real images, to see whether condensing helped."""
    eps_curve: bool = True
    """Where there are attacks, also measure accuracy under PGD at six radii, on 500 images."""
    adversarial_training: bool = False
    """Students train on each batch as the preset `linf` perturbs it."""
    curvature: CurvatureSwitch = None
    """True, false, or an object of settings."""
    ranking: bool = False
    """Also give DD-Ranking's scores, which take up to four more kinds of student."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        epochs = situation.epochs_to_see(250_000, least=3, most=20)
        return {"runs": 3, "protocol": "short", "whole_epochs": epochs} if situation.quick else {}

    def recipe(self, native: Recipe, protocol: Protocol | None = None) -> Recipe:
        recipe = {
            "native": native,
            "standard": Recipe(**native.allowed),
            "short": Recipe(**native.allowed, length=600, unit="steps", batch=64),
        }[protocol or self.protocol]
        return varied(recipe, length=self.epochs, unit="epochs") if self.epochs else recipe
