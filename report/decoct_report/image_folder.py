"""A condensed set as a zip of class folders, which torchvision's ImageFolder reads once it is unpacked."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from decoct.artifact import Metadata
from decoct.errors import DecoctError
from decoct.setfile import read_arrays
from decoct_report.preview import as_picture

_NOTICEABLE = 0.01  # of the values, clipped by more than a level


def write_image_folder(condensed: Path, output: Path | IO[bytes]) -> list[str]:
    """Returns what the pictures lose, which also stands in the zip's WARNINGS.txt."""
    images, labels, metadata = read_arrays(condensed, str(condensed))
    if metadata is None:
        raise DecoctError(f"{condensed} is not a set that Decoct made")
    folders, warnings = _folder_names(metadata.classes), list(_losses(images, labels, metadata))
    with zipfile.ZipFile(output, "w") as archive:
        for number, (tile, label) in enumerate(zip(images, labels, strict=True)):
            planes = [
                Image.fromarray(each).resize(metadata.image_size[::-1], Image.Resampling.BILINEAR)
                for each in tile
            ]
            as_picture(np.stack([np.asarray(each) for each in planes])).save(content := io.BytesIO(), "PNG")
            archive.writestr(f"{folders[label]}/{number:0{len(str(len(images)))}}.png", content.getvalue())
        if warnings:
            archive.writestr("WARNINGS.txt", "".join(f"{each}\n" for each in warnings))
    return warnings


def _folder_names(classes: list[str]) -> list[str]:
    """ImageFolder numbers the classes by their sorted names. Where that would differ, they get a prefix."""
    safe = [re.sub(r"[^\w -]", "_", name)[:60].strip() for name in classes]
    reserved = any(re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)?", name.casefold()) for name in safe)
    if safe == sorted(safe) and len({name.casefold() for name in safe}) == len(safe) and not reserved:
        return safe
    return [f"{number:0{len(str(len(safe) - 1))}}-{name}" for number, name in enumerate(safe)]


def _losses(images: NDArray[Any], labels: NDArray[Any], metadata: Metadata) -> Iterator[str]:
    recipe, better = metadata.recipe, "Train on condensed.safetensors for the reported accuracy."
    if (clipped := (np.abs(images - images.clip(0, 1)) > 1 / 255).mean()) > _NOTICEABLE:
        yield f"{clipped:.0%} of the values lie outside what a PNG holds, and are clipped. {better}"
    needs = {
        "its soft labels": recipe.labels == "soft",
        "its teacher's labels": recipe.labels == "teacher",
        "whitened inputs": recipe.whiten,
        "its own order and step sizes": recipe.schedule == "learned",
    }
    if dropped := [name for name, needed in needs.items() if needed]:
        yield f"This set was made for {' and '.join(dropped)}, which folders drop. {better}"
    if len(set(labels.tolist())) < len(metadata.classes):
        yield "Some classes have no image, so ImageFolder will number the others differently."
