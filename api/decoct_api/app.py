"""The FastAPI application."""

from fastapi import FastAPI

from decoct import __version__
from decoct_api.problems import RESPONSES, answer_with_problems
from decoct_api.routes import about, artifacts, events, jobs
from decoct_api.service import Service

_LARGEST_BODY = 1 << 20


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="Decoct",
        summary="Dataset condensation that withstands wrong labels and adversarial attacks",
        version=__version__,
        responses=RESPONSES,
        max_body_size=_LARGEST_BODY,
        redoc_url=None,
    )
    app.state.service = service
    answer_with_problems(app)
    for resource in (jobs, events, artifacts, about):
        app.include_router(resource.router)
    return app
