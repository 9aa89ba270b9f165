"""Each method's settings, its own recipe for students, and what its steps cost."""

from typing import Annotated, get_args

from pydantic import BeforeValidator, Field

from decoct.settings.base import by_name, tagged
from decoct.settings.methods.base import MethodSettings, Synthesis
from decoct.settings.methods.frepo import Frepo
from decoct.settings.methods.gradients import AccDd, Dc, Dcc
from decoct.settings.methods.means import Auto, Dm, Idm
from decoct.settings.methods.selection import Coreset, RandomSelection
from decoct.settings.methods.sre2l import Sre2l
from decoct.settings.methods.unrolled import Datm, Dd, Mtt

AnyMethod = Auto | RandomSelection | Coreset | Dd | Dc | Dcc | Dm | Idm | AccDd | Mtt | Datm | Frepo | Sre2l
METHODS: dict[str, type[MethodSettings]] = {
    name: model for model in get_args(AnyMethod) for name in get_args(model.model_fields["name"].annotation)
}

Method = Annotated[AnyMethod, Field(discriminator="name")]
NamedMethod = Annotated[
    Method,
    BeforeValidator(tagged("name", METHODS)),
    BeforeValidator(by_name, json_schema_input_type=str | Method),
]

_PUBLISHED = {
    "guard": {"dc", "dm", "sre2l"},
    "rdc": {"idm", "acc-dd", "mtt", "datm"},
    "guard+rdc": set[str](),
}


def flags(name: str) -> list[str]:
    return ["guard", "rdc"] if issubclass(METHODS[name], Synthesis) else ["rdc"]


def unpublished(name: str) -> list[str]:
    """The combinations with this method that run, but for which no paper gives a result."""
    allowed = [each for each in _PUBLISHED if set(each.split("+")) <= set(flags(name))]
    return [each for each in allowed if name not in _PUBLISHED[each]]
