"""Sets that were made elsewhere, for the task `evaluate`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from decoct.errors import DecoctError, Fault, SpecError
from decoct.resources import Page, SetState
from decoct.setfile import describe
from decoct_api.routes.parameters import Cursor, Limit
from decoct_api.service import Authorised
from decoct_api.uploads import FILE_BODY, received

router = APIRouter(prefix="/sets", tags=["sets"])


@router.post("", status_code=201, openapi_extra=FILE_BODY)
async def upload_set(
    service: Authorised,
    request: Request,
    response: Response,
    name: Annotated[str, Query(min_length=1, max_length=200, description="For tables.")] = "uploaded set",
) -> SetState:
    """The body is a safetensors or npz file with the arrays `images` and `labels`."""
    await run_in_threadpool(service.store.users.check_room)
    async with received(request) as file:
        try:
            source = await run_in_threadpool(describe, file, "", name)
        except DecoctError as error:
            raise SpecError(Fault("", str(error))) from None
        state = await run_in_threadpool(service.store.sets.add, file, source)
    response.headers["Location"] = f"/sets/{state.id}"
    return state


@router.get("")
def list_sets(service: Authorised, cursor: Cursor = None, limit: Limit = 50) -> Page[SetState]:
    """Newest first."""
    return service.store.sets.page(cursor, limit)


@router.get("/{set_id}")
def read_set(service: Authorised, set_id: str) -> SetState:
    return service.store.sets.get(set_id)


@router.delete("/{set_id}", status_code=204)
def delete_set(service: Authorised, set_id: str) -> None:
    """Jobs that have scored it keep their own copy."""
    service.store.sets.delete(set_id)
