"""Decoct's folders on this machine, and the file through which a local client finds a local service."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_data_path
from pydantic import BaseModel, ValidationError


def home() -> Path:
    return Path(os.environ.get("DECOCT_HOME") or user_data_path("decoct")).expanduser().absolute()


def data_folder() -> Path | None:
    return Path(folder).expanduser() if (folder := os.environ.get("DECOCT_DATA")) else None


class LocalService(BaseModel):
    url: str
    token: str
    pid: int | None

    @staticmethod
    def read(folder: Path) -> LocalService | None:
        try:
            return LocalService.model_validate_json((folder / "service.json").read_bytes())
        except FileNotFoundError, ValidationError:  # the next start writes it anew
            return None

    @property
    def is_running(self) -> bool:
        """Once it is not, anyone may have its port, and must not be sent the token."""
        if self.pid is None:
            return False
        try:
            os.kill(self.pid, 0)
        except OSError:
            return False
        return True

    def write(self, folder: Path) -> None:
        # A temporary file is readable by its owner alone from the first byte on.
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            draft.write(self.model_dump_json())
        Path(draft.name).replace(folder / "service.json")
