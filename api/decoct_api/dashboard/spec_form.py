"""A job spec as a form: a field for each setting of the spec's own models, named by its path."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel

from decoct.patch import as_object, assign, name_defaults
from decoct.settings.attacks import AttackName
from decoct.settings.audit import Audit
from decoct.settings.augmentation import AugmentationSwitches
from decoct.settings.evaluation import Evaluation
from decoct.settings.flags import Guard, Rdc
from decoct.settings.methods import METHODS
from decoct.settings.networks import NetworkSettings
from decoct.settings.noise import HumanNoise, RandomNoise
from decoct.settings.relabel import DivideMix
from decoct.settings.source import SourceName
from decoct.spec import JobSpec

ATTACKS = get_args(AttackName)
FIRST = ("dataset", "method.name", "ipc", "effort", "rdc", "guard")  # shown without unfolding anything

_SWITCHES = ("guard", "rdc", "evaluation")
_TEXTS = ("dataset", "source.name")  # where 12 is a name, and no number
_GROUPS: dict[str, list[type[BaseModel]]] = {
    "noise": [RandomNoise, HumanNoise],
    "network": [NetworkSettings],
    "rdc": [Rdc],
    "guard": [Guard],
    "relabel": [DivideMix],
    "evaluation": [Evaluation],
    "augmentation": [AugmentationSwitches],
    "source": [SourceName],
    "audit": [Audit],
}


class Field(NamedTuple):
    path: str
    help: str
    choices: list[str]  # none where it takes text


@lru_cache(len(METHODS))
def fields(method: str) -> dict[str, list[Field]]:
    """By the heading that they stand under."""
    top = {each.path: each for each in _fields_of(JobSpec, "")}
    switches = [top[name]._replace(choices=["true", "false"]) for name in _SWITCHES]
    groups: dict[str, list[type[BaseModel]]] = {"method": [METHODS.get(method, METHODS["auto"])], **_GROUPS}
    found = {name: _merged(models, f"{name}.") for name, models in groups.items()}
    found["method"] = [each for each in found["method"] if each.path != "method.name"]
    found["noise"][0].choices.append("none")
    found["job"] = [each for path, each in top.items() if path not in groups]
    found["job"] += [*switches, Field("method.name", "How the images are made.", list(METHODS))]
    return found


def _merged(models: list[type[BaseModel]], prefix: str) -> list[Field]:
    merged: dict[str, Field] = {}
    for field in (each for model in models for each in _fields_of(model, prefix)):
        if earlier := merged.get(field.path):
            field = Field(field.path, "", earlier.choices + field.choices)
        merged[field.path] = field
    return list(merged.values())


def _fields_of(model: type[BaseModel], prefix: str) -> Iterator[Field]:
    for name, schema in model.model_json_schema()["properties"].items():
        yield Field(prefix + name, schema.get("description", ""), _choices(schema))


def _choices(schema: dict[str, Any]) -> list[str]:
    options = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    if len(options) > 1:
        return []
    (only,) = options
    return (
        ["true", "false"]
        if only.get("type") == "boolean"
        else only.get("enum", [only["const"]] if "const" in only else [])
    )


def spec_of(values: Mapping[str, str], attacks: list[str]) -> dict[str, Any]:
    """A blank field keeps its default. Settings that were another method's are dropped."""
    known = {field.path for group in fields(values.get("method.name", "")).values() for field in group}
    given = {path: text.strip() for path, text in values.items() if path in known and text.strip()}
    spec: dict[str, Any] = {}
    for path in sorted(given):
        if given.get(path.partition(".")[0]) != "false" or "." not in path:
            assign(spec, path, given[path] if path in _TEXTS else _value(given[path]))
    if "evaluation" in spec and isinstance(spec["evaluation"], bool):
        spec["evaluation"] = {} if spec["evaluation"] else None
    if given.get("noise.kind") == "none":  # or a set that is scored would bring its own
        spec["noise"] = None
    if attacks:
        more = spec.get("attacks", [])
        spec["attacks"] = [*attacks, *(more if isinstance(more, list) else [more])]
    name_defaults(spec)
    return spec


def _value(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def values_of(spec: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """What to fill the form with, so that it gives this spec again: the fields, and the ticked attacks."""
    values, attacks = dict[str, str](), [as_object(each) for each in spec.get("attacks", [])]
    if spec.get("noise", {}) is None:
        values["noise.kind"] = "none"
    for key, value in spec.items():
        if key in _SWITCHES:
            values[key] = "false" if value is None or value is False else "true"
        if key == "method" or key in _GROUPS:
            values |= {f"{key}.{name}": text_of(each) for name, each in as_object(value).items()}
        elif key != "attacks" and value is not None:
            values[key] = text_of(value)
    if any(len(each) > 1 for each in attacks):
        return values | {"attacks": json.dumps(attacks)}, []
    return values, [each["name"] for each in attacks]


def text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
