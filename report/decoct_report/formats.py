"""A comparison's table as Markdown, CSV and LaTeX. Whatever a user wrote stays text in each."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from decoct.comparison import ComparisonSpec
from decoct.progress_bar import in_words
from decoct.resources import TableFormat
from decoct.spreadsheet import write_rows
from decoct_report.comparison import Figure, Row
from decoct_report.words import size

# Shown to people only where the comparison has published values for them. CSV always has them.
_ON_REQUEST = ("training s", "hours", "LRS from points")
_PERCENTS = ("clean", "random", "HLR", "IOR")
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    "±": r"$\pm$", "×": r"$\times$", "ε": r"$\varepsilon$", "λ": r"$\lambda$", "–": "--",
}  # fmt: skip


class Sheet(NamedTuple):
    """The table as plain text, for people."""

    title: str
    head: list[str]
    body: list[list[str]]
    notes: list[str]


def render(kind: TableFormat, spec: ComparisonSpec, rows: Sequence[Row]) -> str:
    if kind == "csv":
        return _csv(spec, rows)
    return (_markdown if kind == "md" else _latex)(sheet(spec, rows))


def _distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))


def _names(rows: Sequence[Row]) -> list[str]:
    return _distinct(name for row in rows for name in (*row.figures, *row.published))


def sheet(spec: ComparisonSpec, rows: Sequence[Row]) -> Sheet:
    columns: list[tuple[str, list[str]]] = [
        (axis, [row.labels[n] for row in rows]) for n, axis in enumerate(spec.row_axes)
    ]

    def add(name: str, cell: Callable[[Row], str]) -> None:
        columns.append((name, [cell(row) for row in rows]))

    notes = ["Accuracies are in percent: mean ± deviation across sets (deviation across students)."]
    protocols, devices = _distinct(row.students for row in rows), _distinct(row.device for row in rows)
    if len(protocols) > 1:
        add("students", lambda row: row.students)
        notes.append("The rows' students differ, so not all their figures are comparable.")
    elif protocols:
        notes.append(f"Students: {protocols[0]}.")
    for name in _names(rows):
        columns += _figure_columns(name, rows)
    add(
        "time",
        lambda row: (
            ""
            if row.seconds is None
            else in_words(row.seconds) + (f" on {row.device}" if len(devices) > 1 else "")
        ),
    )
    add("size", lambda row: size(row.size) if row.size else "")
    add("sets", lambda row: str(row.sets) if row.sets == row.wanted else f"{row.sets} of {row.wanted}")
    where = f" on {devices[0]}" if len(devices) == 1 else ""
    notes.append(f"Time is that of making a set{where}, cached stages included.")
    notes += [f"{', '.join(row.labels)}: {note}" for row in rows for note in row.notes if note != "queued"]
    head, cells = zip(*columns, strict=True)
    return Sheet(
        spec.title,
        list(head),
        [list(row) for row in zip(*cells, strict=True)],
        _distinct([*notes, spec.note]),
    )


def _figure_columns(name: str, rows: Sequence[Row]) -> list[tuple[str, list[str]]]:
    published = [f"{row.published[name]:g}" if name in row.published else "" for row in rows]
    if name in _ON_REQUEST and not any(published):
        return []
    radii = _distinct(row.radii.get(name, "") for row in rows)
    digits = ".1f" if radii or name in _PERCENTS else ".3g"
    ours = [_shown(row.figures.get(name), digits) for row in rows]
    if len(radii) > 1:
        ours = [
            f"{cell} at ε {row.radii[name]}" if name in row.radii else cell
            for cell, row in zip(ours, rows, strict=True)
        ]
    heading = f"{name}, ε {radii[0]}" if len(radii) == 1 and radii[0] not in name else name
    return [(heading, ours), *([(f"{name}, published", published)] if any(published) else [])]


def _shown(figure: Figure | None, digits: str) -> str:
    if figure is None:
        return "–"
    sets = "" if figure.across_sets is None else f" ± {figure.across_sets:{digits}}"
    return f"{figure.mean:{digits}}{sets}" + (
        "" if figure.across_students is None else f" ({figure.across_students:{digits}})"
    )


def _markdown(sheet: Sheet) -> str:
    def text(value: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#~&$])", r"\\\1", " ".join(value.split()))

    lines = [
        f"| {' | '.join(map(text, row))} |" for row in [sheet.head, ["---"] * len(sheet.head), *sheet.body]
    ]
    return "\n".join(
        [f"**{text(sheet.title)}**", "", *lines, "", *(f"- {text(note)}" for note in sheet.notes), ""]
    )


def _latex(sheet: Sheet) -> str:
    def text(value: str) -> str:
        return " ".join(value.split()).translate(str.maketrans(_LATEX))

    head, *body = (" & ".join(map(text, row)) + r" \\" for row in [sheet.head, *sheet.body])
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(sheet.title)}}}",
    ]
    lines += [
        rf"\begin{{tabular}}{{{'l' * len(sheet.head)}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
    ]
    lines += [r"\end{tabular}", rf"\par\footnotesize {text(' '.join(sheet.notes))}", r"\end{table}", ""]
    return "\n".join(lines)


def _csv(spec: ComparisonSpec, rows: Sequence[Row]) -> str:
    names = [name for name in _names(rows) if name != "hours" or any(name in row.published for row in rows)]
    details = ("", ", across sets", ", across students", ", published", ", eps")
    head = [*spec.row_axes, "students", *(name + detail for name in names for detail in details)]
    table: list[list[object]] = [[*head, "seconds", "device", "bytes", "sets", "notes"]]
    for row in rows:
        figures = (
            (*row.figures.get(name, (None,) * 3), row.published.get(name), row.radii.get(name))
            for name in names
        )
        last = [row.seconds, row.device, row.size, row.sets, "; ".join(row.notes)]
        table.append([*row.labels, row.students, *(each for figure in figures for each in figure), *last])
    used = [column for column in zip(*table, strict=True) if any(each is not None for each in column[1:])]
    write_rows(output := io.StringIO(), zip(*used, strict=True))
    return output.getvalue()
