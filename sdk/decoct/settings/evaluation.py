"""How a condensed set is scored."""

from typing import Any, Literal

from pydantic import Field

from decoct.settings.base import MAX_EPOCHS, Settings, Situation
from decoct.settings.networks import NamedNetwork, NetworkSettings
from decoct.settings.recipes import Recipe

Protocol = Literal["standard", "short", "native"]


class Evaluation(Settings):
    """Fresh networks are trained on the saved set and scored after their last step."""

    networks: list[NamedNetwork] = Field([NetworkSettings(name="convnet")], min_length=1, max_length=8)
    """The students' architectures. Under `native`, by default the one that the set's recipe is tied to."""
    runs: int = Field(5, ge=1, le=100)
    """Students per architecture. 3 at `quick` effort."""
    protocol: Protocol = "native"
    """The students' recipe. `short` at `quick` effort, unless the set needs its teacher."""
    epochs: int | None = Field(None, ge=1, le=MAX_EPOCHS)
    """Train for this many epochs in place of the protocol's length."""
    split: Literal["test", "validation"] = "test"
    """`validation` scores on training images that condensing then never sees. Use it for tuning."""
    curvature: bool = False
    """Also measure the curvature of the students' loss around 100 real images."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        return {"runs": 3, "protocol": "short"} if situation.quick else {}

    def recipe(self, native: Recipe) -> Recipe:
        recipe = {
            "native": native,
            "standard": Recipe(flip=native.flip),
            "short": Recipe(flip=native.flip, length=600, unit="steps", batch=64),
        }[self.protocol]
        return recipe.model_copy(update={"length": self.epochs, "unit": "epochs"} if self.epochs else {})
