"""The parameters that several routes take."""

from typing import Annotated

from fastapi import Header, Query

LARGEST_NUMBER = 2**31 - 1

Cursor = Annotated[int | None, Query(ge=0, le=LARGEST_NUMBER, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=200, description="The most items on a page.")]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=200)]
