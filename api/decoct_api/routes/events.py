"""A job's numbered events, as a page or as a stream."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, format_sse_event

from decoct.resources import Event, Page
from decoct_api.routes.parameters import LARGEST_NUMBER, Cursor, Limit
from decoct_api.service import Authorised
from decoct_store.jobs import Jobs
from decoct_store.rows import NotFound

router = APIRouter(tags=["jobs"])

_STREAM = "text/event-stream"
_POLL_SECONDS = 0.5
_POLLS_PER_PING = 30
_EVENTS_PER_POLL = 200


@router.get("/jobs/{job_id}/events", response_model=Page[Event], responses={200: {"content": {_STREAM: {}}}})
def read_events(
    service: Authorised,
    job_id: str,
    cursor: Cursor = None,
    limit: Limit = 200,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_NUMBER)] = None,
) -> Page[Event] | Response:
    """With `Accept: text/event-stream`, a stream that closes with an `end` event when the job is done."""
    jobs, after = service.store.jobs, last_event_id or cursor or 0
    jobs.get(job_id)  # a 404 must come before the stream starts
    if _STREAM in accept:
        return EventSourceResponse(_follow(jobs, job_id, after), headers={"Cache-Control": "no-store"})
    return jobs.events(job_id, after, limit)


async def _follow(jobs: Jobs, job_id: str, after: int) -> AsyncIterator[bytes]:
    with suppress(NotFound):  # deleted meanwhile
        for poll in count():
            done = (await run_in_threadpool(jobs.get, job_id)).done  # read first, so that no event is missed
            page = await run_in_threadpool(jobs.events, job_id, after, _EVENTS_PER_POLL)
            for event in page.items:
                after = event.number
                yield format_sse_event(id=str(after), event=event.kind, data_str=event.model_dump_json())
            if page.next:
                continue
            if done:
                break
            if poll % _POLLS_PER_PING == 0:
                yield format_sse_event(comment="ping")
            await asyncio.sleep(_POLL_SECONDS)
    yield format_sse_event(event="end", data_str="{}")
