"""From a picture in any mode to 8-bit RGB, upright and no larger than it needs to be."""

import io
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from decoct.errors import DecoctError
from decoct_core.importing.limits import MOST_PIXELS

LARGEST_KEPT_SIDE = 128
DEFAULT_SIDE = 64

_FORMATS = (
    "JPEG",
    "PNG",
    "BMP",
    "GIF",
    "TIFF",
    "WEBP",
    "AVIF",
    "PPM",
    "JPEG2000",
)  # none runs another program
_DRAFT_MARGIN = 4  # a large JPEG is decoded at no less than this many times the size that is wanted

warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MOST_PIXELS is the limit


class Unreadable(Exception):
    """One file cannot be used, for the reason given. The import goes on."""


class Picture(NamedTuple):
    pixels: NDArray[np.uint8]  # H×W×3
    original: tuple[int, int]  # height and width, upright
    had_16_bits: bool


def read_picture(content: bytes | NDArray[Any], name: str, side: int | None) -> Picture:
    """A small picture keeps its size until all the others' are known."""
    try:
        with _opened(content) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            stored = picture.size
            if max(stored) > LARGEST_KEPT_SIDE:
                picture.draft(None, (_DRAFT_MARGIN * (side or DEFAULT_SIDE),) * 2)
            drafted = picture.size
            ImageOps.exif_transpose(picture, in_place=True)
            original = stored[::-1] if picture.size == drafted else stored
            pixels, had_16_bits = np.asarray(_as_rgb(picture)), picture.mode.startswith("I")
    except Image.DecompressionBombError:
        raise DecoctError(f"{name} has more than {MOST_PIXELS:,} pixels, which is the limit") from None
    except UnidentifiedImageError:
        raise Unreadable(f"not an image in a format that Decoct reads ({', '.join(_FORMATS)})") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError) as error:
        raise Unreadable(f"damaged: {error}") from None
    if side or max(original) > LARGEST_KEPT_SIDE:
        pixels = fitted(pixels, (side or DEFAULT_SIDE,) * 2)
    return Picture(pixels, original, had_16_bits)


def fitted(pixels: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Scaled to cover the size, with its middle kept."""
    if pixels.shape[:2] == size:
        return pixels
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), size[::-1], Image.Resampling.LANCZOS))


def _opened(content: bytes | NDArray[Any]) -> Image.Image:
    return (
        Image.open(io.BytesIO(content), formats=_FORMATS)
        if isinstance(content, bytes)
        else Image.fromarray(content)
    )


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode == "F":
        raise Unreadable("its pixels are floats, which do not say what white is; save it with 8 or 16 bits")
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) / 257).round().astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")
