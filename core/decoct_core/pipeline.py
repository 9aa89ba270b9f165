"""A job, from end to end: data → noise → labels → condense → evaluate → report."""

from pathlib import Path

import torch

from decoct.estimate import Seconds, estimate
from decoct.plan import Plan
from decoct.report import DatasetSummary, Report
from decoct_core import findings
from decoct_core.assemble import Assembly
from decoct_core.data.library import Library
from decoct_core.data.selection import select
from decoct_core.device import describe, pick_device
from decoct_core.evaluation.students import evaluate
from decoct_core.export import export
from decoct_core.host import Host
from decoct_core.loop import Driver, digest


def placed(plan: Plan) -> Plan:
    """The plan as it runs on this machine."""
    return plan.model_copy(update={"device": describe(pick_device()), "threads": torch.get_num_threads()})


def run(plan: Plan, library: Library, host: Host, out: Path) -> Report:
    """Writes the condensed set into `out`. Raises `Stopped` if the host asks; run again, it goes on."""
    dataset = library.load(plan.dataset)
    data = select(plan, dataset, library)

    plan, device = placed(plan), pick_device()
    anywhere = plan.model_dump(exclude={"device", "threads"})  # a job may go on on another machine
    driver = Driver(host, digest(anywhere, dataset.digest, data.given.digest), estimate(plan))

    assembly = Assembly(plan, data.given, driver, device)
    assembly.relabel()
    method = assembly.method()
    losses = driver.run("condense", [method], mend=assembly.mend())
    export(out, method.result(), assembly.preprocess, plan, dataset)
    del method  # its networks' memory is the students' now

    evaluations = evaluate(out, data.scored, plan, driver, device)

    return Report(
        plan=plan.model_dump(mode="json"),
        dataset=DatasetSummary(
            name=plan.dataset.name,
            digest=dataset.digest,
            classes=dataset.classes,
            train=len(data.given),
            test=len(data.scored),
            wrong_labels=float((data.given.labels != data.true_labels).mean()),
        ),
        evaluations=evaluations,
        rdc=list(findings.rdc_epochs(assembly.learner, data.true_labels)) if assembly.learner else [],
        relabelling=findings.relabelling(assembly.real, data.true_labels) if plan.relabel else None,
        losses=findings.loss_curve(losses),
        seconds=Seconds(**driver.seconds),
        from_cache=driver.from_cache,
        warnings=list(findings.warnings(plan, dataset.classes, assembly.real)),
    )
