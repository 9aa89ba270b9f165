"""Signing in, with a token or with the link that `decoct serve` prints, and out again."""

from fastapi import APIRouter, Request, Response

from decoct_api.dashboard.pages import page, see
from decoct_api.dashboard.visitor import Form, cookie_name
from decoct_api.service import Public
from decoct_store.sessions import LIFE_SECONDS

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(service: Public, request: Request, link: str = "") -> Response:
    if not link:
        return page(request, "sign_in.html", error=None)
    refusal = "That link has been used, or is over five minutes old. Sign in with a token."
    return _enter(request, service.store.sessions.redeem(link), refusal)


@router.post("/sign-in")
def sign_in(service: Public, request: Request, form: Form) -> Response:
    return _enter(
        request, service.store.sessions.start(str(form.get("token", ""))), "This token is not valid."
    )


@router.post("/sign-out")
def sign_out(service: Public, request: Request) -> Response:
    service.store.sessions.end(request.cookies.get(cookie_name(request), ""))
    (response := see("sign-in")).delete_cookie(cookie_name(request), "/ui")
    return response


def _enter(request: Request, cookie: str | None, refusal: str) -> Response:
    if cookie is None:
        return page(request, "sign_in.html", 401, error=refusal)
    response, secure = see("jobs"), request.url.scheme == "https"
    response.set_cookie(
        cookie_name(request), cookie, LIFE_SECONDS["cookie"], path="/ui", secure=secure, httponly=True
    )
    return response
