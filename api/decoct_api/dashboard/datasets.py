"""Data sets: the list with its upload, and each one's import report."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response

from decoct.imports import ImportOptions, Manifest
from decoct.resources import DatasetState
from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.visitor import SignedIn
from decoct_api.routes.datasets import add_dataset, download_file
from decoct_api.routes.parameters import Cursor

router = APIRouter(prefix="/datasets")

_PAGE = 25


@router.get("")
def list_datasets(service: SignedIn, request: Request, cursor: Cursor = None) -> Response:
    return page(request, "datasets.html", datasets=service.store.datasets.page(cursor, _PAGE))


@router.post("")
async def upload(
    service: SignedIn, request: Request, name: str, options: Annotated[ImportOptions, Depends()]
) -> DatasetState:
    """The page's script sends the file as the body, so that it streams."""
    return await add_dataset(service, request, name, options)


@router.get("/{name}")
def show_dataset(service: SignedIn, request: Request, name: str) -> Response:
    state = service.store.datasets.versions(name)[0]
    manifest = Manifest.model_validate(state.report) if state.report else None
    return page(request, "dataset.html", dataset=state, manifest=manifest)


@router.get("/{name}/files/{file}")
def download(service: SignedIn, name: str, file: Literal["preview.png", "left-out.csv"]) -> Response:
    return download_file(service, name, file)


@router.post("/{name}/{action}")
def act_on_dataset(service: SignedIn, name: str, action: Literal["share", "unshare", "delete"]) -> Response:
    if action == "delete":
        service.store.datasets.delete(name)
        return see("datasets")
    service.store.datasets.share(name, shared=action == "share")
    return see("datasets", name)
