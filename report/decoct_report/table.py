"""Reports as a table for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from decoct.plan import label_of
from decoct.progress_bar import in_words
from decoct.report import Report
from decoct_report.words import percent, radius, students


def result_table(reports: Sequence[Report]) -> Group:
    """A row for each kind of student, with the warnings below. The reports share their data and attacks."""
    first = reports[0]
    title = f"{first.dataset.name}, ipc {first.plan['ipc']}, {first.dataset.wrong_labels:.0%} of labels wrong"
    table = Table("Method", "Students", "Clean %", title=Text(title), box=box.SIMPLE_HEAD)
    attacks = first.evaluations[0].attacks if first.evaluations else []
    for attack in attacks:
        table.add_column(
            Text(f"{attack.name} %\n" + ("unbounded" if attack.eps is None else f"ε = {radius(attack)}"))
        )
    table.add_column("Time")
    for report in reports:
        label, time = Text(label_of(report.plan)), in_words(report.seconds.total)
        for result in report.evaluations:
            table.add_row(
                label,
                Text(students(result, report.plan)),
                *map(percent, [result.clean, *result.attacks]),
                time,
            )
        if not report.evaluations:
            table.add_row(label, "none", "", time)
        if report.baseline:
            table.add_row("random images", "as in the first row", percent(report.baseline.clean), style="dim")
    warnings = dict.fromkeys(warning for report in reports for warning in report.warnings)
    return Group(table, *(Text(warning, style="yellow") for warning in warnings))
