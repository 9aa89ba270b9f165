"""Finding a data set. A built-in one is sought in the user's folder first, and then at its publisher."""

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from filelock import FileLock
lazy from torchvision.datasets.utils import download_and_extract_archive

from decoct.datasets import DatasetInfo
from decoct.errors import DecoctError
from decoct.home import data_folder, home
from decoct_core.data import readers
from decoct_core.data.dataset import Dataset, Split
from decoct_core.data.human import FILES, fetch_human_labels, read_human_labels
from decoct_core.data.imagenet import PUBLISHED, Published
from decoct_core.host import FolderShelf
from decoct_core.loop import digest
from decoct_core.randomness import Indices


@dataclass(frozen=True)
class Library:
    folder: Path | None  # DECOCT_DATA, which is only ever read
    downloads: Path
    imported: Path | None = None  # the files of a user's own data set, for a job that reads one

    @classmethod
    def of_this_machine(cls, imported: Path | None = None) -> Self:
        return cls(data_folder(), home() / "data", imported)

    def load(self, info: DatasetInfo) -> Dataset:
        if self.imported:
            return readers.read_imported(self.imported)
        if info.name == "digits":
            return readers.read_digits(info)
        if self.folder and not self.folder.is_dir():
            raise DecoctError(f"DECOCT_DATA is {self.folder}, which is not a folder")
        places = [self.folder, self.folder / info.name] if self.folder else []
        if places and any(places[1].glob("*.parquet")):
            return self._decoded(info, places[1], readers.read_parquet)
        published = PUBLISHED.get(info.name)
        try:
            if published:
                return self._decoded(info, self._unpacked(info, published, places), published.read)
            for root in places:
                with suppress(RuntimeError):  # torchvision's word for "not here"
                    return readers.read_torchvision(info, root, download=False)
            with self._lock(info):
                return readers.read_torchvision(info, self.downloads, download=True)
        except (RuntimeError, OSError) as error:
            files = f"unpack {published.url}" if published else "torchvision's files"
            raise DecoctError(
                f"{info.name} is not in DECOCT_DATA and could not be downloaded ({error}). Put train.parquet "
                f"and test.parquet into DECOCT_DATA/{info.name}, or {files} into DECOCT_DATA"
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

    def _unpacked(self, info: DatasetInfo, published: Published, places: list[Path]) -> Path:
        for folder in (place / name for place in places for name in published.folders):
            if folder.is_dir():
                return folder
        folder = self.downloads / published.folders[0]
        with self._lock(info), tempfile.TemporaryDirectory(dir=self.downloads) as scratch:
            if not folder.exists():
                download_and_extract_archive(published.url, scratch)
                Path(scratch, folder.name).replace(folder)
        return folder

    def _decoded(
        self, info: DatasetInfo, folder: Path, read: Callable[[DatasetInfo, Path], Dataset]
    ) -> Dataset:
        """Decoding takes a while, so its result is kept for as long as the files stay as they are."""
        files = {str(file): file.stat() for file in sorted(folder.resolve().rglob("*"))}
        stamps = [(name, status.st_size, status.st_mtime_ns) for name, status in files.items()]
        kept = self.downloads / f"{info.name}-{digest(stamps)}.safetensors"
        if not kept.exists():
            dataset = read(info, folder)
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
