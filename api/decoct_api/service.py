"""What a route is handed: behind a valid token, the broker and what that user may see of the store."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from decoct.plan import AnyPlan
from decoct.planner import make_plan
from decoct.spec import JobSpec
from decoct_store.broker import Broker
from decoct_store.store import Store, View


@dataclass(frozen=True)
class Service[Seen: View]:
    store: Seen
    broker: Broker
    new_work: threading.Event = field(default_factory=threading.Event)

    def plan(self, spec: JobSpec) -> AnyPlan:
        return make_plan(spec, self.store.datasets.info, self.store.sets.source)

    def wake_workers(self) -> None:
        """The jobs are safe in the database already. The reconciler does the waking."""
        self.new_work.set()


async def _whole(request: Request) -> Service[Store]:
    service: Service[Store] = request.app.state.service
    return service


Public = Annotated[Service[Store], Depends(_whole)]


def seen_by(service: Service[Store], user: str) -> Service[View]:
    return Service(service.store.seen_by(user), service.broker, service.new_work)


def _authorised(
    service: Public,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Service[View]:
    if credentials is None or not (user := service.store.tokens.owner(credentials.credentials)):
        detail = "This token is not valid" if credentials else "Send the header Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return seen_by(service, user)


Authorised = Annotated[Service[View], Depends(_authorised)]


async def _administered(whole: Public, seen: Authorised) -> Service[Store]:
    if not seen.store.viewer.is_admin:
        raise HTTPException(403, "Only the administrator may do this")
    return whole


Administered = Annotated[Service[Store], Depends(_administered)]
