"""Reading DICOM SEG and RTSTRUCT. Both are placed by their patient coordinates alone."""

from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.arrays import Array, Bools, Floats
from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.formats.dicom.files import (
    SEGMENTATIONS,
    STRUCTURE_SET,
    Frame,
    frames_of,
    read_file,
    read_pixels,
    reading,
)
from weritas.formats.limits import check_size
from weritas.formats.names import files_under, is_dicom
from weritas.formats.segments import Drawn, MaskFile, Segment, drawn_on
from weritas.geometry.grid import Grid, swap_ras_lps
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

# How far from a slice, in slices, a frame or contour may be and still lie on it.
_ON_SLICE = 0.15
_CONTOUR_PIXEL_MM = 0.5


def read_dicom_mask(path: Path, target: Grid | None) -> MaskFile:
    """The segments of a file, or of the only such file in a folder, and a grid that holds them all."""
    if path.is_dir():
        files = [file for file in files_under(path) if _is_mask(file)]
        if len(files) != 1:
            raise WeritasError(f"{path} holds {len(files)} DICOM SEG or RTSTRUCT files, and one is needed.")
        path = files[0]
    if not _is_mask(path):
        raise WeritasError(f"{path} is not a mask: a label image, .seg.nrrd, DICOM SEG or RTSTRUCT.")
    header = read_file(path)
    with reading(path):
        read = _structure_set if header.SOPClassUID == STRUCTURE_SET else _segmentation
        return MaskFile(*read(path, header, target), patient_id=str(header.get("PatientID") or "").strip())


def _is_mask(path: Path) -> bool:
    with reading(path):
        return is_dicom(path) and read_file(path).get("SOPClassUID") in (*SEGMENTATIONS, STRUCTURE_SET)


def _smallest_gap(heights: Floats) -> list[float]:
    """Between different planes, in a list that is empty if there is only one plane."""
    gaps = np.diff(np.sort(heights))
    return sorted(gaps[gaps > 0.05])[:1]


def _step_along(normal: Floats, grid: Grid | None) -> list[float]:
    return [] if grid is None else [float(np.abs(grid.steps @ normal).max())]


def _slice_spacing(heights: Floats, candidates: list[float]) -> float:
    """The first candidate, or else the smallest gap, at whose multiples all the heights lie."""
    candidates = [spacing for spacing in candidates + _smallest_gap(heights) if spacing > 0]
    for spacing in candidates:
        slices = (heights - heights.min()) / spacing
        if np.abs(slices - slices.round()).max() < _ON_SLICE:
            return float(np.ptp(heights) / slices.max().round()) if slices.max() > 0.5 else spacing
    return candidates[0] if candidates else 1.0


def _segmentation(path: Path, header: Dataset, target: Grid | None) -> tuple[list[Segment], Grid]:
    frames = frames_of(path, header)
    normal = frames[0].normal
    heights = np.array([frame.position for frame in frames]) @ normal
    # Files leave out their empty frames, and some state a spacing that is not their scan's.
    spacing = _slice_spacing(heights, [frames[0].thickness, *_step_along(swap_ras_lps(normal), target)])
    slices = np.round((heights - heights.min()) / spacing).astype(int)
    grid = frames[heights.argmin()].grid(slices.max() + 1, normal * spacing)
    check_size(path, grid.shape[::-1])
    pixels = read_pixels(path)
    is_map = header.get("SegmentationType") == "LABELMAP"
    fractional = header.get("SegmentationType") == "FRACTIONAL"
    half = min(header.MaximumFractionalValue, pixels.max() or 1) / 2 if fractional else 0.5
    owners = [_owner(frame) for frame in frames]

    def draw(number: int, target: Grid) -> Drawn:
        mask = np.zeros(grid.shape, bool)
        for values, k, owner in zip(pixels, slices, owners, strict=True):
            if is_map or owner == number:
                mask[k] |= values == number if is_map else values >= half
        return drawn_on(target, mask, grid)

    named = [(int(item.SegmentNumber), str(item.get("SegmentLabel", ""))) for item in header.SegmentSequence]
    return [
        Segment(Structure(name.strip() or str(n), n), partial(draw, n)) for n, name in named if n > 0
    ], grid


