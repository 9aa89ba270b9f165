"""The FastAPI application."""

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from decoct import __version__
from decoct_api.problems import RESPONSES, answer_with_problems, problem
from decoct_api.routes import about, artifacts, events, jobs
from decoct_api.service import Service

_LARGEST_BODY = 1 << 20


def create_app(service: Service) -> ASGIApp:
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

    async def entrance(scope: Scope, receive: Receive, send: Send) -> None:
        """FastAPI answers a Content-Length past the limit in plain text, whatever the handlers say."""
        length = Headers(scope=scope).get("content-length", 0) if scope["type"] == "http" else 0
        refusal = int(length) > _LARGEST_BODY and problem(
            413, f"The body may have {_LARGEST_BODY} bytes at most"
        )
        await (refusal or app)(scope, receive, send)

    return entrance
