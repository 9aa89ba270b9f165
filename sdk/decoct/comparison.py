"""A comparison: one base spec, varied along axes. Each combination is a row, and its seeds are pooled."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import product
from math import prod
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from decoct.errors import Fault, SpecError, suggest
from decoct.patch import assign, merge, name_defaults
from decoct.settings.base import Settings
from decoct.spec import JobSpec, fault, parse

MOST_CELLS = 1000
ROW_SEPARATOR = " / "

Text = Annotated[str, Field(min_length=1, max_length=200)]
Patch = dict[str, Any]

_FLAGS: dict[str, Patch] = {
    "guard": {"guard": True},
    "rdc": {"rdc": True},
    "dividemix": {"relabel": "dividemix"},
}


class ComparisonSpec(Settings):
    """Every combination of the axes' values is a job."""

    title: Text = "Comparison"
    """The table's heading."""
    note: str = Field("", max_length=2000)
    """Printed under the table."""
    base: Patch
    """The spec that all the jobs start from."""
    axes: dict[Text, list[Any] | dict[Text, Patch]] = Field(min_length=1, max_length=8)
    """A spec's key (or `flags`) with a list of values, or any name with labelled changes to the spec."""
    published: dict[str, dict[Text, float]] = Field({})
    """Figures to print beside ours: by row (its labels, joined by " / ") and then by column."""

    @property
    def row_axes(self) -> list[str]:
        return [axis for axis in self.axes if axis != "seed"]


class Cell(NamedTuple):
    labels: list[str]  # its row's
    spec: JobSpec


def parse_comparison(given: object) -> ComparisonSpec:
    try:
        return ComparisonSpec.model_validate(given)
    except ValidationError as error:
        raise SpecError(*(fault(each, each["loc"]) for each in error.errors())) from None


def cells(comparison: ComparisonSpec) -> list[Cell]:
    """A spec that is malformed refuses the whole comparison. Whether each can run is for planning to say."""
    if not 0 < (count := prod(map(len, comparison.axes.values()))) <= MOST_CELLS:
        raise SpecError(Fault("axes", f"they make {count} jobs, and a comparison takes 1 to {MOST_CELLS}"))
    choices = {axis: list(_choices(axis, values)) for axis, values in comparison.axes.items()}
    for axis, labelled in choices.items():
        if len({label for label, _ in labelled}) < len(labelled):
            raise SpecError(Fault(f"axes.{axis}", "it has a value twice"))
    made = [_cell(comparison, dict(zip(choices, each, strict=True))) for each in product(*choices.values())]
    rows = dict.fromkeys(ROW_SEPARATOR.join(cell.labels) for cell in made)
    for row in comparison.published.keys() - rows.keys():
        raise SpecError(Fault("published", f"there is no row {row!r}; {suggest(row, rows)}"))
    return made


def _cell(comparison: ComparisonSpec, chosen: Mapping[str, tuple[str, Patch]]) -> Cell:
    spec = deepcopy(comparison.base)
    try:
        for axis in sorted(
            chosen, key=lambda each: "." in each
        ):  # a setting follows the choice of its method
            merge(spec, deepcopy(chosen[axis][1]))
        name_defaults(spec)
        if spec.get("task") != "audit" and isinstance(evaluation := spec.setdefault("evaluation", {}), dict):
            evaluation.setdefault("protocol", "short" if spec.get("effort") == "quick" else "standard")
        return Cell([chosen[axis][0] for axis in comparison.row_axes], parse(spec))
    except SpecError as error:
        where = ROW_SEPARATOR.join(label for label, _ in chosen.values())
        raise SpecError(
            *(Fault(each.field, f"{each.message} (in {where})") for each in error.faults)
        ) from None


def _choices(axis: str, values: list[Any] | dict[str, Patch]) -> Iterator[tuple[str, Patch]]:
    if isinstance(values, dict):
        yield from values.items()
        return
    for value in values:
        changes: Patch = {}
        if axis == "flags":
            # Whatever the axis names anywhere is off, unless this value names it.
            changes = dict.fromkeys(key for each in values for key in _switches(each)) | _switches(value)
        else:
            assign(changes, axis, value)
        yield _label(value), changes


def _switches(flags: object) -> Patch:
    names = [name for name in _label(flags).split("+") if name != "none"]
    for name in set(names) - _FLAGS.keys():
        raise SpecError(Fault("axes.flags", f"unknown flag {name!r}; {suggest(name, ['none', *_FLAGS])}"))
    return {key: value for name in names for key, value in _FLAGS[name].items()}


def _label(value: object) -> str:
    if isinstance(value, dict):
        named = ("name", "kind", "rate", "variant")
        return " ".join(
            _label(each) if key in named else f"{key}={_label(each)}" for key, each in value.items()
        )
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value)
