"""A comparison on a service."""

from os import PathLike
from pathlib import Path
from typing import Self

from decoct.resources import TABLE_FORMATS, ComparisonState, Progress, TableFormat
from decoct.transport import Transport, path_of
from decoct.waiting import wait_until_done


class Comparison:
    """`state` is all that the service last said about it."""

    def __init__(self, transport: Transport, state: ComparisonState) -> None:
        self._transport, self.state = transport, state

    def __repr__(self) -> str:
        return f"<Comparison {self.id}: {self.state.finished} of {len(self.state.cells)} finished>"

    @property
    def id(self) -> str:
        return self.state.id

    def refresh(self) -> Self:
        return self._update("GET", "")

    def cancel(self) -> Self:
        """Stops the unfinished jobs that it started."""
        return self._update("POST", "/cancel")

    def delete(self) -> None:
        """Its jobs stay."""
        self._transport.json("DELETE", path_of("comparisons", self.id))

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Until every job has ended, well or not. Raises TimeoutError after `timeout` seconds."""

        def poll() -> tuple[bool, Progress]:
            state = self.refresh().state
            return state.done, Progress(stage="jobs", done=state.finished, total=len(state.cells))

        wait_until_done(poll, f"Comparison {self.id}", timeout, progress)
        return self

    def table(self, kind: TableFormat = "md") -> str:
        """As it stands: Markdown, CSV or LaTeX."""
        return self._transport.content(path_of("comparisons", self.id) + f"/table.{kind}").decode()

    def download(self, folder: str | PathLike[str]) -> list[Path]:
        """Saves the table in each format, under the comparison's id."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        files = {kind: Path(folder, f"comparison-{self.id}.{kind}") for kind in TABLE_FORMATS}
        for kind, file in files.items():
            file.write_bytes(self.table(kind).encode())
        return list(files.values())

    def _update(self, method: str, action: str) -> Self:
        answer = self._transport.json(method, path_of("comparisons", self.id) + action)
        self.state = ComparisonState.model_validate(answer)
        return self
