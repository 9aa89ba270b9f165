"""`report.html` and `audit.html`: each one file that loads nothing."""

import base64
import csv
import json
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from numpy.typing import NDArray
from safetensors.numpy import load_file

from decoct.artifact import CONDENSED_FILE
from decoct.plan import label_of
from decoct.progress_bar import in_words
from decoct.report import AUDIT_IMAGES, LABELS_FILE, NEAR_COPY_RATIO, SUSPECT_IMAGES, Report
from decoct_report import words
from decoct_report.plots import plots
from decoct_report.preview import as_picture, as_png, preview_rows

_GRID_CLASSES = 100
_THUMBNAIL_SIDE = 96


def _png_url(content: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def _thumbnail_url(pixels: NDArray[Any]) -> str:
    (picture := as_picture(pixels)).thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return _png_url(as_png(picture))


def _with_code(text: str) -> Markup:
    """What stands between backticks is set as code."""
    pieces = enumerate(text.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(each) if number % 2 else each for number, each in pieces
    )


def templates(*more: BaseLoader) -> Environment:
    """Other pages can include these ones' parts."""
    environment = Environment(
        loader=ChoiceLoader([*more, PackageLoader("decoct_report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "code": _with_code,
        "duration": in_words,
        "json": partial(json.dumps, indent=2, ensure_ascii=False),
        "number": "{:,}".format,
        "percent": words.percent,
        "picture": _thumbnail_url,
        "png": _png_url,
        "radius": words.radius,
        "size": words.size,
    }
    environment.globals |= {"students": words.students, "attack_names": words.attack_names, "zip": zip}
    return environment


_TEMPLATES = templates()


def _render(template: str, report: Report, **more: Any) -> str:
    return _TEMPLATES.get_template(template).render(report=report, label=label_of(report.plan), **more)


def findings(report: Report, folder: Path) -> dict[str, Any]:
    """What findings.html shows."""
    rows = list(preview_rows(folder / CONDENSED_FILE).items()) if (folder / CONDENSED_FILE).exists() else []
    return {"report": report, "rows": rows[:_GRID_CLASSES], "plots": list(plots(report))}


def report_page(report: Report, folder: Path) -> str:
    return _render("report.html", **findings(report, folder))


def audit_page(report: Report, folder: Path) -> str:
    pairs, suspects = [], []
    if report.nearest:
        ours, real = load_file(folder / CONDENSED_FILE), load_file(folder / AUDIT_IMAGES)
        chosen = real["positions"]
        sides = ours["images"][chosen], ours["labels"][chosen], real["images"] / 255, real["labels"]
        pairs = list(zip(chosen, *sides, real["ratios"], strict=True))
    if report.labels and report.labels.suspects:
        with (folder / LABELS_FILE).open(encoding="utf-8", newline="") as table:
            suspects = list(
                zip(load_file(folder / SUSPECT_IMAGES)["images"] / 255, csv.DictReader(table), strict=False)
            )
    return _render("audit.html", report, pairs=pairs, suspects=suspects, threshold=NEAR_COPY_RATIO)
