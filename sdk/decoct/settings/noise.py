"""Which labels a job gets wrong on purpose."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from decoct.settings.base import MAX_SEED, Settings, tagged

RandomKind = Literal["symmetric", "asymmetric", "dividemix-symmetric", "dividemix-asymmetric"]


class RandomNoise(Settings):
    """An exact share of the labels is replaced.

    `symmetric` draws from the other classes, and `asymmetric` takes the next class. DivideMix's conventions
    leave some of them right: `dividemix-symmetric` draws from all classes, and `dividemix-asymmetric`, for
    `cifar10`, turns truck into automobile, bird into airplane and deer into horse, and swaps cat and dog.
    """

    kind: RandomKind
    """See above."""
    rate: float = Field(ge=0, le=1)
    """The share of labels that are replaced."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Apart from the job's seed, so that repeats of a job see the same labels."""


class HumanNoise(Settings):
    """The labels that people gave in CIFAR-10N or CIFAR-100N."""

    kind: Literal["human"]
    """For `cifar10` and `cifar100`."""
    variant: Literal["worse", "aggregate", "random1", "random2", "random3", "noisy"]
    """`noisy` is CIFAR-100N's; the others are CIFAR-10N's."""


Noise = Annotated[
    RandomNoise | HumanNoise,
    Field(discriminator="kind"),
    BeforeValidator(tagged("kind", [*get_args(RandomKind), "human"])),
]
