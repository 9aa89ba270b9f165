"""What a route is handed: behind a valid token, the broker and what that user may see of the store."""

import logging
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from decoct.plan import AnyPlan
from decoct.planner import make_plan
from decoct.spec import JobSpec
from decoct_store.broker import Broker
from decoct_store.store import Store, View

log = logging.getLogger(__name__)

Seen = TypeVar("Seen", bound=View)

_MOST_WAKE_UPS = 16  # a slot that is awake goes on until the queue is empty


@dataclass(frozen=True)
class Service(Generic[Seen]):
    store: Seen
    broker: Broker

    def plan(self, spec: JobSpec) -> AnyPlan:
        return make_plan(spec, self.store.datasets.info, self.store.sets.source)

    def wake_workers(self, jobs: int = 1) -> None:
        """The jobs are safe in the database already. If this fails, the reconciler wakes workers later."""
        try:
            for _ in range(min(jobs, _MOST_WAKE_UPS)):
                self.broker.wake()
        except Exception as error:
            log.warning("No worker could be woken: %s", error)


def _whole(request: Request) -> Service[Store]:
    service: Service[Store] = request.app.state.service
    return service


Public = Annotated[Service[Store], Depends(_whole)]


def _authorised(
    service: Public,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Service[View]:
    if credentials is None or not (user := service.store.tokens.owner(credentials.credentials)):
        detail = "This token is not valid" if credentials else "Send the header Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return Service(service.store.seen_by(user), service.broker)


Authorised = Annotated[Service[View], Depends(_authorised)]


def _administered(whole: Public, seen: Authorised) -> Service[Store]:
    if not seen.store.viewer.is_admin:
        raise HTTPException(403, "Only the administrator may do this")
    return whole


Administered = Annotated[Service[Store], Depends(_administered)]
