"""Request bodies: how large they may be, and taking in one that is a file."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import anyio
from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from decoct.artifact import LARGEST_SET_BYTES
from decoct.imports import LARGEST_UPLOAD_BYTES
from decoct_api.problems import as_answer, problem

_LARGEST_JSON = 1 << 20
_LARGEST_FILES = {
    "/sets": LARGEST_SET_BYTES,
    "/datasets": LARGEST_UPLOAD_BYTES,
    "/ui/datasets": LARGEST_UPLOAD_BYTES,
    "/datasets/*/corrections": 256 << 20,
}

# For the API description.
FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"format": "binary"}}},
    }
}


def limiting_bodies(app: ASGIApp) -> ASGIApp:
    """A declared length past the limit is refused before any byte is read."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        limits = (size for route, size in _LARGEST_FILES.items() if fnmatchcase(scope.get("path", ""), route))
        limit, seen = next(limits, _LARGEST_JSON), 0
        refusal = f"The body may have {limit} bytes at most"

        async def counting() -> Message:
            nonlocal seen
            seen += len((message := await receive()).get("body", b""))
            if seen > limit:
                raise HTTPException(413, refusal)
            return message

        declared = int(Headers(scope=scope).get("content-length", 0)) if scope["type"] == "http" else 0
        await (as_answer(problem(413, refusal)) if declared > limit else app)(scope, counting, send)

    return limited


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[Path]:
    """The body as a temporary file."""
    with tempfile.TemporaryDirectory(prefix="decoct-upload-") as folder:
        async with await anyio.open_file(file := Path(folder, "upload"), "wb") as output:
            async for chunk in request.stream():
                await output.write(chunk)
        yield file
