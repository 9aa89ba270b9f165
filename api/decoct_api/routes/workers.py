"""Workers, and figures for Prometheus."""

from collections import Counter

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from decoct.resources import Page, WorkerState
from decoct_api.service import Administered, Authorised, Public

router = APIRouter(tags=["service"])


@router.get("/workers")
def list_workers(service: Authorised) -> Page[WorkerState]:
    """One for each GPU, or for the CPU of a machine without one."""
    return Page(items=service.store.workers.all(), next=None)


@router.put("/workers/{worker_id}/draining", status_code=204)
def drain_worker(service: Administered, worker_id: str) -> None:
    """It finishes its job and takes no other, until this is deleted or it starts again."""
    service.store.workers.drain(worker_id, True)


@router.delete("/workers/{worker_id}/draining", status_code=204)
def resume_worker(service: Administered, worker_id: str) -> None:
    service.store.workers.drain(worker_id, False)


@router.get("/metrics", response_class=Response)
def metrics(service: Public, _: Authorised) -> Response:
    """Totals for the whole service, in Prometheus's format."""
    registry = CollectorRegistry()
    jobs = Gauge("decoct_jobs", "Jobs, by status", ["status"], registry=registry)
    for status, count in service.store.jobs.counts().items():
        jobs.labels(status).set(count)
    workers = Gauge("decoct_workers", "Workers that are alive, by state", ["state"], registry=registry)
    states = Counter(
        "draining" if each.draining else "busy" if each.busy else "free"
        for each in service.store.workers.all()
    )
    for state in ("free", "busy", "draining"):
        workers.labels(state).set(states[state])
    users = service.store.users.all()
    Gauge("decoct_stored_bytes", "Results, data sets and uploaded sets", registry=registry).set(
        sum(each.stored_bytes for each in users)
    )
    Gauge("decoct_device_hours", "Time that jobs have run", registry=registry).set(
        sum(each.device_hours for each in users)
    )
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
