"""PNG and other pictures. They state no pixel size, so their grid is in pixels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from weritas.arrays import Array
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.limits import check_size
from weritas.formats.stored import Stored, without_warnings
from weritas.geometry.grid import Grid

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")


def read_picture(path: Path, *, palette_as_labels: bool = False) -> Stored:
    """The picture's channels, placed as Slicer places them. A palette gives colours, or else its indices."""
    try:
        with without_warnings(), Image.open(path, formats=_FORMATS) as picture:
            check_size(path, picture.size)
            if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
                raise WeritasError(
                    f"{path} holds several pictures, but not where they lie. Save it as NIfTI or NRRD."
                )
            grey = len(picture.getbands()) == 1 and (picture.mode != "P" or palette_as_labels)
            pixels = np.array(picture if grey else picture.convert("RGB"))
            fields = getattr(picture, "text", {})
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise WeritasError(f"{path} is too large: the limit for a picture is {limit:,} pixels.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise WeritasError(f"{path} is damaged, truncated, or not a picture.") from error
    pixels = pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="))
    channels = np.moveaxis(np.atleast_3d(pixels), -1, 0)[:, None]
    grid = Grid.from_lps((*pixels.shape[1::-1], 1), np.zeros(3), np.ones(3), np.eye(3), "px")
    return Stored(channels, grid, (path,), not grey, fields)


def write_picture(pixels: Array, path: Path, fields: Mapping[str, str] | None = None) -> None:
    """Write whole numbers `[row, column]` from 0 to 65535 as a grey PNG, with `fields` as its text."""
    if pixels.min() < 0 or pixels.max() > 0xFFFF or (pixels != np.round(pixels)).any():
        raise WeritasError(f"{path} cannot hold these values: PNG takes whole numbers from 0 to 65535.")
    text = PngImagePlugin.PngInfo()
    for key, value in (fields or {}).items():
        text.add_text(key, value)
    with atomic_path(path) as temporary:
        Image.fromarray(pixels.astype(np.uint8 if pixels.max() < 256 else np.uint16)).save(
            temporary, "PNG", pnginfo=text
        )
