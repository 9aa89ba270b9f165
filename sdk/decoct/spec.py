"""The job spec: what a user asks for."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from decoct.errors import Fault, SpecError
from decoct.settings.attacks import NamedAttack
from decoct.settings.audit import Audit
from decoct.settings.augmentation import AugmentationSwitches
from decoct.settings.base import MAX_SEED, Effort, Precision, Settings
from decoct.settings.evaluation import Evaluation
from decoct.settings.flags import GuardFlag, RdcFlag
from decoct.settings.methods import NamedMethod
from decoct.settings.methods.means import Auto
from decoct.settings.networks import NamedNetwork, NetworkSettings
from decoct.settings.noise import Noise
from decoct.settings.relabel import Relabel
from decoct.settings.source import NamedSource


class JobSpec(Settings):
    """Only `dataset` is required."""

    task: Literal["condense", "evaluate", "audit"] = "condense"
    """`evaluate` only scores `source`, and `audit` only checks the labels."""
    source: NamedSource | None = None
    """A name, or an object."""
    dataset: str = Field(max_length=4096, examples=["digits"])
    """A built-in one, or your own as `name` or `name@version`. For `decoct run`, also a path."""
    augmentation: AugmentationSwitches = AugmentationSwitches()
    """Switches flips or colour changes off, or on."""
    train_images: int | None = Field(None, ge=2)
    """Use only a fixed sample of this many training images."""
    noise: Noise | None = None
    """Wrong labels to put in before condensing."""
    method: NamedMethod = Auto(name="auto")
    """A name, or an object with a name and that method's settings. The default is `auto`."""
    network: NamedNetwork = NetworkSettings()
    """The network that condenses: a name, or an object. `quick` narrows it."""
    ipc: int = Field(10, ge=1, le=1000)
    """The storage budget, in full-size images per class. The default is 10."""
    guard: GuardFlag = None
    """Robustness to attacks: true, false, or an object of settings."""
    rdc: RdcFlag = None
    """Robustness to wrong labels: true, false, or an object of settings."""
    relabel: Relabel | None = None
    """`"dividemix"`, or an object with that name, cleans the labels first. Not together with `rdc`."""
    audit: Audit = Audit()
    """The settings of the task `audit`."""
    attacks: list[NamedAttack] = Field([], max_length=32)
    """Names or objects. Every student faces each of them."""
    evaluation: Evaluation | None = Evaluation()
    """How the set is scored; null skips it."""
    effort: Effort = "full"
    """`full`, the default, is the published settings; `quick` is a preview."""
    time_budget_seconds: float | None = Field(None, ge=1, le=10**7)
    """Fits the steps and the teachers' epochs to this time for making the set. Evaluation comes on top."""
    precision: Precision | None = None
    """`mixed`, the default at `quick` effort, lets compiled networks train in bfloat16."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """On a CPU, the same plan gives the same tensors."""

    def as_given(self) -> dict[str, Any]:
        """Only what the user set, so that submitting it again derives the same defaults."""
        return self.model_dump(mode="json", exclude_unset=True)


def parse(given: object) -> JobSpec:
    try:
        return JobSpec.model_validate(given)
    except ValidationError as error:
        raise SpecError(*(fault(each, each["loc"]) for each in error.errors())) from None


def fault(error: ErrorDetails, location: Sequence[int | str]) -> Fault:
    """A validation error under the path that the user wrote."""
    path = list(location)
    if path[:1] in (["method"], ["noise"]):
        del path[1:2]  # pydantic puts the tag of a union into the path
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    return Fault(".".join(map(str, path)), error["msg"].removeprefix("Value error, "))
