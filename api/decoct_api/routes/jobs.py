"""Jobs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from decoct.budget import foreseen
from decoct.estimate import Seconds, estimate
from decoct.footprint import least_bytes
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
    memory_bytes: int = Field(description="The least that it needs on its device.")


@router.post("/plan")
def plan_job(service: Authorised, spec: Spec) -> Planned:
    """Checks a spec and returns every setting as it would run. Nothing runs."""
    plan = foreseen(service.plan(spec))
    return Planned(plan=plan, estimate=estimate(plan), memory_bytes=least_bytes(plan))


@router.post("", status_code=201)
def submit_job(
    service: Authorised,
    spec: Spec,
    response: Response,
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
    service.wake_workers()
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


@router.get("/{job_id}/log", response_class=PlainTextResponse)
def read_log(service: Authorised, job_id: str) -> PlainTextResponse:
    """The last 5,000 lines that its attempts wrote."""
    return PlainTextResponse(service.store.jobs.log(job_id), headers={"X-Content-Type-Options": "nosniff"})


@router.post("/{job_id}/cancel")
def cancel_job(service: Authorised, job_id: str) -> JobState:
    """A running job stops within seconds, at a checkpoint. A finished one stays as it is."""
    return service.store.jobs.cancel(job_id)


@router.post("/{job_id}/retry")
def retry_job(service: Authorised, job_id: str) -> JobState:
    """A failed or cancelled job goes on from its last checkpoint."""
    job = service.store.jobs.retry(job_id)
    service.wake_workers()
    return job


@router.delete("/{job_id}", status_code=204)
def delete_job(service: Authorised, job_id: str) -> None:
    """Removes a job that is not running, with its files."""
    service.store.jobs.delete(job_id)
