"""Comparisons."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from decoct.comparison import Cell, ComparisonSpec, cells
from decoct.errors import SpecError
from decoct.resources import ComparisonState, Page, TableFormat
from decoct_api.routes.parameters import Cursor, IdempotencyKey, Limit
from decoct_api.service import Authorised, Service
from decoct_report.comparison import rows
from decoct_report.formats import render
from decoct_store.comparisons import PlannedCell
from decoct_store.store import View

router = APIRouter(prefix="/comparisons", tags=["comparisons"])

_EXAMPLE = {
    "base": {"dataset": "digits", "noise": {"kind": "symmetric", "rate": 0.4}, "effort": "quick"},
    "axes": {"method": ["random", "auto"], "flags": ["none", "rdc"], "seed": [0, 1]},
}
_MEDIA_TYPES = {"md": "text/markdown", "csv": "text/csv", "tex": "text/x-tex"}


@router.post("", status_code=201)
def submit_comparison(
    service: Authorised,
    spec: Annotated[ComparisonSpec, Body(examples=[_EXAMPLE])],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> ComparisonState:
    """Queues a job for each combination that has none yet. One that cannot run is marked as refused."""
    combinations = cells(spec)
    planned = [_planned(service, cell) for cell in combinations]
    if not any(cell.plan for cell in planned):
        service.plan(combinations[0].spec)  # raises its faults
    state = service.store.comparisons.submit(
        spec.model_dump(mode="json", exclude_unset=True), planned, idempotency_key
    )
    response.headers["Location"] = f"/comparisons/{state.id}"
    service.wake_workers()
    return state


def _planned(service: Service[View], cell: Cell) -> PlannedCell:
    try:
        return PlannedCell(cell.labels, cell.spec.as_given(), service.plan(cell.spec).model_dump(mode="json"))
    except SpecError as refusal:
        return PlannedCell(cell.labels, cell.spec.as_given(), None, str(refusal))


@router.get("")
def list_comparisons(service: Authorised, cursor: Cursor = None, limit: Limit = 50) -> Page[ComparisonState]:
    """Newest first."""
    return service.store.comparisons.page(cursor, limit)


@router.get("/{comparison_id}")
def read_comparison(service: Authorised, comparison_id: str) -> ComparisonState:
    return service.store.comparisons.get(comparison_id)


@router.get("/{comparison_id}/table.{kind}", response_class=Response)
def read_table(service: Authorised, comparison_id: str, kind: TableFormat) -> Response:
    """With the jobs that have finished so far."""
    state = service.store.comparisons.get(comparison_id)
    spec = ComparisonSpec.model_validate(state.spec)
    table = render(kind, spec, list(rows(spec, state.cells, service.store.comparisons.reports(state))))
    return Response(table, media_type=_MEDIA_TYPES[kind], headers={"X-Content-Type-Options": "nosniff"})


@router.post("/{comparison_id}/cancel")
def cancel_comparison(service: Authorised, comparison_id: str) -> ComparisonState:
    """Cancels the unfinished jobs that it started."""
    return service.store.comparisons.cancel(comparison_id)


@router.delete("/{comparison_id}", status_code=204)
def delete_comparison(service: Authorised, comparison_id: str) -> None:
    """Its jobs stay."""
    service.store.comparisons.delete(comparison_id)
