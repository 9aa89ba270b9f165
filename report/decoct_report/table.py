"""Reports as a table for the terminal."""

from collections.abc import Sequence
from itertools import zip_longest

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from decoct.plan import label_of
from decoct.progress_bar import in_words
from decoct.report import Report
from decoct_report.words import attack_names, percent, radius, students


def result_table(reports: Sequence[Report]) -> Group:
    """A column for each kind of student. The reports share their data and attacks."""
    first = reports[0]
    title = first.dataset.name + (f", ipc {first.plan['ipc']}" if first.set_bytes != 0 else "")
    title += f", {first.dataset.wrong_labels:.0%} of labels wrong" if first.dataset.wrong_labels else ""
    head, columns, notes = ["Clean %"], [], []
    if first.evaluations:
        result = first.evaluations[0]
        head += [
            f"{name} %, ε = {radius(each)}"
            for name, each in zip(attack_names(result), result.attacks, strict=True)
        ]
        head += ["Worst case per image %"] * bool(result.worst_cases)
    for report in reports:
        label, time = label_of(report.plan), in_words(report.seconds.total)
        for result in report.evaluations:
            heading = f"{label}\n{result.network}" if len(report.evaluations) > 1 else label
            columns.append(
                [heading, time, *map(percent, [result.clean, *result.attacks, *result.worst_cases[:1]])]
            )
            notes.append(f"Students: {students(result, report.plan)}")
        if not report.evaluations:
            columns.append([label, time, "not scored"])
        if audit := report.labels:
            notes.append(
                f"{audit.suspects:,} of {audit.audited:,} labels look wrong; see audit.html and labels.csv"
            )
        if report.baseline:
            columns.append(["random images", "", percent(report.baseline.clean)])
    headings, times, *figures = zip_longest(["", "Time", *head], *columns, fillvalue="")
    table = Table(*(Column(Text(each)) for each in headings), box=box.SIMPLE_HEAD)
    for row in (*figures, times):
        table.add_row(*map(Text, row))
    warnings = dict.fromkeys(warning for report in reports for warning in report.warnings)
    lines = [*map(Text, dict.fromkeys(notes)), *(Text(warning, style="yellow") for warning in warnings)]
    return Group(Text(title, style="bold"), table, *lines)
