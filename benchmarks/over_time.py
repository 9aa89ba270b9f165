"""Accuracy against the time for making a set: `auto` beside `dm`, on CIFAR-10 under the short protocol.

python -m benchmarks.over_time FOLDER

FOLDER gets the plot, and keeps each point, so a second run adds only what is missing.
"""

import argparse
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator, NullLocator, PercentFormatter, ScalarFormatter
from pydantic import BaseModel

from benchmarks.jobs import run
from decoct_report.plots import drawn

_BASE = {"dataset": "cifar10", "effort": "quick", "evaluation": {"runs": 1, "baseline": False}}
_BUDGETS: dict[str, list[int | None]] = {"auto": [60, 150, None], "dm": [60, 240]}  # None: as `quick` is
_START = {"method": {"name": "random", "tiles": 2}}


class Point(BaseModel):
    seconds: float
    accuracy: float


def measured(file: Path, spec: dict[str, Any]) -> Point:
    if not file.exists():
        report = run(_BASE | spec)
        point = Point(seconds=report.seconds.making, accuracy=report.evaluations[0].clean.mean)
        file.write_text(point.model_dump_json())
    point = Point.model_validate_json(file.read_text())
    print(f"{file.stem}: {point.accuracy:.1%} in {point.seconds:.0f} s", flush=True)
    return point


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    start = measured(folder / "random.json", _START)
    curves = {
        method: [
            measured(
                folder / f"{method}-{each or 'quick'}.json", {"method": method, "time_budget_seconds": each}
            )
            for each in budgets
        ]
        for method, budgets in _BUDGETS.items()
    }

    def draw(axes: Axes) -> None:
        for method, points in curves.items():
            axes.plot(
                [each.seconds for each in points], [each.accuracy for each in points], "o-", label=method
            )
        axes.axhline(start.accuracy, color="C3", linestyle="--", label="random, tiled")
        axes.set(
            xscale="log", xticks=[30, 60, 120, 300, 600], xlabel="Seconds to make the set", ylabel="Accuracy"
        )
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
        axes.yaxis.set(major_formatter=PercentFormatter(1, decimals=0), major_locator=MultipleLocator(0.05))

    (folder / "over-time.svg").write_text(drawn("Accuracy against time", draw).svg)


if __name__ == "__main__":
    main()
