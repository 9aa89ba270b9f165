"""The dashboard, as an application of its own under /ui. Its cookie opens nothing else."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from decoct_api.dashboard import comparisons, datasets, jobs, new_job, review, signing_in, workers
from decoct_api.dashboard.pages import page
from decoct_api.dashboard.visitor import refuse_other_sites
from decoct_api.problems import answer_with_problems, problem_of
from decoct_api.service import Service
from decoct_store.store import Store


def create_dashboard(service: Service[Store]) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(refuse_other_sites)])
    app.state.service = service
    answer_with_problems(app, _error_page)
    for part in (signing_in, new_job, jobs, review, datasets, comparisons, workers):
        app.include_router(part.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app


def _error_page(request: Request, error: Exception) -> Response:
    if (problem := problem_of(error)).status == 401:
        return RedirectResponse("/ui/sign-in", 303)
    return page(request, "error.html", problem.status, problem=problem)
