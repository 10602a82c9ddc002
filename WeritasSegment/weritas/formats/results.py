"""Writing outlines, and checking beforehand that they can be written."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats import itk_files
from weritas.formats.label_images import write_label_image
from weritas.formats.names import VOLUME_SUFFIXES, PathLike, suffix
from weritas.formats.seg_nrrd import write_seg_nrrd
from weritas.geometry.grid import Grid

if TYPE_CHECKING:
    from weritas.fitting.result import Result

# Each format's extensions. The first is the one that a batch gives its files.
FORMATS = {
    "nifti": (".nii.gz", ".nii"),
    "nrrd": (".nrrd",),
    "seg.nrrd": (".seg.nrrd",),
    "mha": (".mha",),
    "png": (".png",),
    "stl": (".stl",),
    "dicom-seg": (".seg.dcm", ".dcm"),
    "rtstruct": (".rtstruct.dcm", ".dcm"),
    "landmarks": (".mrk.json",),
}
DICOM_FORMATS = ("dicom-seg", "rtstruct")
SHAPE_FORMATS = ("stl", "landmarks")
_OTHER_SPELLINGS = {"seg": "dicom-seg", "dicom": "dicom-seg", "dicom-rtstruct": "rtstruct", "rt": "rtstruct"}


def format_named(name: str) -> str:
    """The key in `FORMATS` for a format's name or extension, in any letter case."""
    text = name.strip().lower().lstrip(".").replace("_", "-").replace("seg-nrrd", "seg.nrrd")
    text = _OTHER_SPELLINGS.get(text, text)
    for known, endings in FORMATS.items():
        if text == known or f".{text}" in endings:
            return known
    raise WeritasError(f"There is no format '{name}'. Choose one of {', '.join(FORMATS)}.")


def format_of(path: PathLike, format: str | None = None) -> str:
    """The format in which `path` is to be written: `format`, or else the one that its extension names."""
    ending = suffix(path)
    fitting = [name for name, endings in FORMATS.items() if ending in endings]
    if format is None:
        if not fitting:
            endings = ", ".join(endings[0] for endings in FORMATS.values())
            raise WeritasError(f"The name {path} does not say which format to write. End it with {endings}.")
        return fitting[0]
    format = format_named(format)
    # DICOM files often have no extension, and a segmentation is a valid NRRD.
    if (
        format in fitting
        or (format in DICOM_FORMATS and not fitting)
        or (format, ending) == ("seg.nrrd", ".nrrd")
    ):
        return format
    raise WeritasError(
        f"The name {path} does not suit the format {format}. End it with {FORMATS[format][0]}."
    )


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), *, force: bool = False) -> None:
    """Refuse a place that cannot be written, one of `inputs`, or any other file without `force`."""
    path = Path(path)
    folder = next((parent for parent in path.absolute().parents if os.path.lexists(parent)), path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        reason = "may not be written to" if folder.is_dir() else "is not a folder"
        raise WeritasError(f"{path} cannot be written, because {folder} {reason}.")
    if not os.path.lexists(path):
        return
    if any(path.exists() and Path(other).exists() and path.samefile(other) for other in inputs):
        raise WeritasError(f"{path} is an input, and is never overwritten. Choose another name.")
    if path.is_dir():
        raise WeritasError(f"{path} is a folder. Give the name of a file.")
    if not force:
        raise WeritasError(f"{path} exists already. Choose another name, or replace it with --force.")


def check_result(scan: Scan, path: PathLike, *, format: str | None = None, force: bool = False) -> str:
    """Refuse, before any work, a result that could not or must not be written. Gives its format."""
    format = format_of(path, format)
    name = scan.source.path if scan.source else "The scan"
    if format in DICOM_FORMATS and not (scan.source and scan.source.series_uid):
        raise WeritasError(
            f"{name} is not DICOM, and a DICOM result must refer to its source series. "
            "Give the scan's DICOM folder, or write NIfTI or NRRD."
        )
    if format in DICOM_FORMATS and scan.grid.unit == "px":
        raise WeritasError(f"{name} states no pixel size, which a DICOM result needs. Write PNG or NIfTI.")
    if format == "png" and scan.grid.shape[0] != 1:
        raise WeritasError(f"{name} is a volume, and PNG holds one slice. Write NIfTI or NRRD.")
    if format == "stl" and scan.grid.dimensions == 2:
        raise WeritasError(f"{name} is a single slice, which has no surface to write as STL.")
    check_output(path, scan.source.files if scan.source else (), force=force)
    return format


def write_result(result: "Result", scan: Scan, path: PathLike, *, format: str | None = None) -> None:
    """Write an outline in `format`, or in the one that the extension names. It replaces any but an input."""
    path = Path(path)
    format = check_result(scan, path, format=format, force=True)
    if format == "stl":
        from weritas.formats.stl import write_stl

        write_stl(result.shape, path)
    elif format == "landmarks":
        from weritas.formats.markups import slicer_scale, write_markups

        if not result.landmarks:
            raise WeritasError(f"{path} was not written, because this model fits a surface, not landmarks.")
        scale = slicer_scale(scan)
        write_markups([replace(outline, points=outline.points * scale) for outline in result.landmarks], path)
    else:
        write_labels(result.labels, scan, path, format=format, edited=len(result.points) > 0)


def write_labels(
    labels: Labels, scan: Scan, path: PathLike, *, format: str | None = None, edited: bool = False
) -> None:
    """Write masks that lie on `scan`. DICOM records them as semi-automatic if they were `edited`."""
    path = Path(path)
    format = check_result(scan, path, format=format, force=True)
    if not labels.grid.matches(scan.grid):
        raise WeritasError(f"{path} was not written, because the masks are not on the scan's grid.")
    if format in DICOM_FORMATS:
        from weritas.formats.dicom.results import write_dicom

        write_dicom(labels, scan, path, format, edited)
    elif format == "seg.nrrd":
        write_seg_nrrd(replace(labels, grid=_grid_in_slicer(scan)), path)
    elif format in SHAPE_FORMATS:
        raise WeritasError(f"{path} was not written: {format} is written from a fit, not from a mask.")
    else:
        write_label_image(replace(labels, grid=_grid_in_slicer(scan)), path, format, flat=_is_flat(scan))


def _grid_in_slicer(scan: Scan) -> Grid:
    """Where Slicer puts the scan, so that a picture's mask lands on it there."""
    if scan.grid.unit == "mm":
        return scan.grid
    from weritas.formats.markups import slicer_scale

    return replace(scan.grid, ijk_to_ras=scan.grid.ijk_to_ras * [*slicer_scale(scan), 1])


def _is_flat(scan: Scan) -> bool:
    """Whether the scan's file has two axes, so that its mask should have two."""
    if scan.grid.shape[0] != 1 or scan.source is None or scan.source.series_uid:
        return False
    path = scan.source.path
    if suffix(path) in VOLUME_SUFFIXES and path.is_file():
        return itk_files.has_two_axes(path)
    return scan.grid.unit == "px"
