"""Changing a spec while it is still JSON, where a name or a switch may stand for an object."""

from typing import Any

from decoct.errors import Fault, SpecError

_DEFAULT_NAMES = {"method": "auto", "relabel": "dividemix"}


def as_object(value: object) -> dict[str, Any]:
    """A name or a switch, in the form that has room for settings."""
    return value if isinstance(value, dict) else {"name": value} if isinstance(value, str) else {}


def assign(spec: dict[str, Any], path: str, value: object) -> None:
    """Sets a key such as `method.steps`."""
    *groups, key = path.split(".")
    for group in groups:
        if isinstance(spec.get(group), list):
            raise SpecError(Fault(path, f"cannot reach into the list {group}; give the whole list as JSON"))
        spec[group] = as_object(spec.get(group))
        spec = spec[group]
    spec[key] = value


def merge(spec: dict[str, Any], changes: dict[str, Any]) -> None:
    """Settings add to those that are there, unless another method or kind of noise is named."""
    for key, value in changes.items():
        old, new = as_object(spec.get(key)), as_object(value)
        another = any(tag in old and new.get(tag, old[tag]) != old[tag] for tag in ("name", "kind"))
        if isinstance(value, dict) and not another:
            merge(old, new)
            spec[key] = old
        elif another or not (isinstance(spec.get(key), dict) and (value is True or isinstance(value, str))):
            spec[key] = value
        else:  # a name or a switch leaves the settings as they are
            old.update(new)


def name_defaults(spec: dict[str, Any]) -> None:
    """Settings for a method that nothing has named are the default method's."""
    for key, name in _DEFAULT_NAMES.items():
        if isinstance(spec.get(key), dict):
            spec[key] = {"name": name} | spec[key]
