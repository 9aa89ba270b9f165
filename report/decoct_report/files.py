"""The files that go beside a condensed set."""

from pathlib import Path

from decoct.artifact import CONDENSED_FILE, TEACHER_FILE
from decoct.report import LABELS_FILE, REPORT_FILE, Report
lazy from decoct_report.pages import audit_page, report_page
lazy from decoct_report.preview import draw_preview

PREVIEW_FILE = "preview.png"
REPORT_PAGE = "report.html"
AUDIT_PAGE = "audit.html"
# All that a job may leave. The report comes last: a folder that has it is whole.
RESULT_FILES = (CONDENSED_FILE, TEACHER_FILE, PREVIEW_FILE, REPORT_PAGE, AUDIT_PAGE, LABELS_FILE, REPORT_FILE)


def write_files(report: Report, folder: Path) -> list[Path]:
    """Returns all of a job's files, the set included."""
    if (folder / CONDENSED_FILE).exists():
        draw_preview(folder / CONDENSED_FILE).save(folder / PREVIEW_FILE)
    if report.nearest or report.labels:
        (folder / AUDIT_PAGE).write_text(audit_page(report, folder), encoding="utf-8")
    (folder / REPORT_PAGE).write_text(report_page(report, folder), encoding="utf-8")
    (folder / REPORT_FILE).write_text(report.model_dump_json(indent=2), encoding="utf-8")
    return [folder / name for name in RESULT_FILES if (folder / name).exists()]
