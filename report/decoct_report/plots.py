"""Plots, as SVG that can stand inside a page."""

import io
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from textwrap import shorten
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from decoct.report import Report
from decoct_report.comparison import Row
from decoct_report.words import radius

_STYLE = {
    "axes.edgecolor": "#9aa0a6",
    "axes.grid": True,
    "axes.prop_cycle": "cycler(color=['#0b6e75', '#c2571a', '#6a4c93', '#5f6368'])",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "decoct",
}
_DRAWING = threading.Lock()  # matplotlib's settings are the whole process's


class Plot(NamedTuple):
    title: str
    svg: str


def plots(report: Report) -> Iterator[Plot]:
    curved = [each for each in report.evaluations if each.curvature and each.curvature.eigenvalues]
    for title, draw, wanted in (
        ("Accuracy under PGD, by radius", _eps_curve, any(each.eps_curve for each in report.evaluations)),
        ("Curvature profile", _spectrum, bool(curved)),
        ("Condensing loss", _loss, any(loss for _, loss in report.losses)),
        ("The golden set's size", _golden_size, bool(report.rdc)),
        (
            "The golden set's purity",
            _golden_purity,
            bool(report.rdc) and report.dataset.wrong_labels is not None,
        ),
    ):
        if wanted:
            yield drawn(title, partial(draw, report=report))


def loss_plots(curves: Mapping[str, Mapping[float, float]]) -> Iterator[Plot]:
    """Of a job under way: for each stage, its loss by the share that was done."""

    def draw(curve: Mapping[float, float], axes: Axes) -> None:
        axes.plot(*zip(*sorted(curve.items()), strict=True))
        axes.set(xlabel="Done", ylabel="Loss", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    for stage, curve in curves.items():
        if len(curve) > 1:
            yield drawn(f"Loss in the stage {stage}", partial(draw, curve))


def trade_off_plots(rows: Sequence[Row]) -> Iterator[Plot]:
    """A comparison's clean accuracy against that under each attack."""

    def draw(attack: str, axes: Axes) -> None:
        for row in (each for each in rows if attack in each.radii):
            axes.plot(*(point := (row.figures["clean"].mean, row.figures[attack].mean)), "o", color="C0")
            name = shorten(" / ".join(row.labels), 32, placeholder="…")
            axes.annotate(
                name, point, (0, 6), textcoords="offset points", ha="center", fontsize=8, parse_math=False
            )
        axes.set(xlabel="Clean, %", ylabel=f"Under {attack}, %")
        axes.margins(0.2)

    for attack in dict.fromkeys(name for row in rows for name in row.radii):
        yield drawn(f"Clean against robust accuracy: {attack}", partial(draw, attack))


def drawn(title: str, draw: Callable[[Axes], None]) -> Plot:
    with _DRAWING, mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, svg = Figure((4.8, 3), layout="constrained"), io.StringIO()
        draw(axes := figure.add_subplot())
        if len(axes.get_legend_handles_labels()[0]) > 1:
            axes.legend()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot(title, "<svg" + svg.getvalue().partition("<svg")[2])


def _loss(axes: Axes, report: Report) -> None:
    axes.plot(*zip(*report.losses, strict=True))
    axes.set(xlabel="Step", ylabel="Loss")


def _golden_line(axes: Axes, report: Report, name: str, label: str) -> None:
    """The golden set's is wide, because the clean set's often lies on it."""
    epochs, values = zip(*((each.epoch, getattr(each, name)) for each in report.rdc), strict=True)
    axes.plot(epochs, values, ".-", label=label, linewidth=4 if label == "Golden" else 1.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _golden_size(axes: Axes, report: Report) -> None:
    for name in ("golden", "clean", "relabelled", "leftover"):
        _golden_line(axes, report, name, name.capitalize())
    axes.set(xlabel="Epoch", ylabel="Images", ylim=(0, report.dataset.train))


def _golden_purity(axes: Axes, report: Report) -> None:
    for name, label in (
        ("golden_accuracy", "Golden"),
        ("clean_precision", "Clean"),
        ("relabelling_accuracy", "Relabelled"),
    ):
        _golden_line(axes, report, name, label)
    axes.axhline(1 - (report.dataset.wrong_labels or 0), color="#5f6368", linestyle="--", label="As given")
    axes.set(xlabel="Epoch", ylabel="Labels that are right")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _eps_curve(axes: Axes, report: Report) -> None:
    for result in report.evaluations:
        radii, means, spreads = zip(
            *((each.eps, each.mean, each.std or 0) for each in result.eps_curve), strict=True
        )
        axes.errorbar(radii, means, spreads, fmt=".-", label=result.network)
    points = report.evaluations[0].eps_curve
    axes.set_xscale("symlog", base=2, linthresh=points[1].eps, linscale=0.5)
    axes.set_xticks([each.eps for each in points], [radius(each) for each in points])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel=f"ε ({points[0].norm})", ylabel="Accuracy", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _spectrum(axes: Axes, report: Report) -> None:
    """Nearly all eigenvalues are close to 0, so the ranks are counted from both ends."""
    for result in report.evaluations:
        values = result.curvature.eigenvalues if result.curvature else []
        ranks = range(1, len(values) // 2 + 1)
        (line,) = axes.plot(ranks, values[: len(ranks)], label=f"{result.network}, largest")
        axes.plot(
            ranks,
            values[::-1][: len(ranks)],
            "--",
            color=line.get_color(),
            label=f"{result.network}, smallest",
        )
    axes.set(xscale="log", xlabel="Rank", ylabel="Eigenvalue of the input Hessian")
