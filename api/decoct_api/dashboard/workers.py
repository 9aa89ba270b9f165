"""Workers, the queue, and what each user has used."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.visitor import SignedIn
from decoct_api.service import Public
from decoct_store.rows import Forbidden

router = APIRouter(prefix="/workers")

_PAGE = 50


@router.get("")
def show_workers(service: SignedIn, whole: Public, request: Request) -> Response:
    store = service.store
    return page(
        request,
        "workers.html",
        workers=store.workers.all(),
        counts=whole.store.jobs.counts(),
        queue=store.jobs.next_up(_PAGE),
        users=store.users.all(),
        is_admin=store.viewer.is_admin,
    )


@router.post("/{worker_id}/{action}")
def drain(service: SignedIn, worker_id: str, action: Literal["drain", "resume"]) -> Response:
    if not service.store.viewer.is_admin:
        raise Forbidden("Only the administrator may do this")
    service.store.workers.drain(worker_id, action == "drain")
    return see("workers")