def _owner(frame: Frame) -> int:
    return int(frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber") or 1)


def _structure_set(path: Path, header: Dataset, target: Grid | None) -> tuple[list[Segment], Grid]:
    if "RTROIObservationsSequence" not in header and _breaks_off(path, header):
        raise WeritasError(f"{path} is truncated: it ends among its contours.")
    names = {
        int(roi.ROINumber): str(roi.get("ROIName", "")).strip() for roi in header.StructureSetROISequence
    }
    rois = {int(roi.ReferencedROINumber): roi for roi in header.ROIContourSequence}
    regions = {number: _closed_contours(roi) for number, roi in rois.items()}
    # A region with no contours is empty. One with only points or lines is no region.
    regions = {n: closed for n, closed in regions.items() if closed or not rois[n].get("ContourSequence")}
    everything = [contour for contours in regions.values() for contour in contours]
    if not (grid := _contour_grid(everything, target) if everything else target):
        raise WeritasError(f"{path} holds no closed contours.")
    return [
        Segment(
            Structure(names.get(number) or str(number), number), partial(_draw_contours, path, contours, grid)
        )
        for number, contours in regions.items()
    ], grid


def _breaks_off(path: Path, header: Dataset) -> bool:
    element = header.get_item("ROIContourSequence")
    length = getattr(element, "length", 0)
    return element is None or path.stat().st_size < length + getattr(element, "value_tell", 0)


def _closed_contours(roi: Dataset) -> list[Floats]:
    """Each `(n, 3)`, RAS, mm. Points, such as isocentres, and open lines enclose nothing."""
    closed = [item for item in roi.get("ContourSequence", ()) if "CLOSED" in item.ContourGeometricType]
    contours = [swap_ras_lps(np.asarray_chkfinite(item.ContourData, float).reshape(-1, 3)) for item in closed]
    return [contour for contour in contours if len(contour) > 2]


def _contour_grid(contours: list[Floats], target: Grid | None) -> Grid:
    """A fine grid round all the contours, with a slice in each of their planes."""
    areas = np.array([np.cross(c - c[0], np.roll(c, -1, axis=0) - c[0]).sum(axis=0) for c in contours])
    normal = areas[np.linalg.norm(areas, axis=1).argmax()]
    normal = np.asarray_chkfinite(normal / np.linalg.norm(normal))
    across = np.cross(np.eye(3)[np.abs(normal).argmin()], normal)
    across /= np.linalg.norm(across)
    axes = np.array([across, np.cross(normal, across), normal])
    heights = np.array([contour.mean(axis=0) @ normal for contour in contours])
    # Two planes may be two slices that were drawn far apart. More of them tell the slices' spacing.
    gaps = _smallest_gap(heights) if len(np.unique(heights.round(1))) > 2 else []
    spacing = _slice_spacing(heights, gaps + _step_along(normal, target))
    points = np.concatenate(contours) @ axes.T
    low = np.array([*points.min(axis=0)[:2], heights.min()])
    sizes = np.array([_CONTOUR_PIXEL_MM, _CONTOUR_PIXEL_MM, spacing])
    counts = np.round((points.max(axis=0) - low) / sizes).astype(int) + 1
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes.T * sizes, low @ axes
    return Grid((int(counts[2]), int(counts[1]), int(counts[0])), matrix)


def _draw_contours(path: Path, contours: list[Floats], own: Grid, target: Grid) -> Drawn:
    """Fill on the target's own slices where the contours lie on them, and otherwise on the fine grid."""
    if not contours:
        return Drawn(np.zeros(target.shape, bool))
    indices = [target.to_index(contour) for contour in contours]
    points = np.concatenate(indices)
    axis = int(np.abs(target.steps @ own.steps[0] / target.spacing).argmax())
    on_slices = all(
        np.abs(contour[:, axis] - contour[0, axis].round()).max() < _ON_SLICE for contour in indices
    )
    if on_slices and own.spacing[0] < 1.5 * target.spacing[axis]:
        outside = ((points < -0.51) | (points > np.array(target.shape) - 0.49)).any(axis=1)
        return Drawn(_filled(indices, target, axis), float(outside.mean()))
    check_size(path, own.shape[::-1])
    return drawn_on(target, _filled([own.to_index(contour) for contour in contours], own, 0), own)


def _filled(contours: list[Array], grid: Grid, axis: int) -> Bools:
    """From contours `(n, 3)` in array indices, which lie across `axis`. One inside another is a hole."""
    mask = np.zeros(grid.shape, bool)
    slices = np.moveaxis(mask, axis, 0)
    for contour in contours:
        if 0 <= (number := round(float(contour[:, axis].mean()))) < len(slices):
            slices[number] ^= fill(Shape.from_contours([np.delete(contour, axis, 1)]), slices.shape[1:])
    return mask
