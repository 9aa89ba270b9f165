"""Users and their tokens."""

from typing import Annotated

from fastapi import APIRouter, Body, Path

from decoct.resources import Limits, NewToken, Page, TokenState, UserState
from decoct_api.routes.parameters import Cursor, Limit
from decoct_api.service import Administered, Authorised

router = APIRouter(tags=["people"])

_USER_NAME = r"^[a-z0-9][a-z0-9_.-]{0,31}$"


@router.post("/tokens", status_code=201)
def make_token(
    service: Administered, user: Annotated[str, Body(embed=True, pattern=_USER_NAME, examples=["ada"])]
) -> NewToken:
    """Makes the user too, if they are new. Only this answer holds the token."""
    return service.store.tokens.make(user)


@router.get("/tokens")
def list_tokens(service: Administered, cursor: Cursor = None, limit: Limit = 50) -> Page[TokenState]:
    """Newest first."""
    return service.store.tokens.page(cursor, limit)


@router.get("/tokens/{token_id}")
def read_token(service: Administered, token_id: str) -> TokenState:
    return service.store.tokens.get(token_id)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(service: Administered, token_id: str) -> None:
    """The user's jobs and data sets stay."""
    service.store.tokens.revoke(token_id)


@router.get("/users")
def list_users(service: Authorised) -> Page[UserState]:
    """Use and limits: everyone's for the administrator, and otherwise your own."""
    return Page(items=service.store.users.all(), next=None)


@router.patch("/users/{user}")
def limit_user(
    service: Administered, user: Annotated[str, Path(pattern=_USER_NAME)], limits: Limits
) -> UserState:
    """Changes the limits that are given. Null lifts one."""
    return service.store.users.limit(user, limits)
