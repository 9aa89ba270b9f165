"""Clean against robust accuracy along `guard.weight`, from the results that `benchmarks.gpu` left.

python -m benchmarks.trade_off FOLDER
"""

import argparse
from pathlib import Path

from matplotlib.axes import Axes

from benchmarks.gpu import GUARD_WEIGHTS
from decoct.report import Report
from decoct_report.plots import drawn

_DIAL = {"none": "auto-ipc-10"} | {str(weight): f"auto-guard-{weight}" for weight in GUARD_WEIGHTS}
_OTHERS = {
    "auto, adversarial training": "adversarial-training",
    "dc": "dc-standard",
    "dc + guard": "dc-guard-standard",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    def point(job: str) -> tuple[float, float]:
        (result,) = Report.model_validate_json((folder / job / "report.json").read_text()).evaluations
        return 100 * result.clean.mean, 100 * result.attacks[0].mean

    def draw(axes: Axes) -> None:
        axes.plot(*zip(*map(point, _DIAL.values()), strict=True), "o-", label="auto, by guard.weight")
        for weight, job in _DIAL.items():
            axes.annotate(weight, point(job), (0, -12), textcoords="offset points", ha="center", fontsize=8)
        for (label, job), marker in zip(_OTHERS.items(), "s^v", strict=True):
            axes.plot(*point(job), marker, label=label)
        axes.set(xlabel="Clean, %", ylabel="Under PGD-100 at 2/255, %", ylim=(0, None))

    (folder / "trade-off.svg").write_text(drawn("Clean against robust accuracy", draw).svg)


if __name__ == "__main__":
    main()
