"""A job, from end to end: data → noise → labels → condense → evaluate → report."""

from pathlib import Path
from typing import Any

from decoct.artifact import CONDENSED_FILE, TEACHER_FILE
from decoct.estimate import Seconds, estimate
from decoct.plan import AnyPlan, AuditPlan, Plan
from decoct.report import DatasetSummary, Report
from decoct_core import cautions, findings
from decoct_core.adoption import adopt
from decoct_core.assemble import Assembly, Sorting
from decoct_core.data.dataset import Dataset
from decoct_core.data.library import Library
from decoct_core.data.selection import Selection, select
from decoct_core.device import pick_device
from decoct_core.evaluation.students import evaluate
from decoct_core.export import export
from decoct_core.glimpses import glimpses
from decoct_core.host import Host
from decoct_core.loop import Driver, digest
from decoct_core.neighbours import nearest_real
from decoct_core.placement import check_memory, placed


def run(plan: AnyPlan, library: Library, host: Host, out: Path, source: Path | None = None) -> Report:
    """Writes the set into `out`. Raises `Stopped` if the host asks; run again, it goes on.

    `source` is the file of the set that the task `evaluate` scores.
    """
    check_memory(plan, device := pick_device())
    dataset = library.load(plan.dataset)
    data = select(plan, dataset, library)
    host.planned(plan := placed(plan, device, host.checkpoints))
    settings = plan.model_dump(mode="json", exclude={"device", "threads", "arithmetic"})
    driver = Driver(host, digest(settings, dataset.digest, data.given.digest), estimate(plan))

    found: dict[str, Any] = {}
    if isinstance(plan, Plan):
        found = _condense(plan, dataset, data, driver, out)
    elif isinstance(plan, AuditPlan):
        (sorting := Sorting(plan, data.given, driver, device)).relabel()
        found = findings.about_labels(sorting, dataset, data, out)
    elif source:
        found = {"nearest": findings.nearest(adopt(source, out, plan, dataset, data.given), data, out)}

    marks = evaluate(out, data, plan, driver, device)

    report = Report(
        plan=plan.model_dump(mode="json"),
        dataset=DatasetSummary(
            name=plan.dataset.name,
            digest=dataset.digest,
            classes=dataset.classes,
            train=len(data.given),
            test=len(data.scored),
            wrong_labels=float((data.given.labels != data.true_labels).mean())
            if plan.knows_true_labels
            else None,
        ),
        set_bytes=sum(
            file.stat().st_size for file in (out / CONDENSED_FILE, out / TEACHER_FILE) if file.exists()
        ),
        seconds=Seconds(**driver.seconds),
        cached_seconds=Seconds(**driver.cached_seconds),
        from_cache=list(driver.cached_seconds),
        **found | marks._asdict(),
    )
    return report.model_copy(update={"warnings": [*cautions.about_figures(report), *report.warnings]})


def _condense(plan: Plan, dataset: Dataset, data: Selection, driver: Driver, out: Path) -> dict[str, Any]:
    """Returns its part of the report. Its networks' memory is the students' afterwards."""
    assembly = Assembly(plan, data.given, driver, pick_device())
    assembly.relabel()
    method = assembly.method()
    losses = driver.run(
        "condense", [method], mend=assembly.mend(), between_ticks=glimpses(method, driver.host)
    ).losses

    result = method.result()
    neighbours = nearest_real(result.pixels, data.given)
    result = result._replace(from_real_images=result.from_real_images or neighbours.copies > 0)
    export(out, result, assembly.preprocess, plan, dataset)
    return findings.about_labels(assembly, dataset, data, out) | {
        "losses": findings.loss_curve(losses),
        "nearest": findings.nearest(neighbours, data, out),
        "warnings": list(cautions.about_classes(plan, dataset.classes, assembly.real)),
    }
