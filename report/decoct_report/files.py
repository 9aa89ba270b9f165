"""The files that go beside a condensed set."""

from pathlib import Path

from decoct.artifact import CONDENSED_FILE
from decoct.report import REPORT_FILE, Report
from decoct_report.preview import draw_preview

PREVIEW_FILE = "preview.png"


def write_files(report: Report, folder: Path) -> list[Path]:
    """Returns all of a job's files, the set included."""
    draw_preview(folder / CONDENSED_FILE).save(folder / PREVIEW_FILE)
    (folder / REPORT_FILE).write_text(report.model_dump_json(indent=2), encoding="utf-8")
    return [folder / name for name in (CONDENSED_FILE, PREVIEW_FILE, REPORT_FILE)]
