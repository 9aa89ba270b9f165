"""`decoct submit` and `decoct jobs`: clients of a running service."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

import decoct
from decoct.patch import as_object
from decoct_cli.output import AsJson, Overwrite, print_json, print_reports, say, say_estimate
from decoct_cli.spec_options import Spec, takes_spec
lazy from decoct.job import Job
lazy from decoct.plan import label_of
lazy from decoct.progress_bar import time_left

app = typer.Typer(invoke_without_command=True)

JobId = Annotated[str, typer.Argument(metavar="ID")]
Out = Annotated[Path | None, typer.Option(help="Wait, and save the results in this folder.")]


@takes_spec
def submit(
    spec: Spec,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")] = False,
    priority: Annotated[int, typer.Option(help="Higher goes first, among your own jobs.")] = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Send a job to the service."""
    client = decoct.Client()
    source = as_object(spec.get("source"))
    if (name := str(source.get("name", "whole"))) != "whole" and Path(name).exists():
        spec["source"] = source | {"name": client.upload_set(name)}
    say_estimate(client.plan(spec)["estimate"])
    job = client.submit(spec, priority=priority)
    if wait or out:
        say(f"Job {job.id} goes on if you stop waiting")
        _follow(job, out, overwrite)
    _show(job, as_json)


@app.callback()
def list_jobs(
    context: typer.Context,
    status: Annotated[str | None, typer.Option(help="Only jobs with this status.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the service's jobs, newest first, or act on one."""
    if context.invoked_subcommand:
        return
    jobs = list(islice(decoct.Client().jobs(status), limit))
    if as_json:
        print_json([job.state.model_dump(mode="json") for job in jobs])
    else:
        typer.echo("\n".join(map(_line, jobs)) or "No jobs")


@app.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Print a job's status, and its results if it has any."""
    _show(decoct.Client().job(job_id), as_json)


@app.command()
def wait(job_id: JobId, out: Out = None, overwrite: Overwrite = False, as_json: AsJson = False) -> None:
    """Follow a job to its end."""
    job = decoct.Client().job(job_id)
    _follow(job, out, overwrite)
    _show(job, as_json)


@app.command()
def download(
    job_id: JobId,
    out: Annotated[Path, typer.Option(help="The folder to save in.")],
    overwrite: Overwrite = False,
) -> None:
    """Save a finished job's files."""
    typer.echo("\n".join(map(str, decoct.Client().job(job_id).download(out, overwrite=overwrite))))


@app.command()
def log(job_id: JobId) -> None:
    """Print what a job's attempts have written."""
    typer.echo(decoct.Client().job(job_id).log(), nl=False)


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job at a checkpoint."""
    _show(decoct.Client().job(job_id).cancel(), as_json)


@app.command()
def retry(job_id: JobId, as_json: AsJson = False) -> None:
    """Let a failed or cancelled job go on from its last checkpoint."""
    _show(decoct.Client().job(job_id).retry(), as_json)


@app.command()
def delete(job_id: JobId) -> None:
    """Remove a job with its files."""
    decoct.Client().job(job_id).delete()


def _follow(job: Job, out: Path | None, overwrite: bool) -> None:
    job.wait()
    if out:
        job.download(out, overwrite=overwrite)
        say(f"The files are in {out}")


def _show(job: Job, as_json: bool) -> None:
    if as_json:
        print_json(job.state.model_dump(mode="json"))
        return
    typer.echo(_line(job))
    if job.report:
        print_reports(job.report)


def _line(job: Job) -> str:
    plan, progress, note = job.state.plan, job.state.progress, job.error or job.state.waiting or ""
    if job.status == "running" and progress:
        stage = f"{progress.stage} {progress.done / progress.total:.0%}"
        note = ", ".join(filter(None, [stage, time_left(progress)]))
    size = [] if plan.get("task") == "audit" else [f"ipc {plan['ipc']}"]
    what = ", ".join([plan["dataset"]["name"], label_of(plan), *size, plan["effort"]])
    return f"{job.id}  {job.status:<9}  {what}  {note}".rstrip()
