"""Who is asking, and whether they meant to."""

from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import FormData

from decoct_api.service import Public, Service, seen_by
from decoct_store.store import View


def cookie_name(request: Request) -> str:
    """Browsers send a host's cookies to all its ports, and each port may have a service of its own."""
    return f"decoct-{request.url.port or 'session'}"


async def refuse_other_sites(request: Request) -> None:
    """SameSite is not enough: to a browser, another port of this host is the same site."""
    if request.method == "GET":
        return
    said, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin", "")
    if not (said == "same-origin" if said else origin.partition("://")[2] == request.url.netloc):
        raise HTTPException(403, "This request came from another site, so nothing was changed")


def _signed_in(service: Public, request: Request) -> Service[View]:
    if not (user := service.store.sessions.owner(request.cookies.get(cookie_name(request), ""))):
        raise HTTPException(401)
    request.state.user = user
    return seen_by(service, user)


async def _form(request: Request) -> FormData:
    return FormData([*parse_qsl((await request.body()).decode(errors="replace"))])


SignedIn = Annotated[Service[View], Depends(_signed_in)]
Form = Annotated[FormData, Depends(_form)]
