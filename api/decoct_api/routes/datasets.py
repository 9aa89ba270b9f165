"""Users' data sets."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from decoct.imports import ImportOptions
from decoct.resources import DatasetState, Page
from decoct_api.routes.artifacts import streamed
from decoct_api.routes.parameters import Cursor, IdempotencyKey, Limit
from decoct_api.service import Authorised, Service
from decoct_api.uploads import FILE_BODY
from decoct_store.datasets import check_name
from decoct_store.objects import upload_key
from decoct_store.rows import Forbidden, new_id
from decoct_store.store import View

router = APIRouter(prefix="/datasets", tags=["data sets"])


@router.post("", status_code=201, openapi_extra=FILE_BODY)
async def add_dataset(
    service: Authorised,
    request: Request,
    name: Annotated[str, Query(description="A name that is taken gets a new version.")],
    options: Annotated[ImportOptions, Depends()],
    idempotency_key: IdempotencyKey = None,
) -> DatasetState:
    """The body is a zip, a tar, Parquet or npz. Read the data set to see how its import went."""
    check_name(name)
    return await _import(service, request, name, {"options": options.model_dump()}, idempotency_key)


@router.post("/{name}/corrections", status_code=201, openapi_extra=FILE_BODY)
async def correct_labels(
    service: Authorised, request: Request, name: str, idempotency_key: IdempotencyKey = None
) -> DatasetState:
    """The body is a table of files and their right labels. It makes a new version with the same images."""
    parent = await run_in_threadpool(service.store.datasets.ready, name)
    if parent.owner != service.store.viewer.name:
        raise Forbidden(f"{name} is {parent.owner}'s to change")
    plan = {"dataset": {"id": parent.id}}
    return await _import(service, request, parent.name, plan, idempotency_key)


async def _import(
    service: Service[View], request: Request, name: str, plan: dict[str, Any], key: str | None
) -> DatasetState:
    await run_in_threadpool(service.store.datasets.check_room, key)
    await service.store.objects.put_stream(upload_key(import_id := new_id()), request.stream())
    return await run_in_threadpool(service.store.datasets.add, import_id, name, {"name": name, **plan}, key)


@router.get("")
def list_datasets(service: Authorised, cursor: Cursor = None, limit: Limit = 50) -> Page[DatasetState]:
    """Every version, newest first."""
    return service.store.datasets.page(cursor, limit)


@router.get("/{name}")
def read_dataset(service: Authorised, name: str) -> DatasetState:
    """`name@version`, or `name` for its newest version."""
    return service.store.datasets.versions(name)[0]


@router.get("/{name}/files/{file}", response_class=StreamingResponse)
def download_file(service: Authorised, name: str, file: Literal["preview.png", "left-out.csv"]) -> Response:
    """A sample of each class, or every file that the import left out."""
    datasets = service.store.datasets
    return streamed(service.store.objects, datasets.imports.get(datasets.ready(name).id), file)


@router.put("/{name}/shared", status_code=204)
def share_dataset(service: Authorised, name: str) -> None:
    """Every user may then use these versions, as `owner:name`. Later ones start private."""
    service.store.datasets.share(name, shared=True)


@router.delete("/{name}/shared", status_code=204)
def unshare_dataset(service: Authorised, name: str) -> None:
    service.store.datasets.share(name, shared=False)


@router.delete("/{name}", status_code=204)
def delete_dataset(service: Authorised, name: str) -> None:
    """`name@version`, or `name` for all its versions, with all that was cached from them."""
    service.store.datasets.delete(name)
