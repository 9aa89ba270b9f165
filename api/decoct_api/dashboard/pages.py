"""Turning a template into an answer."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import PackageLoader

from decoct.plan import label_of
from decoct.progress_bar import in_words, time_left
from decoct_report.pages import templates

_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_TEMPLATES = templates(PackageLoader("decoct_api.dashboard"))
_TEMPLATES.filters |= {
    "age": lambda then: in_words(max(0, (datetime.now(UTC) - then).total_seconds())),
    "label": label_of,
    "time_left": time_left,
    "segment": lambda name: quote(name, safe="@"),
}


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    values |= {"url": request.url, "user": getattr(request.state, "user", None)}
    text = _TEMPLATES.get_template(template).render(values)
    return HTMLResponse(text.encode(errors="replace"), status, _HEADERS)


def see(*segments: str) -> RedirectResponse:
    return RedirectResponse("/".join(["/ui", *(quote(each, safe="@") for each in segments)]), 303)
