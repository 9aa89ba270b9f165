"""The client of a Decoct service. It leaves validation to the server."""

import os
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Self

from decoct.errors import DecoctError
from decoct.home import LocalService, home
from decoct.job import Job
from decoct.resources import JobState, Page
from decoct.transport import Transport


class Client:
    """Without arguments it uses DECOCT_URL and DECOCT_TOKEN, or else the service on this machine."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        url, token = url or os.environ.get("DECOCT_URL"), token or os.environ.get("DECOCT_TOKEN")
        local = None if url and token else LocalService.read(home())
        if local and local.is_running and (url or local.url).rstrip("/") == local.url:
            url, token = local.url, token or local.token
        if not url:
            raise DecoctError("No service is running here. Start one with `decoct serve`, or set DECOCT_URL")
        if not token:
            raise DecoctError(f"There is no token for {url}. Set DECOCT_TOKEN")
        self.url = url
        self._transport = Transport(url, token)

    def submit(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> Job:
        """Posts a job: a spec, keywords, or both. A repeat after a lost answer makes no second job."""
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        state = self._transport.json("POST", "/jobs", json={**(spec or {}), **fields}, headers=headers)
        return Job(self._transport, JobState.model_validate(state))

    def plan(self, spec: Mapping[str, Any] | None = None, /, **fields: Any) -> dict[str, Any]:
        """Every setting as it would run, and an estimate of the time."""
        return self._transport.json("POST", "/jobs/plan", json={**(spec or {}), **fields})

    def job(self, job_id: str) -> Job:
        return Job.fetch(self._transport, job_id)

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        """Newest first."""
        query = {"status": status} if status else {}
        while True:
            page = Page[JobState].model_validate(self._transport.json("GET", "/jobs", params=query))
            yield from (Job(self._transport, state) for state in page.items)
            if page.next is None:
                return
            query["cursor"] = page.next

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
