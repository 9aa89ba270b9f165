"""Where a method's networks are built, and trained on the real data before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from decoct.settings.recipes import Recipe
from decoct_core.data.real import RealData
from decoct_core.loop import WHOLE_STAGE, Driver, Part, Task, digest, parts
from decoct_core.losses import Loss
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.training import Trainer


@dataclass(frozen=True)
class Workshop:
    blueprint: Blueprint
    real: RealData
    real_loss: Loss
    stream: Stream
    driver: Driver
    origin: str  # a digest of the first four
    mend: str

    def trainer(self, recipe: Recipe, stream: Stream, kind: type[Trainer] = Trainer) -> Trainer:
        return kind(self.blueprint.build(stream), recipe, self.real, stream, self.real_loss)

    def prepare(self, tasks: Sequence[Task], *settings: object, part: Part = WHOLE_STAGE) -> None:
        """Runs the tasks, unless some job with the same `settings` has."""
        name = digest(self.origin, part.number, *settings)
        self.driver.run("prepare", tasks, mend=self.mend, cache_as=name, part=part)

    def trained(self, recipe: Recipe, count: int = 1) -> list[Network]:
        networks = []
        for part in parts([1] * count):
            trainer = self.trainer(recipe, self.stream / part.number)
            self.prepare([trainer], recipe, part=part)
            networks.append(trainer.network)
        return networks
