"""Writing outlines, and checking beforehand that they can be written."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from weritas.core.labels import Labels, are_nested
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.images import ScanLike, read_image
from weritas.formats.label_images import cannot_hold, write_label_image
from weritas.formats.names import VOLUME_SUFFIXES, PathLike, suffix
from weritas.formats.picture_scale import grid_in_slicer
from weritas.formats.seg_nrrd import write_seg_nrrd
from weritas.formats.volume_files import has_two_axes

if TYPE_CHECKING:
    from weritas.fitting.model import Model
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
_LABEL_IMAGE_FORMATS = ("nifti", "nrrd", "mha", "png")


def format_named(name: str) -> str:
    """The key in `FORMATS` for a format's name or extension, in any letter case."""
    text = name.strip().lower().lstrip(".")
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


def check_result(
    scan: Scan,
    path: PathLike,
    *,
    format: str | None = None,
    force: bool = False,
    model: "Model | None" = None,
) -> str:
    """Refuse, before any work, a result that could not or must not be written. Gives its format.

    `model` is the one whose structures are all to be written.
    """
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
    if model and format in _LABEL_IMAGE_FORMATS:
        structures = model.card.structures
        for first, second in model.overlapping:
            if not are_nested(structures, first, second):
                raise cannot_hold(path, structures[first], structures[second])
    check_output(path, scan.source.files if scan.source else (), force=force)
    return format


def write_result(result: "Result", scan: ScanLike, path: PathLike, *, format: str | None = None) -> None:
    """Write an outline in `format`, or in the one that the extension names. It replaces any but an input.

    `scan` is the one that was outlined, or its path or SimpleITK image. Any other is refused.
    """
    path, made = Path(path), result.provenance
    scan = read_image(scan, series=made.source.series_uid if made.source else None, usual_phase=made.phase)
    _check_own_scan(result, scan, path)
    format = check_result(scan, path, format=format, force=True)
    if format == "stl":
        from weritas.formats.stl import write_stl

        write_stl(result.shape, path)
    elif format == "landmarks":
        from weritas.formats.markups import write_markups

        if not result.landmarks:
            raise WeritasError(
                f"{path} was not written, because this model's surface has no corresponding points."
            )
        write_markups(result.landmarks, path, scan)
    else:
        write_labels(result.labels, scan, path, format=format, edited=bool(result.corrections))


def write_labels(
    labels: Labels, scan: Scan, path: PathLike, *, format: str | None = None, edited: bool = False
) -> None:
    """Write masks that lie on `scan`. DICOM records them as semi-automatic if they were `edited`."""
    path = Path(path)
    format = check_result(scan, path, format=format, force=True)
    if not labels.grid.matches(scan.grid):
        raise WeritasError(f"{path} was not written, because the masks are not on the scan's grid.")
    algorithm_type = "SEMIAUTOMATIC" if edited else "AUTOMATIC"
    if format in DICOM_FORMATS:
        from weritas.formats.dicom.results import write_dicom

        write_dicom(labels, scan, path, format, algorithm_type)
    elif format == "seg.nrrd":
        write_seg_nrrd(replace(labels, grid=grid_in_slicer(scan)), path, algorithm_type)
    elif format in SHAPE_FORMATS:
        raise WeritasError(f"{path} was not written: {format} is written from a fit, not from a mask.")
    else:
        write_label_image(replace(labels, grid=grid_in_slicer(scan)), path, format, flat=_is_flat(scan))


def _check_own_scan(result: "Result", scan: Scan, path: Path) -> None:
    made, given = result.provenance.source, scan.source
    pairs: list[tuple[object, object]] = [
        (result.labels.grid.frame_of_reference, scan.grid.frame_of_reference),
        (result.provenance.phase, scan.phase),
    ]
    if made and given:
        pairs += [(made.series_uid, given.series_uid), (made.patient_id, given.patient_id)]
    other = not result.labels.grid.matches(scan.grid) or any(len({*pair} - {"", None}) > 1 for pair in pairs)
    # Another file may be a copy or a conversion of the one that was outlined.
    if not other and made and given and made.path != given.path and made.path.exists():
        outlined = read_image(made.path, series=made.series_uid or None, usual_phase=result.provenance.phase)
        other = outlined.grid.matches(scan.grid) and not np.allclose(outlined.voxels, scan.voxels, 1e-3)
    if other:
        raise WeritasError(
            f"{path} was not written, because {given.path if given else 'this'} is not the scan that was "
            "outlined."
        )


def _is_flat(scan: Scan) -> bool:
    """Whether the scan's file has two axes, so that its mask should have two."""
    if scan.grid.shape[0] != 1 or scan.source is None or scan.source.series_uid:
        return False
    path = scan.source.path
    if suffix(path) in VOLUME_SUFFIXES and path.is_file():
        return has_two_axes(path)
    return scan.grid.unit == "px"
