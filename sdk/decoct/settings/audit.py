"""The network that judges the labels where neither `rdc` nor `relabel` trains one."""

from typing import Any

from pydantic import Field

from decoct.datasets import Allowed
from decoct.settings.base import MAX_EPOCHS, Settings, Situation
from decoct.settings.methods.base import teacher_recipe
from decoct.settings.recipes import Recipe


class Audit(Settings):
    """For the task `audit`: a network learns the given labels, and its later predictions are averaged."""

    epochs: int = Field(40, ge=1, le=MAX_EPOCHS)
    """How long it trains."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        return {"epochs": situation.epochs_to_see(800_000, least=6, most=20)} if situation.quick else {}

    def recipe(self, allowed: Allowed) -> Recipe:
        return teacher_recipe(self.epochs, allowed)
