"""A job's files, streamed from object storage."""

import base64
import mimetypes
import re
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException
from fastapi.responses import FileResponse, StreamingResponse
from starlette.background import BackgroundTask

from decoct.errors import suggest
from decoct.resources import JobState
from decoct_api.service import Authorised
from decoct_report.image_folder import write_image_folder
from decoct_store.objects import Objects, artifact_key
from decoct_store.rows import NotFound

router = APIRouter(tags=["jobs"])

_CHUNK_BYTES = 1 << 20


@router.get("/jobs/{job_id}/artifacts/{name}", response_class=StreamingResponse)
def download_artifact(
    service: Authorised,
    job_id: str,
    name: str,
    wanted: Annotated[str, Header(alias="Range")] = "",
) -> StreamingResponse:
    """Honours one byte range. `ETag` and `Repr-Digest` hold the whole file's SHA-256."""
    return streamed(service.store.objects, service.store.jobs.get(job_id), name, wanted)


@router.get("/jobs/{job_id}/images.zip", response_class=FileResponse)
def export_images(service: Authorised, job_id: str) -> FileResponse:
    """The set as class folders of PNG files. WARNINGS.txt in it says what those lose, if anything."""
    service.store.sets.source(service.store.jobs.get(job_id).id)
    scratch = tempfile.TemporaryDirectory(prefix="decoct-export-")
    write_image_folder(
        service.store.sets.fetch(job_id, Path(scratch.name)), file := Path(scratch.name, "images.zip")
    )
    return FileResponse(file, filename=file.name, background=BackgroundTask(scratch.cleanup))


def streamed(objects: Objects, job: JobState, name: str, wanted: str = "") -> StreamingResponse:
    artifacts = {artifact.name: artifact for artifact in job.artifacts}
    if name not in artifacts:
        mend = suggest(name, artifacts) if artifacts else f"it is {job.status}"
        raise NotFound(f"Job {job.id} has no file {name!r}; {mend}")
    artifact = artifacts[name]
    part = _byte_range(wanted, artifact.bytes)
    start, stop = part or (0, artifact.bytes)
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Length": str(stop - start),
        "ETag": f'"{artifact.sha256}"',
        "Repr-Digest": f"sha-256=:{base64.b64encode(bytes.fromhex(artifact.sha256)).decode()}:",
    }
    if part:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{artifact.bytes}"
    stored = objects.store.get(artifact_key(job.id, job.attempt, name), options={"range": (start, stop)})
    chunks = (memoryview(chunk) for chunk in stored.stream(_CHUNK_BYTES))
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return StreamingResponse(chunks, 206 if part else 200, headers, media_type)


def _byte_range(header: str, size: int) -> tuple[int, int] | None:
    """None for the whole file: RFC 9110 lets a server ignore what it does not understand."""
    match = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", header)
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    start = int(first) if first else max(0, size - int(last))
    stop = min(size, int(last) + 1) if first and last else size
    if start >= stop:
        raise HTTPException(416, f"The file has {size} bytes", {"Content-Range": f"bytes */{size}"})
    return start, stop
