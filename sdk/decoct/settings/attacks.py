"""Attacks as a user names them, and the presets that fill in the rest."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from decoct.datasets import DatasetInfo
from decoct.settings.base import Settings, Situation, by_name

SingleName = Literal[
    "linf", "linf-strong", "l2", "pgd", "pgd100", "fgsm", "mim", "cw", "square", "autoattack"
]
SuiteName = Literal["guard-early", "guard-early-strong", "guard-final", "dd-robustbench", "beard"]
AttackName = Literal[SingleName, SuiteName]
Norm = Literal["linf", "l2"]

# Radius and step size in the GUARD paper, by the data set that they were published for.
_PRESETS = {
    "mnist": {"linf": (0.1, 0.03), "linf-strong": (0.3, 0.1), "l2": (1.0, 0.3)},
    "cifar10": {"linf": (2 / 255, 0.5 / 255), "linf-strong": (8 / 255, 2 / 255), "l2": (0.2, 0.05)},
}
_FIXED_NORMS: dict[str, Norm] = {"linf": "linf", "linf-strong": "linf", "l2": "l2", "mim": "linf", "cw": "l2"}
_STEPS = {"pgd100": 100, "fgsm": 1, "mim": 20, "cw": 100, "autoattack": 100}
_DESCENT = {"norm", "eps", "steps", "step_size", "random_start"}
_SETTINGS_OF = {
    "fgsm": {"norm", "eps"},
    "mim": _DESCENT - {"random_start"},
    "cw": {"steps", "weight"},
    "square": {"norm", "eps", "queries"},
    "autoattack": {"norm", "eps", "steps", "queries"},
}
SUITES: dict[str, list[dict[str, Any]]] = {
    "guard-early": [{"name": name} for name in ("linf-strong", "linf", "l2")],
    "guard-early-strong": [{"name": name} for name in ("pgd100", "square", "autoattack")],
    "guard-final": [
        *({"name": name, "eps": "1/255"} for name in ("pgd100", "square", "autoattack")),
        {"name": "cw", "weight": 1e-4, "steps": 50},
        {"name": "mim", "eps": "1/255", "step_size": "1/255"},
    ],
    "dd-robustbench": [
        *({"name": "fgsm", "eps": levels / 255} for levels in (2, 4, 8)),
        *({"name": "pgd", "eps": levels / 255, "step_size": "2/255"} for levels in (2, 4, 8)),
        *({"name": "autoattack", "eps": levels / 255} for levels in (1, 2, 3, 4)),
    ],
    "beard": [
        *({"name": name, "eps": "8/255"} for name in ("fgsm", "square", "autoattack")),
        {"name": "pgd", "eps": "8/255", "step_size": "2/255", "random_start": False},
        {"name": "pgd", "norm": "l2", "eps": "128/255", "step_size": "15/255"},
        {"name": "cw"},
    ],
}


def preset_radius(dataset: DatasetInfo, preset: str) -> float:
    return _PRESETS[dataset.presets][preset][0] * (dataset.radius_scale if preset == "l2" else 1)


def _from_fraction(given: object) -> object:
    if not isinstance(given, str):
        return given
    try:
        numerator, slash, denominator = given.partition("/")
        return float(numerator) / (float(denominator) if slash else 1)
    except ValueError, ArithmeticError:
        raise ValueError('give a number, or a fraction such as "2/255"') from None


_Length = Annotated[float, Field(ge=0, le=1000)]
Pixels = Annotated[_Length, BeforeValidator(_from_fraction, json_schema_input_type=_Length | str)]


class Attack(Settings):
    """An untargeted attack on pixels in [0, 1]. Each kind takes the settings that mean something to it."""

    name: AttackName
    """An attack, a preset of PGD, or a paper's suite. A suite takes only `images`."""
    norm: Norm = "linf"
    """The norm that bounds the perturbation."""
    eps: Pixels = 2 / 255
    """The radius, in pixel units: a number, or a fraction such as "2/255". By default the norm's preset's."""
    steps: int = Field(10, ge=1, le=10_000)
    """Gradient steps: 100 for `pgd100`, `cw` and each part of `autoattack`, and 20 for `mim`."""
    step_size: Pixels = 0.5 / 255
    """The length of a step. It follows `eps` unless it is given."""
    random_start: bool = True
    """Whether PGD starts from a random point of the ball."""
    queries: int = Field(5000, ge=1, le=1_000_000)
    """Of `square`, also inside `autoattack`."""
    weight: float = Field(1, gt=0)
    """c of `cw`, on fooling as against distortion."""
    images: int | None = Field(None, ge=1, le=10_000_000)
    """Attack only a fixed sample of this many. 1,000 at `quick` effort, and for `square` and `autoattack`."""

    @property
    def kind(self) -> str:
        return self.name if self.name in _SETTINGS_OF else "pgd"

    @property
    def is_bounded(self) -> bool:
        return self.name != "cw"

    def misplaced(self) -> list[str]:
        """The settings that were given although this attack would ignore them."""
        own = set() if self.name in SUITES else _SETTINGS_OF.get(self.name, _DESCENT)
        return sorted(self.model_fields_set - own - {"name", "images"})

    def contradicts_its_name(self) -> bool:
        return self.norm != _FIXED_NORMS.get(self.name, self.norm)

    def members(self) -> list[Attack]:
        sample = self.model_dump(include={"images"}, exclude_unset=True)
        return [Attack(**each, **sample) for each in SUITES[self.name]] if self.name in SUITES else [self]

    def derived(self, situation: Situation) -> dict[str, Any]:
        return self.defaults(situation.dataset) | ({"images": 1000} if situation.quick else {})

    def defaults(self, dataset: DatasetInfo) -> dict[str, Any]:
        norm = _FIXED_NORMS.get(self.name, self.norm)
        preset = self.name if self.name == "linf-strong" else norm
        published, step = _PRESETS[dataset.presets][preset]
        eps = self.eps if "eps" in self.model_fields_set else preset_radius(dataset, preset)
        steps = self.steps if "steps" in self.model_fields_set else _STEPS.get(self.name, self.steps)
        return {
            "norm": norm,
            "eps": eps,
            "steps": steps,
            # Few steps must be long enough to cross the ball.
            "step_size": eps * (1 if self.name == "fgsm" else max(step / published, min(2, 2.5 / steps))),
            "random_start": self.kind == "pgd",
            "images": 1000 if self.name in ("square", "autoattack") else None,
        }


def pgd_of(dataset: DatasetInfo, **given: Any) -> Attack:
    """The PGD that a user would get for these settings."""
    return Attack(name="pgd", **Attack(name="pgd", **given).defaults(dataset) | given)


NamedAttack = Annotated[Attack, BeforeValidator(by_name, json_schema_input_type=AttackName | Attack)]
