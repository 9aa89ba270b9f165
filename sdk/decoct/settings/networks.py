"""The networks that condense and that are trained on the result."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from decoct.settings.base import Settings, Situation, by_name

NetworkName = Literal["convnet", "resnet18", "preact-resnet18", "lenet", "alexnet", "vgg11", "mlp"]
Norm = Literal["instance", "batch", "pre-batch", "layer", "group", "none"]

_PUBLISHED: dict[NetworkName, dict[str, Any]] = {
    "convnet": {"width": 128},
    "resnet18": {"width": 64},
    "preact-resnet18": {"width": 64, "norm": "batch"},
    "lenet": {"width": 6, "norm": "none", "pooling": "max"},
    "alexnet": {"width": 128, "norm": "none", "pooling": "max"},
    "vgg11": {"width": 64, "pooling": "max"},
    "mlp": {"width": 128, "norm": "none"},
}
_QUICK_WIDTHS = {"convnet": 64, "resnet18": 16, "preact-resnet18": 16, "alexnet": 32, "vgg11": 16}
_PLAIN_STACKS = ("convnet", "lenet", "alexnet", "vgg11")
# The architectures that have each option.
_OPTIONS = {
    "depth": ("convnet",),
    "growth": ("convnet",),
    "norm": (*_PLAIN_STACKS, "resnet18", "preact-resnet18"),
    "activation": (*_PLAIN_STACKS, "mlp"),
    "pooling": _PLAIN_STACKS,
}


class NetworkSettings(Settings):
    """Every architecture takes any image size and channel count. Its defaults are its published ones."""

    name: NetworkName = "convnet"
    """The architecture. `sre2l` condenses with `resnet18` by default."""
    width: int = Field(128, ge=4, le=1024)
    """Channels of the first layer; the others keep their proportion. 64 in ResNets and VGG, 6 in LeNet."""
    depth: int = Field(3, ge=1, le=6)
    """The ConvNet's blocks."""
    growth: int = Field(1, ge=1, le=2)
    """Each of the ConvNet's blocks is this many times as wide as the one before."""
    norm: Norm = "instance"
    """After each convolution; `pre-batch` is batch norm before each but the first. `group` has 4 groups."""
    activation: Literal["relu", "leaky-relu", "sigmoid", "swish"] = "relu"
    """Not for ResNets."""
    pooling: Literal["average", "max", "none"] = "average"
    """Not for ResNets or the MLP."""
    init: Literal["uniform", "xavier"] = "uniform"
    """`uniform` draws weights and biases from ±1/√fan-in; `xavier` is normal, with biases at 0."""

    @model_validator(mode="after")
    def _refuse_options_that_it_lacks(self) -> Self:
        for option in self.departures():
            if self.name not in (owners := _OPTIONS.get(option, (self.name,))):
                raise ValueError(f"{self.name} has no {option} to set; that is for {', '.join(owners)}")
        if self.norm == "pre-batch" and self.name not in _PLAIN_STACKS:
            raise ValueError(f"the norm pre-batch is for {', '.join(_PLAIN_STACKS)}; use batch")
        return self

    def derived(self, situation: Situation) -> dict[str, Any]:
        return _PUBLISHED[self.name]

    def departures(self) -> dict[str, Any]:
        """What was set to something other than the published architecture has."""
        published = {name: field.default for name, field in type(self).model_fields.items()}
        published |= _PUBLISHED[self.name] | {"name": self.name}
        return {
            key: value
            for key, value in self.model_dump(exclude_unset=True).items()
            if value != published[key]
        }

    def condensing(self, situation: Situation, defaults: Mapping[str, Any]) -> Self:
        """As the condensing network, which `quick` narrows. `defaults` are the method's, where they apply."""
        narrow = {"width": _QUICK_WIDTHS[self.name]} if situation.quick and self.name in _QUICK_WIDTHS else {}
        own = {key: value for key, value in defaults.items() if self.name in _OPTIONS.get(key, (self.name,))}
        chosen = narrow | own
        if situation.quick and "width" in chosen:
            chosen["width"] = situation.quick_width(chosen["width"])
        return self.settled(situation, **chosen)

    def student(self, situation: Situation) -> Self:
        width = _PUBLISHED[self.name]["width"]
        return self.settled(situation, **({"width": situation.quick_width(width)} if situation.quick else {}))

    def or_named(self, name: NetworkName) -> Self:
        return self.model_validate({"name": name} | self.model_dump(exclude_unset=True))

    @property
    def has_batch_norm(self) -> bool:
        return self.norm == "batch" or (self.norm == "pre-batch" and self.depth > 1)


NamedNetwork = Annotated[
    NetworkSettings, BeforeValidator(by_name, json_schema_input_type=NetworkName | NetworkSettings)
]
