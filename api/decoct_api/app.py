"""The FastAPI application."""

from fastapi import FastAPI
from starlette.types import ASGIApp

from decoct import __version__
from decoct_api.problems import RESPONSES, answer_with_problems
from decoct_api.routes import about, artifacts, comparisons, datasets, events, jobs, people, sets, workers
from decoct_api.service import Service
from decoct_api.uploads import limiting_bodies
from decoct_store.store import Store


def create_app(service: Service[Store]) -> ASGIApp:
    app = FastAPI(
        title="Decoct",
        summary="Dataset condensation that withstands wrong labels and adversarial attacks",
        version=__version__,
        responses=RESPONSES,
        redoc_url=None,
    )
    app.state.service = service
    answer_with_problems(app)
    for resource in (jobs, events, artifacts, comparisons, datasets, sets, people, workers, about):
        app.include_router(resource.router)
    return limiting_bodies(app)
