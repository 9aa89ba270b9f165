"""A data set on a service."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from decoct.errors import DecoctError
from decoct.resources import DatasetState, Progress
from decoct.transport import Transport
from decoct.waiting import wait_until_done


def dataset_path(reference: str) -> str:
    if not reference.strip("."):
        raise DecoctError(f"{reference!r} is not a data set's name")
    return f"/datasets/{quote(reference, safe='@')}"


class ImportedDataset:
    """One version. `state` is all that the service last said about it."""

    def __init__(self, transport: Transport, state: Mapping[str, Any]) -> None:
        self._transport, self.state = transport, DatasetState.model_validate(state)

    def __repr__(self) -> str:
        return f"<ImportedDataset {self.name} {self.state.status}>"

    @property
    def name(self) -> str:
        """With its version, for a job's `dataset`."""
        return self.state.reference

    @property
    def report(self) -> dict[str, Any] | None:
        return self.state.report

    def refresh(self) -> Self:
        self.state = DatasetState.model_validate(self._transport.json("GET", dataset_path(self.name)))
        return self

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Raises DecoctError if the import fails, and TimeoutError after `timeout` seconds."""

        def poll() -> tuple[bool, Progress]:
            state = self.refresh().state
            return state.status != "importing", Progress(stage="import", done=state.files_read, total=0)

        wait_until_done(poll, f"The import of {self.name}", timeout, progress)
        if self.state.status != "ready":
            raise DecoctError(f"The import of {self.name} failed: {self.state.error or 'it was stopped'}")
        return self

    def download(self, folder: str | PathLike[str]) -> list[Path]:
        """Saves a sample of each class, and the list of files left out."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        files = {name: Path(folder, f"{self.name}-{name}") for name in ("preview.png", "left-out.csv")}
        for name, file in files.items():
            file.write_bytes(self._transport.content(f"{dataset_path(self.name)}/files/{name}"))
        return list(files.values())

    def delete(self) -> None:
        """This version, with all that was cached from it."""
        self._transport.json("DELETE", dataset_path(self.name))
