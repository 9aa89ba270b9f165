"""Time and peak memory of an import, on small PNG files in class folders.

python -m benchmarks.importing [--files 60000] [--form folder|tar|zip]
"""

import argparse
import io
import multiprocessing
import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from decoct.folders import walk
from decoct.imports import ImportOptions
from decoct.packing import folder_chunks
from decoct_core.importing.importer import import_dataset


def write_files(folder: Path, count: int, form: str) -> None:
    draw = np.random.default_rng(0)
    for label in range(10):
        (folder / str(label)).mkdir(parents=True)
    for number in range(count):
        Image.fromarray(draw.integers(0, 256, (32, 32, 3), np.uint8)).save(content := io.BytesIO(), "PNG")
        (folder / f"{number % 10}/{number}.png").write_bytes(content.getvalue())
    if form == "zip":
        shutil.make_archive(str(folder), "zip", folder)
    elif form == "tar":
        with folder.with_suffix(".tar").open("wb") as archive:
            archive.writelines(folder_chunks(folder))


def forget(folder: Path) -> None:
    """Or a small import would read from memory, and only a large one from the disk."""
    os.sync()
    for _, file in walk(folder):
        with file.open("rb") as content:
            os.posix_fadvise(content.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=60_000)
    parser.add_argument("--form", choices=("folder", "tar", "zip"), default="folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "images")
        writer = multiprocessing.Process(target=write_files, args=(folder, options.files, options.form))
        writer.start()  # its memory must not count
        writer.join()
        forget(Path(scratch))
        started = time.perf_counter()
        source = folder if options.form == "folder" else folder.with_suffix(f".{options.form}")
        manifest = import_dataset(source, "images", ImportOptions(), Path(scratch))
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        images = sum(manifest.train_counts + manifest.test_counts)
        print(f"{images:,} images from a {options.form}: {seconds:.1f} s, {peak / 1024:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
