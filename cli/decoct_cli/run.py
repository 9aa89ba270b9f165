"""`decoct run`: the engine, with no service."""

import shutil
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer
lazy from filelock import FileLock, Timeout
lazy from pydantic import ValidationError

from decoct.errors import DecoctError
from decoct_cli.output import AsJson, Overwrite, print_json, print_reports, say, say_estimate
from decoct_cli.spec_options import Size, Spec, takes_spec
lazy from decoct.artifact import CONDENSED_FILE
lazy from decoct.budget import foreseen
lazy from decoct.estimate import estimate
lazy from decoct.home import home
lazy from decoct.plan import AnyPlan, ScoringPlan, read_plan
lazy from decoct.planner import make_plan
lazy from decoct.progress_bar import progress_bar
lazy from decoct.report import LABELS_FILE, REPORT_FILE, Report
lazy from decoct.spec import parse
lazy from decoct_cli.local import LocalImport, find_source
lazy from decoct_core import pipeline
lazy from decoct_core.data.library import Library
lazy from decoct_core.host import FolderShelf, Host, Stopped
lazy from decoct_core.loop import digest
lazy from decoct_report.files import AUDIT_PAGE, RESULT_FILES, write_files

_CHECKPOINTS = ".checkpoints"


@takes_spec
def run(
    spec: Spec,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("out"),
    size: Size = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and an estimate only.")] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Run a job here, with no service. Run again, it resumes."""
    plan = make_plan(parse(spec), own := LocalImport(size, out), find_source)
    if size and not own.folder:
        raise DecoctError("--size is for your own images; a built-in data set keeps its size")
    if not dry_run and _holds_users_table(out):
        raise DecoctError(f"{out} holds a labels.csv that is not a job's; choose another --out")
    report = None if dry_run or overwrite else _earlier_result(plan, out)
    if report is None:
        say_estimate(estimate(foreseen(plan)).model_dump())
        if dry_run:
            print_json(foreseen(plan).model_dump(mode="json"))
            return
        report = _run(plan, own.folder, out)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_reports(report)
    say(f"The files are in {out}")


def _holds_users_table(out: Path) -> bool:
    """Such a file must not pass for an earlier result, which --overwrite removes."""
    return (out / LABELS_FILE).exists() and not (out / AUDIT_PAGE).exists()


def _earlier_result(plan: AnyPlan, out: Path) -> Report | None:
    """This plan's finished result. Anything else that is there must not be lost by accident."""
    if not any((out / name).exists() for name in RESULT_FILES):
        return None
    try:
        report = Report.model_validate_json((out / REPORT_FILE).read_bytes())
        same = read_plan(report.plan).anywhere() == plan.anywhere()
    except FileNotFoundError, ValidationError:
        same = False
    if not same:
        raise DecoctError(f"{out} holds another result; choose another --out, or pass --overwrite")
    return report if (out / CONDENSED_FILE).exists() or report.set_bytes == 0 else None


def _run(plan: AnyPlan, imported: Path | None, out: Path) -> Report:
    source = Path(plan.source.name) if isinstance(plan, ScoringPlan) and plan.source else None
    if source and source.resolve().parent == out.resolve() and source.name in RESULT_FILES:
        raise DecoctError(f"The results would replace the source, {source}; choose another --out")
    stop = threading.Event()

    def ask_to_stop(number: int, frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the checkpoint

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)

    work = out / _CHECKPOINTS / digest(plan)  # results stay here until all of them are made
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / _CHECKPOINTS / "lock", blocking=False), progress_bar() as show:
            host = Host(FolderShelf(home() / "cache"), FolderShelf(work), show, stop.is_set)
            report = pipeline.run(plan, Library.of_this_machine(imported), host, work, source)
            files = write_files(report, work)
            for name in RESULT_FILES:  # an overwritten result's teacher must not pass for this one's
                (out / name).unlink(missing_ok=True)
            for file in files:
                file.replace(out / file.name)
    except Timeout:
        raise DecoctError(f"Another run is writing to {out}; choose another --out") from None
    except Stopped:
        say("Stopped at a checkpoint. The same command goes on from there.")
        raise typer.Exit(130) from None
    shutil.rmtree(work)
    if not any(each.is_dir() for each in work.parent.iterdir()):  # another plan may be half done
        shutil.rmtree(work.parent)
    return report
