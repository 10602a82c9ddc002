"""Stacking a DICOM series into a scan: by position, one phase at a time, and only where it is regular."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.arrays import Array, Floats
from weritas.core.anatomy import Side
from weritas.core.scan import Scan, Source
from weritas.errors import WeritasError
from weritas.formats.dicom.archives import closing_archives
from weritas.formats.dicom.files import Frame, frames_of, read_file, read_pixels, reading
from weritas.formats.dicom.series import Series, series_in_folder, series_of_file
from weritas.formats.dicom.volumes import volumes_of
from weritas.formats.limits import check_size
from weritas.formats.names import is_dicomdir, is_zip
from weritas.formats.phases import chosen_phase
from weritas.formats.stored import check_axes
from weritas.geometry.grid import Grid
from weritas.geometry.view import Plane

# How far a slice may lie from its place in an even stack, as a fraction of the spacing. Headers are rounded.
_UNEVEN = 0.1
_SIDES: dict[str, Side] = {"L": "left", "R": "right"}


@closing_archives()
def read_dicom(
    path: Path,
    *,
    series: str | None,
    phase: int | None,
    plane: Plane | None,
    kind: str,
    usual_phase: int | None,
    files: Sequence[Path] = (),
) -> Scan:
    """See `read_image`."""
    path = path.parent if is_dicomdir(path) else path
    if path.is_dir() or is_zip(path):
        dynamic = usual_phase == 0 and "DCE" in kind
        found, notes = series_in_folder(path, series, plane, kind, files, dynamic=dynamic)
    else:
        found, notes = series_of_file(path), ()
    if found.fault:
        raise found.fault
    with reading(path):
        volumes = volumes_of(path, found.frames)
        chosen, phase_notes = chosen_phase(path, len(volumes), phase, usual_phase)
        frames = volumes[chosen or 0]
        grid = _grid(path, frames)
        check_size(path, grid.shape[::-1])
        return Scan(_voxels(frames), grid, chosen, _source(path, found, frames), notes + phase_notes)


def _source(path: Path, series: Series, frames: list[Frame]) -> Source:
    """Of the volume `frames` of `series`."""
    # The first volume of a diffusion series has no b-value, and is timed like T2.
    diffusion = (frame for frame in series.frames if frame.value("MRDiffusionSequence", "DiffusionBValue"))
    return replace(
        patient_and_study(path, frames[0].header),
        # The other phases' files come last: they are inputs too.
        files=tuple(dict.fromkeys(frame.path for frame in (*frames, *series.frames))),
        series=series.name,
        series_uid=series.uid,
        weighting=next(diffusion, frames[0]).facts(len(frames)).weighting,
        phases=len(series.frames) // len(frames),
        next_series_uid=series.next_uid,
        side=_SIDES.get(str(frames[0].value("", "ImageLaterality") or frames[0].value("", "Laterality")), ""),
    )


def patient_and_study(path: Path, header: Dataset) -> Source:
    """What any DICOM file says of whose it is."""
    date = re.fullmatch(r"(\d{4})\D?(\d\d)\D?(\d\d)", str(header.get("StudyDate") or "").strip())
    return Source(
        path,
        patient_id=str(header.get("PatientID") or "").strip(),
        patient_name=" ".join(str(header.get("PatientName") or "").replace("^", " ").split()),
        study_uid=str(header.get("StudyInstanceUID") or ""),
        date="-".join(date.groups()) if date else "",
    )


@closing_archives()
def source_frames(scan: Scan) -> list[Frame]:
    """The DICOM frame of each of a scan's slices, in `k` order, read again from its files."""
    assert scan.source is not None
    path = scan.source.path
    with reading(path):
        frames = [frame for file in scan.source.files for frame in frames_of(file, read_file(file))]
        parallel = [f for f in frames if np.allclose(f.axes, frames[0].axes, atol=0.005)]
        stack = volumes_of(path, parallel)[scan.phase or 0]
    if not _grid(path, stack).matches(scan.grid):
        raise WeritasError(f"The scan no longer has the grid of its DICOM files in {path}.")
    return stack


def _grid(path: Path, frames: list[Frame]) -> Grid:
    first = frames[0]
    if len(frames) == 1:
        grid = first.grid(1, first.normal * (first.thickness or 1))
    else:
        positions = np.array([frame.position for frame in frames])
        step = (positions[-1] - positions[0]) / (len(frames) - 1)
        _check_even(path, positions, step, first.normal)
        if not np.allclose([frame.spacing or (1, 1) for frame in frames], first.spacing or (1, 1), 0.001):
            raise WeritasError(f"The slices of {path} differ in pixel size, so they do not form a volume.")
        check_axes(path, first.grid(len(frames), step).steps)
        grid = first.grid(len(frames), first.normal * float(step @ first.normal))
    check_axes(path, grid.steps)
    return grid


def _check_even(path: Path, positions: Floats, step: Floats, normal: Floats) -> None:
    errors = positions - positions[0] - np.arange(len(positions))[:, None] * step
    if np.linalg.norm(errors, axis=1).max() <= _UNEVEN * np.linalg.norm(step):
        return
    gaps = np.diff(positions @ normal)
    multiples = gaps / gaps.min()
    missing = round(float(multiples.sum())) - len(gaps)
    if missing and np.abs(multiples - multiples.round()).max() < _UNEVEN:
        raise WeritasError(
            f"{path} has {missing} {'slice' if missing == 1 else 'slices'} missing: the slices are "
            f"{gaps.min():.3g} mm apart, with a gap of {gaps.max():.3g} mm after slice {gaps.argmax()}."
        )
    how = f"from {gaps.min():.3g} to {gaps.max():.3g} mm apart" if np.ptp(multiples) > 0.02 else "out of line"
    raise WeritasError(f"The slices of {path} are unevenly spaced, {how}, so they do not form a volume.")


def _voxels(frames: list[Frame]) -> Array:
    slices: dict[Frame, Array] = {}
    for path, own in groupby(sorted(frames, key=lambda frame: frame.path), lambda frame: frame.path):
        pixels = read_pixels(path)
        slices |= {frame: _rescaled(frame, pixels[frame.index]) for frame in own}
    voxels = np.stack([slices[frame] for frame in frames])
    negative = frames[0].header.get("PhotometricInterpretation") == "MONOCHROME1"
    return voxels.max() - voxels.astype(np.float32) if negative else voxels


def _rescaled(frame: Frame, pixels: Array) -> Array:
    slope = float(frame.value("PixelValueTransformationSequence", "RescaleSlope") or 1)
    intercept = float(frame.value("PixelValueTransformationSequence", "RescaleIntercept") or 0)
    return pixels if (slope, intercept) == (1, 0) else pixels.astype(np.float32) * slope + intercept
