"""The list of jobs, and the page of one."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, get_args

from fastapi import APIRouter, Request, Response

from decoct.artifact import CONDENSED_FILE
from decoct.report import Report
from decoct.resources import JobState
from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.visitor import SignedIn
from decoct_api.routes.artifacts import download_artifact, export_images
from decoct_api.routes.jobs import Status
from decoct_api.routes.parameters import Cursor
from decoct_report.pages import findings
from decoct_report.plots import loss_plots
from decoct_store.objects import artifact_key, glimpse_key
from decoct_store.store import View

router = APIRouter()

_PAGE = 25
_CURVE_EVENTS = 5000


@router.get("/")
def home() -> Response:
    return see("jobs")


@router.get("/jobs")
def list_jobs(
    service: SignedIn,
    request: Request,
    status: Status | Literal[""] = "",
    dataset: str = "",
    method: str = "",
    cursor: Cursor = None,
) -> Response:
    names = {
        part: name.strip() for part, name in {"dataset": dataset, "method": method}.items() if name.strip()
    }
    jobs = service.store.jobs.page(status or None, cursor, _PAGE, **names)
    return page(request, "jobs.html", jobs=jobs, statuses=get_args(Status), status=status, names=names)


@router.get("/jobs/{job_id}")
def show_job(service: SignedIn, request: Request, job_id: str) -> Response:
    job = service.store.jobs.get(job_id)
    shown = _results(service.store, job) if job.report else _so_far(service.store, job)
    return page(request, "job.html", job=job, log=service.store.jobs.log(job_id), **shown)


def _results(store: View, job: JobState) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        if content := store.objects.get(artifact_key(job.id, job.attempt, CONDENSED_FILE)):
            Path(folder, CONDENSED_FILE).write_bytes(content)
        return findings(Report.model_validate(job.report), Path(folder))


def _so_far(store: View, job: JobState) -> dict[str, Any]:
    curves = defaultdict[str, dict[float, float]](dict)
    for event in store.jobs.events(job.id, 0, _CURVE_EVENTS).items:
        if event.data.get("loss") and (stage := event.data["stage"]) != "evaluate":
            curves[stage][event.data["done"] / event.data["total"]] = event.data["loss"]
    glimpse = job.progress and job.progress.stage in ("condense", "evaluate")
    picture = store.objects.get(glimpse_key(job.id)) if glimpse else None
    return {"report": None, "plots": list(loss_plots(curves)), "glimpse": picture}


@router.post("/jobs/{job_id}/{action}")
def act_on_job(service: SignedIn, job_id: str, action: Literal["cancel", "retry", "delete"]) -> Response:
    getattr(service.store.jobs, action)(job_id)
    service.wake_workers()
    return see("jobs") if action == "delete" else see("jobs", job_id)


@router.get("/jobs/{job_id}/files/{name}")
def download(service: SignedIn, job_id: str, name: str) -> Response:
    return (
        export_images(service, job_id) if name == "images.zip" else download_artifact(service, job_id, name)
    )
