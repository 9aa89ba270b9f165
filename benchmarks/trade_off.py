"""Clean against robust accuracy along `guard.weight`, from the table of `benchmarks/guard-dial.json`.

python -m benchmarks.trade_off TABLE.csv

The plot is saved beside the table.
"""

import argparse
import csv
from pathlib import Path

from matplotlib.axes import Axes

from decoct_report.plots import drawn

_DIAL = {"0": "auto"} | {weight: f"auto, {weight}" for weight in ("0.39", "1")}
_MARKERS = {"auto, adversarial training": "s", "dc": "^", "dc + guard": "v"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    table = parser.parse_args().table
    with table.open() as file:
        points = {row["set"]: (float(row["clean"]), float(row["linf"])) for row in csv.DictReader(file)}

    def draw(axes: Axes) -> None:
        dial = [points[name] for name in _DIAL.values()]
        axes.plot(*zip(*dial, strict=True), "o-", label="auto, by guard.weight")
        for weight, point in zip(_DIAL, dial, strict=True):
            axes.annotate(weight, point, (0, -12), textcoords="offset points", ha="center", fontsize=8)
        for name, marker in _MARKERS.items():
            axes.plot(*points[name], marker, label=name)
        axes.set(xlabel="Clean, %", ylabel="Under PGD at 2/255, %", ylim=(0, None))

    table.with_name("trade-off.svg").write_text(drawn("Clean against robust accuracy", draw).svg)


if __name__ == "__main__":
    main()
