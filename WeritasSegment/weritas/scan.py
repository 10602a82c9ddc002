"""An image, and masks that lie on it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from weritas.arrays import Array, Bools, Ints
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid


@dataclass(frozen=True)
class Source:
    """Where a scan was read from.

    Attributes:
        path: the file or folder that the user named.
        files: every file that was read, so that none is overwritten. DICOM slices are in `k` order.
        series: the DICOM series' number and description, for people.
        series_uid: empty unless the scan is DICOM.
    """

    path: Path
    files: tuple[Path, ...] = ()
    series: str = ""
    series_uid: str = ""


@dataclass(frozen=True, eq=False)
class Scan:
    """One volume or slice.

    Attributes:
        voxels: `[k, j, i]`, of any real type and scale.
        phase: which phase of a dynamic series this is, from 0; None if the file holds only one.
        notes: what the reader chose or mended, in sentences for the user.
    """

    voxels: Array
    grid: Grid
    phase: int | None = None
    source: Source | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise WeritasError(f"The voxels have shape {self.voxels.shape}, their grid {self.grid.shape}.")


@dataclass(frozen=True)
class Structure:
    """Something that is outlined. `name` is the label value as text where the user gave none."""

    name: str
    label: int


@dataclass(frozen=True, eq=False)
class Labels:
    """A mask for each structure. They may overlap.

    Attributes:
        masks: `[structure, k, j, i]`, on `grid`.
    """

    masks: Bools
    grid: Grid
    structures: tuple[Structure, ...]

    def __post_init__(self) -> None:
        expected = (len(self.structures), *self.grid.shape)
        if self.masks.shape != expected:
            raise WeritasError(f"The masks have shape {self.masks.shape}, but {expected} was expected.")

    def label_map(self) -> Ints:
        """`[k, j, i]` of label values, 0 outside. Where structures overlap, the smaller one shows."""
        values = np.zeros(self.grid.shape, np.min_scalar_type(max(s.label for s in self.structures)))
        for index in np.argsort([-np.count_nonzero(mask) for mask in self.masks], kind="stable"):
            values[self.masks[index]] = self.structures[index].label
        return values
