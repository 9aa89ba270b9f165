"""Comparisons, each as a table and a plot."""

from fastapi import APIRouter, Request, Response

from decoct.comparison import ComparisonSpec
from decoct.resources import TableFormat
from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.visitor import SignedIn
from decoct_api.routes.comparisons import read_table
from decoct_api.routes.parameters import Cursor
from decoct_report.comparison import rows
from decoct_report.formats import sheet
from decoct_report.plots import trade_off_plots

router = APIRouter(prefix="/comparisons")

_PAGE = 25


@router.get("")
def list_comparisons(service: SignedIn, request: Request, cursor: Cursor = None) -> Response:
    return page(request, "comparisons.html", comparisons=service.store.comparisons.page(cursor, _PAGE))


@router.get("/{comparison_id}")
def show_comparison(service: SignedIn, request: Request, comparison_id: str) -> Response:
    state = service.store.comparisons.get(comparison_id)
    spec = ComparisonSpec.model_validate(state.spec)
    table = list(rows(spec, state.cells, service.store.comparisons.reports(state)))
    plots = list(trade_off_plots(table))
    return page(request, "comparison.html", comparison=state, sheet=sheet(spec, table), plots=plots)


@router.get("/{comparison_id}/table.{kind}")
def download(service: SignedIn, comparison_id: str, kind: TableFormat) -> Response:
    return read_table(service, comparison_id, kind)


@router.post("/{comparison_id}/cancel")
def cancel(service: SignedIn, comparison_id: str) -> Response:
    return see("comparisons", service.store.comparisons.cancel(comparison_id).id)
