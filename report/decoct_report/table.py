"""Reports as a table for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from decoct.progress_bar import in_words
from decoct.report import AttackScore, EvaluationResult, Report, Score


def method_label(plan: Mapping[str, Any]) -> str:
    added = {"relabel": "DivideMix", "rdc": "RDC", "guard": "GUARD"}
    return " + ".join([plan["method"]["name"], *(name for key, name in added.items() if plan.get(key))])


def result_table(reports: Sequence[Report]) -> Group:
    """A row for each kind of student, with the warnings below. The reports share their data and attacks."""
    first = reports[0]
    title = f"{first.dataset.name}, ipc {first.plan['ipc']}, {first.dataset.wrong_labels:.0%} of labels wrong"
    table = Table("Method", "Students", "Clean %", title=Text(title), box=box.SIMPLE_HEAD)
    for attack in first.evaluations[0].attacks if first.evaluations else ():
        table.add_column(Text(f"{attack.name} %\nε = {_radius(attack)}"))
    table.add_column("Time")
    for report in reports:
        label, time = Text(method_label(report.plan)), in_words(report.seconds.total)
        for result in report.evaluations:
            students = Text(_students(result, report.plan))
            table.add_row(label, students, *map(_percent, [result.clean, *result.attacks]), time)
        if not report.evaluations:
            table.add_row(label, "none", "", time)
    warnings = dict.fromkeys(warning for report in reports for warning in report.warnings)
    return Group(table, *(Text(warning, style="yellow") for warning in warnings))


def _students(result: EvaluationResult, plan: Mapping[str, Any]) -> str:
    """With whatever departs from the protocol, so that no figure passes for a comparable one."""
    parts = [f"{len(result.clean.runs)} × {result.network}", result.protocol]
    parts += [f"{option} {value}" for option, value in result.departures.items()]
    if epochs := plan["evaluation"]["epochs"]:
        parts.append(f"{epochs} epochs")
    if result.split != "test":
        parts.append(f"on {result.split} images")
    return ", ".join(parts)


def _percent(score: Score) -> str:
    return f"{100 * score.mean:.1f}" + ("" if score.std is None else f" ± {100 * score.std:.1f}")


def _radius(attack: AttackScore) -> str:
    levels = round(attack.eps * 255, 6)
    return f"{levels:g}/255" if attack.norm == "linf" and levels.is_integer() else f"{attack.eps:.3g}"
