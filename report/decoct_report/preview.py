"""A condensed set as one picture, with a row for each class."""

from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import safe_open

_MOST_COLUMNS = 20
_CELL_SIDE = 64
_GAP = 2


def draw_preview(condensed: Path) -> Image.Image:
    """Tiles appear one by one. Values outside [0, 1] are clipped in the picture only."""
    with safe_open(condensed, framework="np") as stored:
        images, labels = stored.get_tensor("images"), stored.get_tensor("labels")
    rows = [np.flatnonzero(labels == label)[:_MOST_COLUMNS] for label in np.unique(labels)]
    zoom = max(1, _CELL_SIDE // max(images.shape[2:]))
    height, width = (side * zoom for side in images.shape[2:])
    size = (max(map(len, rows)) * (width + _GAP) + _GAP, len(rows) * (height + _GAP) + _GAP)
    sheet = Image.new("RGB", size, "white")
    for row, members in enumerate(rows):
        for column, member in enumerate(members):
            pixels = np.round(images[member].clip(0, 1) * 255).astype(np.uint8)
            cell = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
            corner = (_GAP + column * (width + _GAP), _GAP + row * (height + _GAP))
            sheet.paste(cell.resize((width, height), Image.Resampling.NEAREST), corner)
    return sheet
