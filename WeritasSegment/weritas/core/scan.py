"""An image, and where it came from."""

from dataclasses import dataclass
from pathlib import Path

from weritas.arrays import Array
from weritas.core.anatomy import Side
from weritas.core.sequences import Weighting
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid


@dataclass(frozen=True)
class Source:
    """Where a scan was read from, and whose it is. What the file does not say is empty.

    Attributes:
        path: the file or folder that the user named.
        files: every file that was read, so that none is overwritten. DICOM slices are in `k` order.
        series: the DICOM series' number and description, for people.
        series_uid: empty unless the scan is DICOM.
        date: of the study, as YYYY-MM-DD.
        weighting: what kind of MR image the header says it is.
        phases: how many the series has. `read_image` gives the others, by `path`, `series_uid` and number.
        next_series_uid: of the first phase after contrast, where each phase is a series of the same folder.
        side: of the body, which the header says was scanned.
    """

    path: Path
    files: tuple[Path, ...] = ()
    series: str = ""
    series_uid: str = ""
    patient_id: str = ""
    patient_name: str = ""
    study_uid: str = ""
    date: str = ""
    weighting: Weighting = ""
    phases: int = 1
    next_series_uid: str = ""
    side: Side = ""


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
