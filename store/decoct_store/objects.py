"""Files, in a folder or an S3 bucket."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from decoct.errors import DecoctError

_MARKER = "decoct"


def job_prefix(job_id: str) -> str:
    return f"jobs/{job_id}"


def artifact_key(job_id: str, attempt: int, name: str) -> str:
    """Keys hold the attempt, so a worker that has lost its lease overwrites nothing."""
    return f"{job_prefix(job_id)}/{attempt}/{name}"


def upload_key(import_id: str) -> str:
    """Among the import's files, so that it goes when the import succeeds or is deleted."""
    return artifact_key(import_id, 0, "upload")


def glimpse_key(job_id: str) -> str:
    """A picture of the images as they stand, which goes when the job succeeds."""
    return artifact_key(job_id, 0, "glimpse.png")


def cache_prefix(import_id: str | None) -> str:
    """What comes from a user's data set lies apart, so that it can go with it."""
    return f"cache/{import_id}" if import_id else "cache"


class Stored(NamedTuple):
    key: str
    size: int
    written_at: float


class Objects:
    def __init__(self, url: str) -> None:
        self.store: LocalStore | S3Store
        if url.startswith("s3://"):
            endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
            self.store = S3Store.from_url(
                url,
                # The default limit of 30 s covers a whole transfer, and a checkpoint can have gigabytes.
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    "timeout": "1 day",
                    "read_timeout": "60s",
                },
            )
        elif "://" in url:
            raise DecoctError("DECOCT_STORAGE_URL must be a folder or s3://bucket")
        else:
            self.store = LocalStore(Path(url).expanduser(), mkdir=True, automatic_cleanup=True)

    def get(self, key: str) -> bytes | None:
        try:
            return bytes(self.store.get(key).bytes())
        except FileNotFoundError:
            return None

    def parts(self, key: str, starts: list[int], length: int) -> list[bytes]:
        return list(map(bytes, self.store.get_ranges(key, starts=starts, lengths=[length] * len(starts))))

    def size(self, key: str) -> int:
        return self.store.head(key)["size"]

    def download(self, key: str, file: Path) -> None:
        with file.open("wb") as output:
            output.writelines(self.store.get(key).stream())

    def put(self, key: str, content: bytes | Path) -> None:
        self.store.put(key, content)

    async def put_stream(self, key: str, chunks: AsyncIterator[bytes]) -> None:
        await self.store.put_async(key, chunks, max_concurrency=2)

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):  # a folder minds a missing key; S3 does not
            self.store.delete(key)

    def delete_under(self, prefix: str, *, keep: frozenset[str] = frozenset()) -> None:
        for key in {each.key for each in self.under(prefix)} - keep:
            self.delete(key)

    def under(self, prefix: str) -> Iterator[Stored]:
        for entry in chain.from_iterable(self.store.list(prefix)):
            yield Stored(entry["path"], entry["size"], entry["last_modified"].timestamp())

    def prepare(self) -> None:
        """A first write: it shows wrong credentials at once, and makes SeaweedFS create the bucket."""
        try:
            self.put(_MARKER, b"")
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise DecoctError(f"DECOCT_STORAGE_URL cannot be written to: {cause}") from error

    def ping(self) -> None:
        self.store.head(_MARKER)
