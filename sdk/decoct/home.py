"""Decoct's folders on this machine, and the file through which a local client finds a local service."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_data_path
from pydantic import BaseModel


def home() -> Path:
    return Path(os.environ.get("DECOCT_HOME") or user_data_path("decoct")).expanduser().absolute()


def data_folder() -> Path | None:
    return Path(folder).expanduser() if (folder := os.environ.get("DECOCT_DATA")) else None


class LocalService(BaseModel):
    url: str | None  # None while it is stopped: anyone may have the port then
    token: str

    @staticmethod
    def read(folder: Path) -> "LocalService | None":
        file = folder / "service.json"
        return LocalService.model_validate_json(file.read_bytes()) if file.exists() else None

    def write(self, folder: Path) -> None:
        # A temporary file is readable by its owner alone from the first byte on.
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            draft.write(self.model_dump_json())
        Path(draft.name).replace(folder / "service.json")
