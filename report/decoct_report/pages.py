"""`report.html` and `audit.html`: each one file that loads nothing."""

import base64
import csv
import io
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image
from safetensors.numpy import load_file

from decoct.artifact import CONDENSED_FILE
from decoct.plan import label_of
from decoct.progress_bar import in_words
from decoct.report import AUDIT_IMAGES, LABELS_FILE, NEAR_COPY_RATIO, SUSPECT_IMAGES, Report
from decoct_report import words
from decoct_report.plots import plots
from decoct_report.preview import as_picture, preview_rows

_GRID_CLASSES = 100
_THUMBNAIL_SIDE = 96


def _data_url(picture: Image.Image) -> str:
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    picture.save(buffer := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


_TEMPLATES = Environment(
    loader=PackageLoader("decoct_report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "percent": words.percent,
    "radius": words.radius,
    "size": words.size,
    "duration": in_words,
}
_TEMPLATES.filters["picture"] = lambda pixels: _data_url(as_picture(pixels))
_TEMPLATES.globals |= {"students": words.students, "attack_names": words.attack_names, "zip": zip}


def _render(template: str, report: Report, **more: Any) -> str:
    return _TEMPLATES.get_template(template).render(report=report, label=label_of(report.plan), **more)


def report_page(report: Report, folder: Path) -> str:
    rows = list(preview_rows(folder / CONDENSED_FILE).items()) if (folder / CONDENSED_FILE).exists() else []
    plan = json.dumps(report.plan, indent=2, ensure_ascii=False)
    return _render("report.html", report, rows=rows[:_GRID_CLASSES], plots=list(plots(report)), plan=plan)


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
