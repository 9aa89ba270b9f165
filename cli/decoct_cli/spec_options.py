"""A job spec from a file and from flags, for the commands that take one."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from decoct.errors import DecoctError
from decoct.patch import as_object, assign, name_defaults

Spec = dict[str, Any]
Size = Annotated[int | None, Option(min=8, max=256, help="Scale and crop your own images to this side.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting: method.steps=100. Repeatable.")
]


def build_spec(
    file: Annotated[
        Path | None, Argument(metavar="[SPEC.json]", help="A job spec. Flags override it.")
    ] = None,
    dataset: Annotated[str | None, Option(help="digits, cifar10 and so on, or your own.")] = None,
    noise: Annotated[str | None, Option(help="symmetric:0.4, asymmetric:0.4, human:worse or none.")] = None,
    method: Annotated[str | None, Option(help="auto, random, dc, dm, idm, mtt and so on.")] = None,
    network: Annotated[str | None, Option(help="convnet, resnet18, lenet and so on.")] = None,
    ipc: Annotated[int | None, Option(help="Images per class.")] = None,
    guard: Annotated[bool | None, Option("--guard/--no-guard", help="Robustness to attacks.")] = None,
    rdc: Annotated[bool | None, Option("--rdc/--no-rdc", help="Robustness to wrong labels.")] = None,
    relabel: Annotated[str | None, Option(help="dividemix, to clean the labels first, or none.")] = None,
    attack: Annotated[list[str] | None, Option(help="linf, l2, autoattack and so on. Repeatable.")] = None,
    effort: Annotated[str | None, Option(help="full or quick.")] = None,
    time_budget: Annotated[float | None, Option(help="Seconds in which to make the set.")] = None,
    seed: Annotated[int | None, Option(help="The seed of all randomness but the noise's.")] = None,
    source: Annotated[
        str | None, Option(help="Only score this: a set's file or folder, a job's id, or whole.")
    ] = None,
    audit: Annotated[bool, Option("--audit", help="Only check the labels.")] = False,
    flip: Annotated[bool | None, Option("--flip/--no-flip", help="Whether images may be mirrored.")] = None,
    colour: Annotated[bool | None, Option("--colour/--no-colour", help="Whether colours may change.")] = None,
    settings: Settings = None,
) -> Spec:
    spec = read_json(file) if file else {}
    plain: Spec = {"dataset": dataset, "ipc": ipc, "attacks": attack, "effort": effort, "seed": seed}
    plain["time_budget_seconds"] = time_budget
    spec |= {key: value for key, value in plain.items() if value is not None}
    for key, name in (("method", method), ("network", network), ("relabel", relabel)):
        if name and as_object(spec.get(key)).get("name") != name:
            spec[key] = None if (key, name) == ("relabel", "none") else name
    for key, switch in (("guard", guard), ("rdc", rdc)):
        if switch is not None:
            spec[key] = switch and (spec.get(key) or True)
    if noise:
        kind, _, amount = noise.partition(":")
        detail = {"variant" if kind == "human" else "rate": amount} if amount else {}
        spec["noise"] = None if kind == "none" else {"kind": kind, **detail}
    if source:
        spec |= {"task": "evaluate", "source": source}
    if audit:
        spec["task"] = "audit"
    for key, switch in (("flip", flip), ("colour", colour)):
        if switch is not None:
            assign(spec, f"augmentation.{key}", switch)
    apply_settings(spec, settings)
    name_defaults(spec)
    return spec


def takes_spec(command: Callable[..., None]) -> Callable[..., None]:
    """Puts `build_spec`'s options in the place of the command's first parameter."""
    shared = inspect.signature(build_spec).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [*shared.values(), *(each.replace(kind=each.KEYWORD_ONLY) for each in own)]

    @functools.wraps(command)
    def with_options(**options: Any) -> None:
        command(build_spec(**{name: options.pop(name) for name in shared}), **options)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def read_json(file: Path) -> Spec:
    try:
        spec = json.loads(file.read_bytes())
    except ValueError as error:
        raise DecoctError(f"{file} is not JSON: {error}") from error
    if not isinstance(spec, dict):
        raise DecoctError(f'{file} must hold a JSON object, such as {{"dataset": "digits"}}')
    return spec


def apply_settings(spec: Spec, settings: list[str] | None) -> None:
    for setting in settings or ():
        path, equals, text = setting.partition("=")
        if not equals:
            raise DecoctError(f"--set takes KEY=VALUE, such as method.steps=100, not {setting!r}")
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        assign(spec, path, value)
