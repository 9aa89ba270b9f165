"""HTTP for the client: the token, retries, and problem documents as errors."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from decoct.errors import DecoctError, Fault, ServiceError

_PAUSES = (0.2, 0.5, 1, 2, 4)
_PASSING_STATUSES = {502, 503, 504}


class Unreachable(DecoctError):
    """The service did not answer, however often it was asked."""


class Transport:
    def __init__(self, url: str, token: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise DecoctError(f"The service's address must be like http://host:8000, and {url!r} is not")
        self._http = httpx.Client(
            base_url=url,
            headers={b"Authorization": f"Bearer {token.strip()}".encode()},
            timeout=httpx.Timeout(60, connect=5),
            verify=httpx.create_ssl_context() if address.scheme == "https" else True,  # reads SSL_CERT_FILE
            # A proxy from the environment must not see the token of a service on this machine.
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),
        )

    def json(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        return self.retrying(lambda: self._ask(method, path, **options))

    def _ask(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        with self.stream(method, path, **options) as response:
            if response.read() and response.headers.get("content-type") != "application/json":
                raise DecoctError(f"What answers at {self._http.base_url} is not a Decoct service")
            return response.json() if response.content else {}

    def items(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        """All the pages of a list."""
        while True:
            page = self.json("GET", path, params=query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def content(self, path: str) -> bytes:
        def ask() -> bytes:
            with self.stream("GET", path) as response:
                return response.read()

        return self.retrying(ask)

    def upload(self, path: str, body: Callable[[], Iterable[bytes]], **query: Any) -> dict[str, Any]:
        """A retry sends the body from its start, and makes nothing twice."""
        options = {
            "params": query,
            "headers": {"Idempotency-Key": uuid.uuid4().hex},
            "timeout": httpx.Timeout(600, connect=5),
        }
        return self.retrying(lambda: self._ask("POST", path, content=body(), **options))

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        with self._http.stream(method, path, **options) as response:
            if not response.is_success:
                raise _refusal(response)
            yield response

    def retrying[Result](self, attempt: Callable[[], Result]) -> Result:
        """Rides out a restart of the service. The attempt must be safe to repeat."""
        pauses = iter(_PAUSES)
        while True:
            try:
                return attempt()
            except (httpx.TransportError, ServiceError) as error:
                if isinstance(error, ServiceError) and error.status not in _PASSING_STATUSES:
                    raise
                if (pause := next(pauses, None)) is None:
                    raise Unreachable(
                        f"The service at {self._http.base_url} does not answer: {error}"
                    ) from error
                time.sleep(pause)

    def close(self) -> None:
        self._http.close()


def path_of(collection: str, identifier: str) -> str:
    if not identifier.isalnum():
        raise DecoctError(f"{identifier!r} is not a {collection[:-1]}'s id")
    return f"/{collection}/{identifier}"


def _refusal(response: httpx.Response) -> ServiceError:
    response.read()
    if response.headers.get("content-type") != "application/problem+json":
        return ServiceError(response.status_code, f"{response.url} answered {response.status_code}")
    problem = response.json()
    faults = (Fault(each["field"], each["message"]) for each in problem.get("errors", ()))
    return ServiceError(response.status_code, problem["detail"], faults)
