"""A job's numbered events, as a page or as a stream."""

from collections.abc import AsyncIterator
from itertools import count
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.sse import EventSourceResponse, format_sse_event
from sqlalchemy.exc import DBAPIError

from decoct.resources import Event, Page
from decoct_api.feed import Feed
from decoct_api.routes.parameters import LARGEST_NUMBER, Cursor, Limit
from decoct_api.service import Authorised
from decoct_store.jobs import News, Position

router = APIRouter(tags=["jobs"])

_STREAM = "text/event-stream"
_POLLS_PER_PING = 30


@router.get("/jobs/{job_id}/events", response_model=Page[Event], responses={200: {"content": {_STREAM: {}}}})
def read_events(
    service: Authorised,
    request: Request,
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
        position = Position(job_id, after)
        stream = _follow(request.app.state.feed, position, jobs.news([position])[position])
        return EventSourceResponse(stream, headers={"Cache-Control": "no-store"})
    return jobs.events(job_id, after, limit)


async def _follow(feed: Feed, position: Position, news: News) -> AsyncIterator[bytes]:
    for poll in count():
        for event in news.events:
            position = position._replace(after=event.number)
            yield format_sse_event(id=str(event.number), event=event.kind, data_str=event.model_dump_json())
        if news.over:
            break
        if poll % _POLLS_PER_PING == 0:
            yield format_sse_event(comment="ping")
        try:
            news = await feed.next(position)
        except DBAPIError:  # the stream outlasts a restart of the database
            news = News([], over=False)
    yield format_sse_event(event="end", data_str="{}")
