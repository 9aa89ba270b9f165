"""Finding a built-in data set: in the user's folder first, and otherwise from its publisher."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from filelock import FileLock

from decoct.datasets import DatasetInfo
from decoct.errors import DecoctError
from decoct.home import data_folder, home
from decoct_core.data import readers
from decoct_core.data.dataset import Dataset, Split
from decoct_core.data.human import FILES, fetch_human_labels, read_human_labels
from decoct_core.host import FolderShelf
from decoct_core.loop import digest
from decoct_core.randomness import Indices


@dataclass(frozen=True)
class Library:
    folder: Path | None  # DECOCT_DATA, which is only ever read
    downloads: Path

    @classmethod
    def of_this_machine(cls) -> Self:
        return cls(data_folder(), home() / "data")

    def load(self, info: DatasetInfo) -> Dataset:
        if info.name == "digits":
            return readers.read_digits(info)
        if self.folder:
            if not self.folder.is_dir():
                raise DecoctError(f"DECOCT_DATA is {self.folder}, which is not a folder")
            if any((self.folder / info.name).glob("*.parquet")):
                return self._decoded(info, self.folder / info.name)
            for root in (self.folder, self.folder / info.name):
                with suppress(RuntimeError):  # torchvision's word for "not here"
                    return readers.read_torchvision(info, root, download=False)
        try:
            with self._lock(info):
                return readers.read_torchvision(info, self.downloads, download=True)
        except (RuntimeError, OSError) as error:
            raise DecoctError(
                f"{info.name} is not in DECOCT_DATA and could not be downloaded ({error}). Put train.parquet "
                f"and test.parquet into DECOCT_DATA/{info.name}, or torchvision's files into DECOCT_DATA"
            ) from error

    def human_labels(self, info: DatasetInfo, variant: str, true_labels: Indices) -> Indices:
        places = [self.folder / info.name, self.folder] if self.folder else []
        file = next((file for place in places if (file := place / FILES[info.name]).exists()), None)
        if file is None:
            with self._lock(info):
                file = fetch_human_labels(info.name, self.downloads)
        return read_human_labels(file, info, variant, true_labels)

    def _lock(self, info: DatasetInfo) -> FileLock:
        """Workers on one machine share the downloads."""
        return FileLock(self.downloads / f"{info.name}.lock")

    def _decoded(self, info: DatasetInfo, folder: Path) -> Dataset:
        """Decoding takes seconds, so its result is kept for as long as the files stay as they are."""
        files = sorted(folder.resolve().glob("*.parquet"))
        stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        kept = self.downloads / f"{info.name}-{digest(stamps)}.safetensors"
        if not kept.exists():
            dataset = readers.read_parquet(info, folder)
            arrays = {
                f"{name}.{part}": np.ascontiguousarray(getattr(split, part))
                for name, split in (("train", dataset.train), ("test", dataset.test))
                for part in ("images", "labels")
            }
            data = safetensors.numpy.save(arrays, {"classes": json.dumps(dataset.classes)})
            FolderShelf(self.downloads).put(kept.name, data)
            return dataset
        with safetensors.safe_open(kept, framework="np") as stored:
            train, test = (
                Split(stored.get_tensor(f"{name}.images"), stored.get_tensor(f"{name}.labels"))
                for name in ("train", "test")
            )
            return Dataset(json.loads(stored.metadata()["classes"]), train, test)
