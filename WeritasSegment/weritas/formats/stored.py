"""What a file holds, before it is taken as a scan or as masks."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from weritas.arrays import Array, Floats
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid

# The largest cosine between two axes that counts as rounding: 0.3 degrees.
MAX_SKEW = 0.005
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_SILENCE = threading.RLock()


@dataclass(frozen=True, eq=False)
class Stored:
    """The volumes of one file.

    Attributes:
        volumes: `[volume, k, j, i]`: phases, layers or colour channels.
        files: the file itself, and the one that holds its voxels if that is another.
        colour: whether the volumes are red, green, blue and perhaps opacity.
        fields: the header's entries.
    """

    volumes: Array
    grid: Grid
    files: tuple[Path, ...]
    colour: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)


def grey(colours: Array) -> Array:
    """The luminance `[...]` of `colours` `[..., channel]`: red, green, blue and perhaps opacity."""
    red = colours[..., 0]
    return red if (colours[..., :3] == red[..., None]).all() else colours[..., :3] @ _LUMINANCE


def check_axes(path: Path | str, steps: Floats) -> None:
    """Refuse voxel axes, the rows of `steps` `(3, 3)`, that have no length or are not at right angles."""
    lengths = np.linalg.norm(steps, axis=1)
    if not np.isfinite(steps).all() or lengths.min() < 1e-6:
        raise WeritasError(f"{path} is damaged: its header gives no usable voxel size.")
    directions = steps / lengths[:, None]
    skew = np.abs(directions @ directions.T - np.eye(3)).max()
    if skew > MAX_SKEW:
        raise WeritasError(
            f"{path} has a shear of {np.degrees(np.arcsin(min(skew, 1))):.1f} degrees, as from a tilted "
            "gantry or an affine registration. Resample it onto a rectangular grid first."
        )


def check_readable(path: Path) -> None:
    """Refuse what is missing, empty or locked."""
    if not path.exists():
        raise WeritasError(f"{path} does not exist.")
    if path.is_dir():
        return
    if not path.is_file() or path.stat().st_size == 0:
        raise WeritasError(f"{path} is empty.")
    try:
        path.open("rb").close()
    except OSError as error:
        raise WeritasError(f"{path} cannot be opened: {error.strerror}.") from error


@contextmanager
def without_warnings() -> Iterator[None]:
    """Hush a library. Such switches belong to the whole process, so threads take turns."""
    with _SILENCE, warnings.catch_warnings(action="ignore"):
        yield
