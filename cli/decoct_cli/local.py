"""For `decoct run`, whose data set and source may be paths."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from decoct.artifact import set_file
from decoct.datasets import BUILT_IN, DatasetInfo
from decoct.errors import DecoctError, suggest
from decoct.folders import walk
from decoct.home import home
from decoct.imports import LEFT_OUT_FILE, MANIFEST_FILE, SAMPLE_FILE, ImportOptions, Manifest
from decoct.progress_bar import progress_bar
from decoct.resources import Progress
from decoct.settings.source import Source
from decoct_cli.output import print_import, say
lazy from decoct.setfile import describe
lazy from decoct_core.importing.importer import import_dataset
lazy from decoct_report.preview import write_sample


def find_source(name: str) -> Source:
    if not (file := set_file(Path(name))).is_file():
        raise DecoctError(f"there is no file {file}")
    return describe(file, str(file), file.name)


class LocalImport:
    """Imports a path when planning asks for it, and keeps the result while the files stay as they are."""

    def __init__(self, size: int | None, out: Path) -> None:
        self.options, self.out = ImportOptions(size=size), out
        self.folder: Path | None = None

    def __call__(self, name: str) -> DatasetInfo:
        source = Path(name).expanduser()
        if not name or not source.exists():
            raise DecoctError(
                f"unknown data set {name!r}, and there is no such path; {suggest(name, BUILT_IN)}"
            )
        if self.out.resolve().is_relative_to(source.resolve()):
            raise DecoctError(f"the results would land among its images; choose an --out outside {source}")
        place = hashlib.sha256(ascii((source.resolve(), self.options)).encode()).hexdigest()[:24]
        self.folder = home() / "data" / "local" / place / self._stamp(source)
        if not self.folder.exists():
            for outdated in self.folder.parent.glob("[!.]*"):
                shutil.rmtree(outdated)
            self._import(source, self.folder)
        manifest = Manifest.model_validate_json((self.folder / MANIFEST_FILE).read_bytes())
        print_import(name, manifest, str(self.folder / LEFT_OUT_FILE), to_stderr=True)
        say(f"A sample of each class is in {self.folder / SAMPLE_FILE}")
        return manifest.info(f"{source.resolve().name}/" if source.is_dir() else source.name)

    def _stamp(self, source: Path) -> str:
        files = walk(source) if source.is_dir() else [("", source)]
        stamps = (
            (path, (status := file.stat()).st_size, status.st_ctime_ns, status.st_ino)
            for path, file in files
            if file.exists()
        )
        return (
            f"{sum(int.from_bytes(hashlib.sha256(ascii(each).encode()).digest()[:12]) for each in stamps):x}"
        )

    def _import(self, source: Path, folder: Path) -> None:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, progress_bar() as show:

            def progress(files: int) -> None:
                if files % 100 == 1:
                    show(Progress(stage="import", done=files, total=0))

            (draft := Path(scratch, "draft")).mkdir()
            write_sample(draft, import_dataset(source, str(source), self.options, draft, progress))
            if not folder.exists():  # another run may have been quicker
                draft.replace(folder)
