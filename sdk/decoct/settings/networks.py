"""The networks that condense and that are trained on the result."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from decoct.settings.base import Settings, Situation, by_name

NetworkName = Literal["convnet", "resnet18"]

PUBLISHED_WIDTHS = {"convnet": 128, "resnet18": 64}


class NetworkSettings(Settings):
    """A network with instance normalisation, for any image size and channel count."""

    name: NetworkName
    width: int = Field(PUBLISHED_WIDTHS["convnet"], ge=4, le=1024)
    """Channels of the first stage. ResNet-18's default is 64."""

    def derived(self, situation: Situation) -> dict[str, Any]:
        return {"width": PUBLISHED_WIDTHS[self.name]}

    def condensing(self, situation: Situation) -> "NetworkSettings":
        """As the condensing network, which `quick` narrows. Students keep their width."""
        narrow = {"width": 64 if self.name == "convnet" else 16} if situation.quick else {}
        return self.settled(situation, **narrow)


NamedNetwork = Annotated[
    NetworkSettings, BeforeValidator(by_name, json_schema_input_type=NetworkName | NetworkSettings)
]
