"""What a file holds, before it is taken as a scan or as masks."""

import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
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
        notes: what the header leaves in doubt, in sentences for the user.
    """

    volumes: Array
    grid: Grid
    files: tuple[Path, ...]
    colour: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ConvertedGrid(Grid):
    """In mm, from a NRRD or MetaImage whose unit has this many `millimetres`. Slicer ignores that unit."""

    millimetres: float = 1

    @property
    def as_stored(self) -> Grid:
        return Grid(self.shape, np.diag([*[1 / self.millimetres] * 3, 1]) @ self.ijk_to_ras)


def truncated(path: Path) -> WeritasError:
    return WeritasError(f"{path} is truncated: it ends before its last voxel. Copy it again.")


def damaged(path: Path) -> WeritasError:
    return WeritasError(f"{path} is damaged: its compressed voxels do not unpack.")


def companion(path: Path, endings: Sequence[str]) -> Path | None:
    """The file beside `path` that has one of `endings`, in either letter case, in place of its own."""
    packed = path.suffix.lower() == ".gz"
    name = Path(path.stem).stem if packed else path.stem
    endings = sorted(endings, key=lambda ending: ending.endswith(".gz") != packed)
    beside = (path.with_name(name + spelling) for ending in endings for spelling in (ending, ending.upper()))
    return next((file for file in beside if file.is_file()), None)


def grey(colours: Array) -> Array:
    """The luminance `[...]` of `colours` `[..., channel]`: red, green, blue and perhaps opacity."""
    red = colours[..., 0]
    return red if (colours[..., :3] == red[..., None]).all() else colours[..., :3] @ _LUMINANCE


def check_axes(path: Path | str, steps: Floats) -> float:
    """Refuse voxel axes, the rows of `steps` `(3, 3)`, that have no length or are not at right angles.

    Gives the largest cosine between two of them.
    """
    lengths = np.linalg.norm(steps, axis=1)
    if not np.isfinite(steps).all() or lengths.min() < 1e-6:
        raise WeritasError(f"{path} gives no usable voxel size or position. Export it again with both.")
    directions = steps / lengths[:, None]
    skew = np.abs(directions @ directions.T - np.eye(3)).max()
    if skew > MAX_SKEW:
        raise WeritasError(
            f"{path} has a shear of {np.degrees(np.arcsin(min(skew, 1))):.1f} degrees, as from a tilted "
            "gantry or an affine registration. Resample it onto a rectangular grid first."
        )
    return float(skew)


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
