"""A comparison's rows: each figure pooled over the sets that differ only in their seed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import NamedTuple

from decoct.comparison import ROW_SEPARATOR, ComparisonSpec
from decoct.report import EvaluationResult, Report, Score
from decoct.resources import CellState
from decoct_report.words import attack_names, radius, students


class Figure(NamedTuple):
    mean: float
    across_sets: float | None = None
    across_students: float | None = None


@dataclass
class Row:
    labels: list[str]
    sets: int  # that have succeeded
    wanted: int
    published: Mapping[str, float]
    notes: list[str]
    figures: dict[str, Figure] = field(default_factory=dict)
    radii: dict[str, str] = field(default_factory=dict)  # of the figures that are attacks
    students: str = ""
    device: str = ""
    seconds: float | None = None  # to make a set, with whatever came from the cache
    size: float | None = None


def rows(spec: ComparisonSpec, cells: Sequence[CellState], reports: Mapping[str, Report]) -> Iterator[Row]:
    """One for each combination of the axes and each of its students' architectures."""
    for labels in dict.fromkeys(tuple(cell.labels) for cell in cells):
        own = [cell for cell in cells if tuple(cell.labels) == labels]
        done = [reports[cell.job] for cell in own if cell.job and cell.job in reports]
        notes = [
            ": ".join(filter(None, [cell.status, cell.error])) for cell in own if cell.job not in reports
        ]
        published = spec.published.get(ROW_SEPARATOR.join(labels), {})
        for number in range(max([1, *(len(report.evaluations) for report in done)])):
            row = Row(
                list(labels), len(done), len(own), {} if number else published, list(dict.fromkeys(notes))
            )
            if done:
                _fill(row, done, number)
            yield row


def _fill(row: Row, reports: Sequence[Report], number: int) -> None:
    first = reports[0]
    row.seconds, row.size = (
        fmean(map(_making_seconds, reports)),
        fmean(report.set_bytes or 0 for report in reports),
    )
    row.device = " and ".join(dict.fromkeys(report.plan["device"] for report in reports))
    if not first.evaluations:
        return
    result = first.evaluations[number]
    row.students = students(result, first.plan) + (
        ", quick effort" if first.plan["effort"] == "quick" else ""
    )
    row.radii = {
        name: radius(attack) for name, attack in zip(attack_names(result), result.attacks, strict=True)
    }
    by_set = [dict(_figures(report, report.evaluations[number])) for report in reports]
    for name in by_set[0]:
        scores = [figures[name] for figures in by_set]
        means, variances = (
            [each.mean for each in scores],
            [each.std**2 for each in scores if each.std is not None],
        )
        row.figures[name] = Figure(
            fmean(means),
            stdev(means) if len(means) > 1 else None,
            fmean(variances) ** 0.5 if variances else None,
        )


def _figures(report: Report, result: EvaluationResult) -> Iterator[tuple[str, Score]]:
    """By column, in the units in which they are shown."""

    def percent(*runs: float) -> Score:
        return Score.of([100 * each for each in runs])

    yield "clean", percent(*result.clean.runs)
    for name, attack in zip(attack_names(result), result.attacks, strict=True):
        yield name, percent(*attack.runs)
    if result is report.evaluations[0] and report.baseline:
        yield "random", percent(*report.baseline.clean.runs)
    if result is report.evaluations[0] and (ranking := report.ranking):
        yield from {"HLR": percent(ranking.hlr), "IOR": percent(ranking.ior)}.items()
        for name, score in {
            "LRS": ranking.lrs,
            "ARS": ranking.ars,
            "LRS from points": ranking.lrs_from_points,
        }.items():
            yield name, Score.of([score])
    if (curvature := result.curvature) and len(values := curvature.eigenvalues) > 3:
        for name, value in zip(("λ1", "λ2", "λ3", "least λ"), [*values[:3], values[-1]], strict=True):
            yield name, Score.of([value])
    elif curvature:
        yield "λ1", curvature.top_eigenvalue
    if result.training_seconds:
        yield "training s", result.training_seconds
    yield "hours", Score.of([_making_seconds(report) / 3600])


def _making_seconds(report: Report) -> float:
    return report.seconds.making + report.cached_seconds.making
