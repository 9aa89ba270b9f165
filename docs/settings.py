"""Prints settings.md from the models that validate a spec: `make format` keeps the page current."""

import inspect
import json
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from decoct.comparison import ComparisonSpec
from decoct.planner import make_plan
from decoct.settings.augmentation import AugmentationSwitches
from decoct.settings.methods import METHODS, flags, unpublished
from decoct.settings.noise import HumanNoise, RandomNoise
from decoct.settings.source import SourceName
from decoct.spec import JobSpec, parse

HEAD = """\
# Settings

Every key of a [job spec](jobs.md), written from the models that validate it. Defaults are shown for
CIFAR-10 at ipc 10; `quick` is blank where it equals `full`. Several follow the data and `ipc`, and
`decoct run --dry-run` prints them for any job."""

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "maxItems": "length ≤"}


def allowed(schema: dict[str, Any]) -> str:
    parts = [f"`{value}`" for value in schema.get("enum", [schema["const"]] if "const" in schema else [])]
    parts += [f"{sign} {schema[key]:,}" for key, sign in _BOUNDS.items() if key in schema]
    return ", ".join(filter(None, [*parts, *map(allowed, schema.get("anyOf", ()))]))


def table(model: type[BaseModel], *defaults: dict[str, Any]) -> str:
    def rows() -> Iterator[list[str]]:
        for name, schema in model.model_json_schema()["properties"].items():
            if name == "name" and model in METHODS.values():
                continue  # the heading has it
            values = [shown(each[name]) for each in defaults]
            distinct = [value if value not in values[:index] else "" for index, value in enumerate(values)]
            yield [f"`{name}`", *distinct, allowed(schema), schema.get("description", "")]

    head = ["Key", *["`full`", "`quick`"][: len(defaults)], "Allowed", "Meaning"]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows()])


def shown(value: object) -> str:
    if isinstance(value, dict):
        return str(value.get("name", "an object"))
    return f"{value:.3g}" if isinstance(value, float) else json.dumps(value)


def section(title: str, pick: Callable[[Any], Any], note: str = "", **spec: object) -> str:
    full, quick = (
        pick(make_plan(parse({"dataset": "cifar10", "effort": each, **spec}))) for each in ("full", "quick")
    )
    summary = f"{type(full).__doc__}{note}"
    return f"## {title}\n\n{summary}\n\n{table(type(full), *(each.model_dump() for each in (full, quick)))}"


def pairings(method: str) -> str:
    takes, untried = (", ".join(f"`{each}`" for each in listed(method)) for listed in (flags, unpublished))
    return f"\n\nFlags: {takes}. No paper has published: {untried}."


def page() -> str:
    sections = [
        HEAD,
        f"## The spec\n\n{JobSpec.__doc__}\n\n{table(JobSpec)}",
        "## `noise`",
        *(f"{inspect.getdoc(model)}\n\n{table(model)}" for model in (RandomNoise, HumanNoise)),
        *(
            section(f"`method`: `{name}`", lambda plan: plan.method, pairings(name), method=name)
            for name in METHODS
        ),
        section("`network`", lambda plan: plan.network),
        section("`guard`", lambda plan: plan.guard, guard=True),
        section("`rdc`", lambda plan: plan.rdc, rdc=True, method="idm"),
        section("`relabel`", lambda plan: plan.relabel, relabel="dividemix"),
        section("`attacks`", lambda plan: plan.attacks[0], attacks=["linf"]),
        section("`evaluation`", lambda plan: plan.evaluation),
        section(
            "`evaluation.curvature`", lambda plan: plan.evaluation.curvature, evaluation={"curvature": True}
        ),
        section("`audit`", lambda plan: plan.audit, task="audit"),
        f"## `augmentation`\n\n{AugmentationSwitches.__doc__}\n\n{table(AugmentationSwitches)}",
        f"## `source`\n\n{SourceName.__doc__}\n\n{table(SourceName)}",
        f"## A comparison\n\n{ComparisonSpec.__doc__}\n\n{table(ComparisonSpec)}",
    ]
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())
