"""What a user has, as the bytes of one upload. Each body can be read again, for a retry."""

import csv
import io
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from PIL import Image

from decoct.errors import DecoctError
from decoct.folders import walk

_CHUNK_BYTES = 1 << 20


def file_chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as content:
        yield from iter(lambda: content.read(_CHUNK_BYTES), b"")


def file_body(file: Path, limit: int) -> Callable[[], Iterator[bytes]]:
    """The service could refuse a file that is too large only after it had been sent."""
    if file.stat().st_size > limit:
        raise DecoctError(f"{file} is larger than {limit >> 30} GiB, which is the limit")
    return partial(file_chunks, file)


def folder_chunks(folder: Path) -> Iterator[bytes]:
    return _tar(
        (path, file.stat().st_size, file_chunks(file)) if file.is_file() else (path, None, ())
        for path, file in walk(folder)
    )


def example_chunks(examples: Any, classes: Sequence[str] | None) -> Iterator[bytes]:
    """From pairs of an image and its label: PNG files, and a table."""

    def members() -> Iterator[tuple[str, int, Iterable[bytes]]]:
        labels = {}
        indexed = (
            hasattr(examples, "__len__")
            and hasattr(examples, "__getitem__")
            and not hasattr(examples, "__iter__")
        )
        for number, pair in enumerate(
            (examples[each] for each in range(len(examples))) if indexed else examples
        ):
            if not isinstance(pair, tuple | list) or len(pair) < 2:
                raise DecoctError(
                    f"Example {number} is a {type(pair).__name__}, not a pair of an image and its label"
                )
            label = pair[1].item() if hasattr(pair[1], "item") else pair[1]
            if classes and isinstance(label, int):
                if not -1 <= label < len(classes):
                    raise DecoctError(
                        f"Example {number} has the label {label}, but only {len(classes)} classes are named"
                    )
                label = [*classes, ""][label]  # −1 is none
            labels[f"{number}.png"] = str(label)
            content = _png(pair[0], number)
            yield f"{number}.png", len(content), [content]
        yield "labels.csv", len(table := label_table(labels)), [table]

    return _tar(members())


def label_table(labels: Mapping[str, str]) -> bytes:
    csv.writer(table := io.StringIO()).writerows([("file", "label"), *labels.items()])
    return table.getvalue().encode()


def _png(image: Any, number: int) -> bytes:
    if not isinstance(image, Image.Image):
        pixels = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
        if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2]:
            pixels = pixels.transpose(1, 2, 0)
        if pixels.dtype != np.uint8:
            if not 0 <= pixels.min() <= pixels.max() <= 1.001:
                raise DecoctError(
                    f"Image {number} must be bytes, or floats in [0, 1]; leave out any Normalize transform"
                )
            pixels = (pixels * 255).round().astype(np.uint8)
        image = Image.fromarray(pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels)
    (image.convert("RGB") if image.mode in ("CMYK", "YCbCr") else image).save(
        content := io.BytesIO(), "PNG", compress_level=1, exif=image.getexif()
    )
    return content.getvalue()


def _tar(members: Iterable[tuple[str, int | None, Iterable[bytes]]]) -> Iterator[bytes]:
    """A member without a size is not a plain file, and goes in as a link for the import to list."""
    pending = bytearray()
    for name, size, chunks in members:
        header = tarfile.TarInfo(name)
        header.size, header.type = size or 0, tarfile.SYMTYPE if size is None else tarfile.REGTYPE
        pending += header.tobuf()
        for chunk in chunks:
            pending += chunk
            if len(pending) >= _CHUNK_BYTES:
                yield bytes(pending)
                pending.clear()
        pending += bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(pending + bytes(2 * tarfile.BLOCKSIZE))
