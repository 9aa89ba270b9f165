"""What a route is handed: the store and the broker, and only behind a valid token."""

import logging
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from decoct.plan import AnyPlan
from decoct.planner import make_plan
from decoct.spec import JobSpec
from decoct_store.broker import Broker
from decoct_store.store import Store

log = logging.getLogger(__name__)

_MOST_WAKE_UPS = 16  # a slot that is awake goes on until the queue is empty


@dataclass(frozen=True)
class Service:
    store: Store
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


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Public = Annotated[Service, Depends(_service)]


def _authorised(
    service: Public,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Service:
    if credentials is None or not service.store.tokens.accepts(credentials.credentials):
        detail = "This token is not valid" if credentials else "Send the header Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return service


Authorised = Annotated[Service, Depends(_authorised)]
