"""Reading and writing scans."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Union

import numpy as np

from weritas.arrays import Array
from weritas.core.scan import Scan, Source
from weritas.errors import WeritasError
from weritas.formats.names import (
    DICOM_SUFFIXES,
    HEADER_SUFFIXES,
    PICTURE_SUFFIXES,
    VOLUME_SUFFIXES,
    VOXEL_SUFFIXES,
    PathLike,
    is_hidden,
    is_plain_image,
    suffix,
)
from weritas.formats.nifti_header import placements
from weritas.formats.phases import chosen_phase
from weritas.formats.stored import Stored, check_readable, companion, grey
from weritas.formats.volume_files import read_volumes, write_volumes
from weritas.geometry.grid import Grid
from weritas.geometry.view import Plane

if TYPE_CHECKING:
    import SimpleITK

ScanLike = Union[Scan, PathLike, "SimpleITK.Image"]
_WRITABLE = (".nii", ".nii.gz", ".nrrd", ".mha")


def read_image(
    path: ScanLike,
    *,
    series: str | None = None,
    phase: int | None = None,
    plane: Plane | None = None,
    kind: str = "",
    usual_phase: int | None = None,
    files: Sequence[Path] = (),
) -> Scan:
    """Read a NIfTI, NRRD or MetaImage file, a picture, or DICOM: a folder, a zip or one file of a series.

    A SimpleITK image will do as well, and a `Scan` is given back as it is.

    Args:
        series: picks from a study, by the series' number, description or UID.
        phase: of a dynamic series, from 0. It is an error if the scan has no such phase.
        plane, kind: what the model learned from, such as "axial" and "T2". They pick a series from a
            study if only one suits them.
        usual_phase: the phase to take if the scan has several and `phase` is None, such as the model's.
        files: the DICOM files under `path` to choose from, if not all: one patient's in a shared folder.
    """
    if isinstance(path, Scan):
        if phase not in (None, path.phase or 0):
            raise WeritasError(f"The scan is phase {path.phase or 0}. For phase {phase}, give its path.")
        return path
    if not isinstance(path, str | os.PathLike):
        return _from_memory(path, phase, usual_phase)
    path = Path(path)
    check_readable(path)
    if (header := header_of(path)) or is_plain_image(path):
        scan = _one_volume(path, read_stored(header or path), phase, usual_phase)
    else:
        from weritas.formats.dicom.scans import read_dicom

        scan = read_dicom(
            path, series=series, phase=phase, plane=plane, kind=kind, usual_phase=usual_phase, files=files
        )
    return _checked(path, scan)


def _from_memory(image: object, phase: int | None, usual_phase: int | None) -> Scan:
    import SimpleITK

    from weritas.formats.itk_files import stored_in

    if not isinstance(image, SimpleITK.Image):
        hint = " An array has no voxel size or position: give Scan(voxels, Grid(...))."
        hint *= isinstance(image, np.ndarray)
        raise WeritasError(
            f"A scan is a path, a SimpleITK image or a Scan, not {type(image).__name__}.{hint}"
        )
    name = "The SimpleITK image"
    return _checked(name, _one_volume(name, stored_in(image, name), phase, usual_phase))


def _checked(path: Path | str, scan: Scan) -> Scan:
    voxels, notes = _mended(scan.voxels)
    if voxels.min() == voxels.max():
        raise WeritasError(f"{path} is blank: every voxel has the same value.")
    if sorted(voxels.shape)[1] == 1:
        raise WeritasError(f"{path} holds no image, only one row of values.")
    if scan.grid.unit == "px":
        notes += ("The image states no pixel size, so it is measured in pixels.",)
    return replace(scan, voxels=voxels, notes=scan.notes + notes)


def write_image(scan: Scan, path: PathLike) -> None:
    """Write the voxels and their grid, and nothing else, as NIfTI, NRRD, MetaImage or PNG."""
    path = Path(path)
    if suffix(path) == ".png" and scan.grid.shape[0] == 1:
        from weritas.formats.pictures import write_picture

        write_picture(scan.voxels[0], path)
    elif suffix(path) in _WRITABLE:
        write_volumes(scan.voxels[None], scan.grid, path)
    else:
        raise WeritasError(f"{path} cannot hold this scan. End its name with {', '.join(_WRITABLE)}.")


def is_image(path: PathLike) -> bool:
    """Whether the name is that of a scan or mask: a known extension, or a folder, which may hold DICOM."""
    known = (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, *DICOM_SUFFIXES, ".seg.dcm", ".rtstruct.dcm")
    return not is_hidden(path) and (suffix(path) in known or Path(path).is_dir())


def header_of(path: Path) -> Path | None:
    """The header beside a file that holds only voxels, such as `a.hdr` for `a.img`."""
    if suffix(path) not in VOXEL_SUFFIXES or not path.is_file():
        return None
    return companion(path, [end for end in HEADER_SUFFIXES if (".hdr" in end) == (".img" in suffix(path))])


def read_stored(path: Path, *, palette_as_labels: bool = False, on: Grid | None = None) -> Stored:
    """All that a file other than DICOM holds. For a mask, `on` is its scan's grid."""
    if suffix(path) in PICTURE_SUFFIXES:
        from weritas.formats.pictures import read_picture

        return read_picture(path, palette_as_labels=palette_as_labels)
    stored = read_volumes(path)
    # A mask that was made with nibabel follows its scan's sform, even where Slicer takes the qform.
    if on and any(mask.matches(scan) for mask in placements(stored.grid) for scan in placements(on)):
        return replace(stored, grid=on)
    return stored


def _one_volume(path: Path | str, stored: Stored, phase: int | None, usual_phase: int | None) -> Scan:
    if "Segment0_ID" in stored.fields:
        raise WeritasError(f"{path} is a segmentation, not a scan.")
    volumes = grey(np.moveaxis(stored.volumes, 0, -1))[None] if stored.colour else stored.volumes
    chosen, notes = chosen_phase(path, len(volumes), phase, usual_phase)
    # A copy lets the other phases go.
    voxels = np.ascontiguousarray(volumes[0]) if chosen is None else volumes[chosen].copy()
    source = Source(path, stored.files, phases=len(volumes)) if isinstance(path, Path) else None
    return Scan(voxels, stored.grid, chosen, source, stored.notes + notes)


def _mended(voxels: Array) -> tuple[Array, tuple[str, ...]]:
    """Real and finite voxels. A missing one takes the value of a neighbour in its row, or else the lowest."""
    if voxels.dtype.kind == "c":
        voxels = np.abs(voxels)
    if voxels.dtype.kind != "f" or (finite := np.isfinite(voxels)).all():
        return voxels, ()
    mended = np.where(finite, voxels, voxels[finite].min() if finite.any() else 0)
    for hole, neighbour in ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., :-1], np.s_[..., 1:])):
        np.copyto(mended[hole], voxels[neighbour], where=~finite[hole] & finite[neighbour])
    return mended, (f"{finite.size - np.count_nonzero(finite)} voxels held no number, and were filled in.",)
