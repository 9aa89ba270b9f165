"""Attacks as a user names them, and the presets that fill in the rest."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from decoct.settings.base import Settings, Situation, by_name

AttackName = Literal["linf", "linf-strong", "l2", "pgd"]

# Radius and step size in the GUARD paper, by the data set that they were published for.
_PRESETS = {
    "mnist": {"linf": (0.1, 0.03), "linf-strong": (0.3, 0.1), "l2": (1.0, 0.3)},
    "cifar10": {"linf": (2 / 255, 0.5 / 255), "linf-strong": (8 / 255, 2 / 255), "l2": (0.2, 0.05)},
}


def _from_fraction(given: object) -> object:
    if not isinstance(given, str):
        return given
    try:
        numerator, slash, denominator = given.partition("/")
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ArithmeticError):
        raise ValueError('give a number, or a fraction such as "2/255"') from None


_Length = Annotated[float, Field(ge=0, le=1000)]
Pixels = Annotated[_Length, BeforeValidator(_from_fraction, json_schema_input_type=_Length | str)]


class Attack(Settings):
    """Untargeted projected gradient descent from a random start."""

    name: AttackName
    """A preset, or `pgd`, which takes its defaults from the preset named like its norm."""
    norm: Literal["linf", "l2"] = "linf"
    """The norm that bounds the perturbation."""
    eps: Pixels = 2 / 255
    """The radius, in [0, 1] pixel units: a number, or a fraction such as "2/255"."""
    steps: int = Field(10, ge=1, le=10_000)
    """Gradient steps."""
    step_size: Pixels = 0.5 / 255
    """The length of a step. It follows `eps` unless it is given."""
    images: int | None = Field(None, ge=1, le=10_000_000)
    """Attack only a fixed sample of this many images. 1,000 at `quick` effort."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        preset = self.norm if self.name == "pgd" else self.name
        published, step = _PRESETS[situation.dataset.presets][preset]
        scale = situation.dataset.radius_scale if preset == "l2" else 1
        eps = self.eps if "eps" in self.model_fields_set else published * scale
        return {
            "norm": "l2" if preset == "l2" else "linf",
            "eps": eps,
            # Few steps must be long enough to cross the ball.
            "step_size": eps * max(step / published, min(2, 2.5 / self.steps)),
            "images": 1000 if situation.quick else None,
        }


NamedAttack = Annotated[Attack, BeforeValidator(by_name, json_schema_input_type=AttackName | Attack)]
