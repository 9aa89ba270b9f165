"""The networks seam: where a method gets the network of each step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from torch import Tensor

from decoct.settings.methods.means import Idm
from decoct.settings.recipes import varied
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream, sample
from decoct_core.state import Stateful
from decoct_core.training import Examples, Trainer

# Gives the synthetic set as it stands.
Synthetic = Callable[[], Examples]


class Drawn(NamedTuple):
    network: Network
    accuracy: Tensor | float = 0  # in its training so far


class Networks(Protocol):
    def draw(self, stream: Stream) -> Drawn: ...
    def advance(self, step: int, synthetic: Synthetic) -> None:
        """Called after each of the method's steps."""

    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Fresh(Stateful):
    """An untrained network at each draw. It is always the same object, refilled."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def draw(self, stream: Stream) -> Drawn:
        self.network.reset(stream)
        return Drawn(self.network)

    def advance(self, step: int, synthetic: Synthetic) -> None:
        pass


class Frozen(Stateful):
    """Networks that an earlier stage trained."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def draw(self, stream: Stream) -> Drawn:
        return Drawn(self.networks[int(stream.generator().integers(len(self.networks)))])

    def advance(self, step: int, synthetic: Synthetic) -> None:
        pass


class Pool(Stateful):
    """IDM's queue of networks at all stages of training. A fresh one pushes the oldest out."""

    saved = ("trainers",)

    def __init__(self, settings: Idm, new_trainer: Callable[[Stream], Trainer], stream: Stream) -> None:
        self.settings, self.new_trainer, self.stream = settings, new_trainer, stream
        self.arrivals = 0
        self.trainers: list[Trainer] = []
        self._admit(settings.pool_start)

    def draw(self, stream: Stream) -> Drawn:
        trainer = self.trainers[stream.generator().integers(len(self.trainers))]
        return Drawn(trainer.network, trainer.accuracy)

    def advance(self, step: int, synthetic: Synthetic) -> None:
        count = self.settings.networks_per_step
        for turn, chosen in enumerate(sample((self.stream / step).generator(), len(self.trainers), count)):
            self.trainers[chosen].turn(step * count + turn)
        self._admit(self.settings.pool_start + (step + 1) // self.settings.pool_interval)

    def _admit(self, arrivals: int) -> None:
        size = self.settings.pool_size
        for number in range(max(self.arrivals, arrivals - size), arrivals):
            self.trainers.append(self.new_trainer(self.stream / "member" / number))
        self.trainers, self.arrivals = self.trainers[-size:], arrivals

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"arrivals": self.arrivals}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._admit(state["arrivals"])
        super().load_state_dict(state)


class Online(Stateful):
    """Networks that each train on the synthetic set after they are drawn.

    With a `lifetime`, one starts afresh after that many turns. Their first ages are spread evenly.
    """

    saved = ("trainers", "ages")

    def __init__(self, trainers: list[Trainer], lifetime: int = 0) -> None:
        self.trainers, self.lifetime, self.drawn = trainers, lifetime, 0
        self.ages = [number * lifetime // len(trainers) for number in range(len(trainers))]

    def draw(self, stream: Stream) -> Drawn:
        self.drawn = int(stream.generator().integers(len(self.trainers)))
        return Drawn(self.trainers[self.drawn].network)

    def advance(self, step: int, synthetic: Synthetic) -> None:
        trainer = self.trainers[self.drawn]
        trainer.study(examples := synthetic())
        trainer.recipe = varied(trainer.recipe, batch=min(trainer.recipe.batch, len(examples)))
        trainer.turn(step)
        self.ages[self.drawn] += 1
        if self.lifetime and self.ages[self.drawn] % self.lifetime == 0:
            trainer.network.reset(trainer.stream / "afresh" / step)
            trainer.restart()
