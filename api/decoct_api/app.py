"""The FastAPI application."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp

from decoct import __version__
from decoct_api.dashboard.app import create_dashboard
from decoct_api.examples import add_examples
from decoct_api.feed import Feed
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
    app.state.service, app.state.feed = service, Feed(service.store.jobs)
    answer_with_problems(app)
    for resource in (jobs, events, artifacts, comparisons, datasets, sets, people, workers, about):
        app.include_router(resource.router)
    app.add_route("/", lambda request: RedirectResponse("/ui/jobs"), include_in_schema=False)
    app.mount("/ui", create_dashboard(service))
    add_examples(app)
    return limiting_bodies(app)
