"""Jobs."""

from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, Body, Query, Response
from pydantic import BaseModel, Field

from decoct.estimate import Seconds, estimate
from decoct.plan import AnyPlan
from decoct.resources import JobState, Page
from decoct.spec import JobSpec
from decoct_api.routes.parameters import Cursor, IdempotencyKey, Limit
from decoct_api.service import Authorised

router = APIRouter(prefix="/jobs", tags=["jobs"])

_EXAMPLE = {
    "dataset": "digits",
    "noise": {"kind": "symmetric", "rate": 0.4},
    "rdc": True,
    "guard": True,
    "attacks": ["linf"],
    "effort": "quick",
}
Spec = Annotated[JobSpec, Body(examples=[_EXAMPLE])]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Planned(BaseModel):
    plan: AnyPlan
    estimate: Seconds = Field(description="On two CPU cores, from an empty cache.")


@router.post("/plan")
def plan_job(service: Authorised, spec: Spec) -> Planned:
    """Checks a spec and returns every setting as it would run. Nothing runs."""
    plan = service.plan(spec)
    return Planned(plan=plan, estimate=estimate(plan))


@router.post("", status_code=201)
def submit_job(
    service: Authorised,
    spec: Spec,
    response: Response,
    afterwards: BackgroundTasks,
    idempotency_key: IdempotencyKey = None,
    priority: Annotated[
        int, Query(ge=-100, le=100, description="Higher goes first, among your own jobs.")
    ] = 0,
) -> JobState:
    """A repeat with the same `Idempotency-Key` returns the first job."""
    job = service.store.jobs.submit(
        spec.as_given(), service.plan(spec).model_dump(mode="json"), idempotency_key, priority
    )
    response.headers["Location"] = f"/jobs/{job.id}"
    afterwards.add_task(service.wake_workers)
    return job


@router.get("")
def list_jobs(
    service: Authorised, status: Status | None = None, cursor: Cursor = None, limit: Limit = 50
) -> Page[JobState]:
    """Newest first."""
    return service.store.jobs.page(status, cursor, limit)


@router.get("/{job_id}")
def read_job(service: Authorised, job_id: str) -> JobState:
    return service.store.jobs.get(job_id)


@router.post("/{job_id}/cancel")
def cancel_job(service: Authorised, job_id: str) -> JobState:
    """A running job stops within seconds, at a checkpoint. A finished one stays as it is."""
    return service.store.jobs.cancel(job_id)


@router.post("/{job_id}/retry")
def retry_job(service: Authorised, job_id: str, afterwards: BackgroundTasks) -> JobState:
    """A failed or cancelled job goes on from its last checkpoint."""
    afterwards.add_task(service.wake_workers)
    return service.store.jobs.retry(job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(service: Authorised, job_id: str) -> None:
    """Removes a job that is not running, with its files."""
    service.store.jobs.delete(job_id)
