"""A job on a service."""

import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from httpx_sse import EventSource

from decoct.errors import DecoctError, JobFailed
from decoct.resources import Artifact, Event, JobState
from decoct.transport import Transport, path_of
from decoct.waiting import POLL_SECONDS, wait_until_done


class Job:
    """`state` is all that the service last said about it."""

    def __init__(self, transport: Transport, state: JobState) -> None:
        self._transport, self.state = transport, state

    @classmethod
    def fetch(cls, transport: Transport, job_id: str) -> Self:
        return cls(transport, JobState.model_validate(transport.json("GET", path_of("jobs", job_id))))

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.status}>"

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def status(self) -> str:
        return self.state.status

    @property
    def error(self) -> str | None:
        return self.state.error

    @property
    def report(self) -> dict[str, Any] | None:
        return self.state.report

    def refresh(self) -> Self:
        return self._update("GET", "")

    def cancel(self) -> Self:
        """A running job stops within seconds, at a checkpoint."""
        return self._update("POST", "/cancel")

    def retry(self) -> Self:
        """A failed or cancelled job goes on from its last checkpoint."""
        return self._update("POST", "/retry")

    def delete(self) -> None:
        """Removes the job with its files."""
        self._transport.json("DELETE", path_of("jobs", self.id))

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Raises JobFailed unless it succeeds, and TimeoutError after `timeout` seconds; the job goes on."""
        wait_until_done(
            lambda: (self.refresh().state.done, self.state.progress), f"Job {self.id}", timeout, progress
        )
        if self.status != "succeeded":
            raise JobFailed(self)
        return self

    def events(self, after: int = 0) -> Iterator[Event]:
        """The job's events as they come, until it ends. A broken stream is taken up where it broke."""
        while True:
            headers = {"Accept": "text/event-stream", "Last-Event-ID": str(after)}
            with (
                suppress(httpx.TransportError),
                self._transport.stream(
                    "GET", f"{path_of('jobs', self.id)}/events", headers=headers
                ) as response,
            ):
                for message in EventSource(response).iter_sse():
                    if message.event == "end":
                        return
                    if message.data:
                        event = Event.model_validate_json(message.data)
                        after = event.number
                        yield event
            time.sleep(POLL_SECONDS)
            self.refresh()  # waits for the service, and raises if it or the job is gone

    def log(self) -> str:
        """What its attempts have written so far."""
        return self._transport.content(path_of("jobs", self.id) + "/log").decode()

    def download(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Saves every artifact into `folder`. A file appears only once its checksum is right."""
        if self.refresh().status != "succeeded":
            raise DecoctError(f"Job {self.id} is {self.status}, so it has no files")
        for artifact in () if overwrite else self.state.artifacts:
            if (file := Path(folder, artifact.name)).exists() and Artifact.of(file) != artifact:
                raise DecoctError(
                    f"{file} is another result; download job {self.id} elsewhere, or overwrite it"
                )
        Path(folder).mkdir(parents=True, exist_ok=True)
        return [self._save(each, Path(folder)) for each in self.state.artifacts]

    def export(self, file: str | PathLike[str]) -> list[str]:
        """Saves the set as a zip of class folders of PNG files. Returns what those lose."""
        content = self._transport.content(path_of("jobs", self.id) + "/images.zip")
        with Path(file).open("xb") as output:
            output.write(content)
        with zipfile.ZipFile(file) as archive:
            return (
                archive.read("WARNINGS.txt").decode().splitlines()
                if "WARNINGS.txt" in archive.namelist()
                else []
            )

    def _save(self, artifact: Artifact, folder: Path) -> Path:
        url = path_of("jobs", self.id) + f"/artifacts/{quote(artifact.name, safe='')}"
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, Path(artifact.name).name)
            draft.touch()

            def fetch_the_rest() -> None:
                if (have := draft.stat().st_size) < artifact.bytes:
                    asked = self._transport.stream("GET", url, headers={"Range": f"bytes={have}-"})
                    with asked as response, draft.open("ab" if response.status_code == 206 else "wb") as file:
                        file.writelines(response.iter_bytes())

            self._transport.retrying(fetch_the_rest)
            if Artifact.of(draft) != artifact:
                raise DecoctError(f"{artifact.name} of job {self.id} does not match its checksum")
            return draft.replace(folder / draft.name)

    def _update(self, method: str, action: str) -> Self:
        self.state = JobState.model_validate(self._transport.json(method, path_of("jobs", self.id) + action))
        return self
