"""The same few images, in each form that a user may bring them."""

import io
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from PIL import Image

from decoct.datasets import BUILT_IN
from decoct.imports import ImportOptions
from decoct_core.data.readers import read_digits, read_imported
from decoct_core.importing.importer import import_dataset

CLASSES = ["cat", "café", "猫"]
_draw = np.random.default_rng(0)
IMAGES = _draw.integers(0, 256, (18, 10, 12, 3), dtype=np.uint8)
LABELS = np.arange(18) % 3


def encoded(image, form="PNG", **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        buffer := io.BytesIO(), form, **options
    )
    return buffer.getvalue()


def class_folders(rows=range(18), prefix=""):
    return {f"{prefix}{CLASSES[LABELS[row]]}/img{row}.png": encoded(IMAGES[row]) for row in rows}


def flat(prefix="images/", rows=range(18)):
    return {f"{prefix}img{row}.png": encoded(IMAGES[row]) for row in rows}


def table(head="file,label", line="img{row}.png,{label}", rows=range(18)):
    return (
        "\n".join([head, *(line.format(row=row, label=CLASSES[LABELS[row]]) for row in rows)]).lstrip("\n")
        + "\n"
    )


def parquet(rows=range(18)):
    names = {"info": {"features": {"label": {"names": CLASSES}}}}
    columns = {
        "image": [{"bytes": encoded(IMAGES[row]), "path": None} for row in rows],
        "label": LABELS[list(rows)],
    }
    pyarrow.parquet.write_table(
        pa.table(columns, metadata={"huggingface": json.dumps(names)}), buffer := io.BytesIO()
    )
    return buffer.getvalue()


def npz(**arrays):
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            member = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def written(source, path):
    """A dictionary is a folder, and bytes are one file."""
    for name, content in source.items() if isinstance(source, dict) else [("", source)]:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def imported(source, **options):
    with tempfile.TemporaryDirectory() as scratch:
        path, out = (
            source if isinstance(source, Path) else written(source, Path(scratch, "source")),
            Path(scratch, "out"),
        )
        out.mkdir()
        return import_dataset(path, "photos", ImportOptions(**options), out), read_imported(out)


TAG = "<img src=x onerror=alert(1)>"


def photos(file):
    """Zeros and ones, of which the first three of each are in the other's folder."""
    train = read_digits(BUILT_IN["digits"]).train
    with zipfile.ZipFile(file, "w") as archive:
        for label in (0, 1):
            for number, pixels in enumerate(train.images[train.labels == label]):
                Image.fromarray(pixels[0]).save(content := io.BytesIO(), "PNG")
                name = [TAG, "=one"][label ^ (number < 3)]
                archive.writestr(f"{name}/{label}-{number}.png", content.getvalue())
        archive.writestr(f"=one/{TAG}.png", b"broken")
    return file
