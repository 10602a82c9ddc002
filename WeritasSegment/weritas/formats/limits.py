"""How large an image may be. Readers check the header against this before they allocate."""

import math
from collections.abc import Sequence
from pathlib import Path

from weritas.errors import WeritasError

MAX_VOXELS = 400_000_000
MAX_VOXELS_IN_FILE = 2_000_000_000
MAX_STRUCTURES = 255
MAX_DICOM_FILES = 50_000


def check_size(path: Path | str, size: Sequence[int], volumes: int = 1) -> None:
    """Refuse `volumes` phases, layers or masks of `size` voxels each, if that is past the limits."""
    voxels = math.prod(int(length) for length in size)
    described = " x ".join(map(str, size))
    if voxels > MAX_VOXELS:
        raise WeritasError(f"{path} is too large: {described} voxels, where the limit is {MAX_VOXELS:,}.")
    if voxels * volumes > MAX_VOXELS_IN_FILE:
        raise WeritasError(
            f"{path} is too large: {volumes} volumes of {described} voxels, "
            f"where the limit is {MAX_VOXELS_IN_FILE:,} in all."
        )


def check_image_size(path: Path | str, size: Sequence[int], volumes: int) -> None:
    """Refuse also what is too small to be an image."""
    if len(size) < 2 or min(size) < 1:
        raise WeritasError(f"{path} holds no image, only {max(math.prod(size), 0) * volumes} values.")
    check_size(path, size, volumes)


def check_structure_count(path: Path, count: int) -> None:
    """Refuse more labels than any mask has, which is how a scan looks when it is taken for a mask."""
    if count > MAX_STRUCTURES:
        raise WeritasError(
            f"{path} does not look like a mask: it holds {count} labels, where the limit is {MAX_STRUCTURES}."
        )
