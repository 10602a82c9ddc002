"""Reading a DICOM RT structure set, by filling its contours."""

from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.arrays import Array, Bools, Floats
from weritas.errors import WeritasError
from weritas.formats.dicom.items import coded_structure
from weritas.formats.dicom.planes import ON_SLICE, slice_spacing, smallest_gap, step_along
from weritas.formats.limits import check_size
from weritas.formats.segments import MaskOnGrid, Segment, moved_to
from weritas.geometry.grid import Grid, swap_ras_lps
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

_THICKEST_SLICE_MM = 5.5
_CONTOUR_PIXEL_MM = 0.5


def read_structure_set(path: Path, header: Dataset, target: Grid | None) -> tuple[list[Segment], Grid]:
    """The regions, and a grid that holds them all."""
    if "RTROIObservationsSequence" not in header and _breaks_off(path, header):
        raise WeritasError(f"{path} is truncated: it ends among its contours.")
    names = {int(roi.ROINumber): roi.get("ROIName") for roi in header.StructureSetROISequence}
    codes = {
        seen.get("ReferencedROINumber"): seen.get("RTROIIdentificationCodeSequence")
        for seen in header.get("RTROIObservationsSequence", ())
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
            coded_structure(names.get(n), n, codes.get(n)), partial(_contours_on_grid, path, contours, grid)
        )
        for n, contours in regions.items()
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
    gaps = smallest_gap(heights) if len(np.unique(heights.round(1))) > 2 else []
    spacing = slice_spacing(heights, gaps + step_along(normal, target))
    points = np.concatenate(contours) @ axes.T
    low = np.array([*points.min(axis=0)[:2], heights.min()])
    sizes = np.array([_CONTOUR_PIXEL_MM, _CONTOUR_PIXEL_MM, spacing])
    counts = np.round((points.max(axis=0) - low) / sizes).astype(int) + 1
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes.T * sizes, low @ axes
    return Grid((int(counts[2]), int(counts[1]), int(counts[0])), matrix)


def _contours_on_grid(path: Path, contours: list[Floats], own: Grid, target: Grid) -> MaskOnGrid:
    """Fill on the target's own slices where the contours lie on them, and otherwise on the fine grid."""
    if not contours:
        return MaskOnGrid(np.zeros(target.shape, bool))
    indices = [target.to_index(contour) for contour in contours]
    points = np.concatenate(indices)
    axis = int(np.abs(target.steps @ own.steps[0] / target.spacing).argmax())
    on_slices = all(
        np.abs(contour[:, axis] - contour[0, axis].round()).max() < ON_SLICE for contour in indices
    )
    # Contours some slices apart are of a series with thicker slices, unless no series has them so thick.
    if on_slices and not 1.5 * target.spacing[axis] <= own.spacing[0] <= _THICKEST_SLICE_MM:
        outside = ((points < -0.51) | (points > np.array(target.shape) - 0.49)).any(axis=1)
        return MaskOnGrid(_filled(indices, target, axis), float(outside.mean()))
    check_size(path, own.shape[::-1])
    return moved_to(target, _filled([own.to_index(contour) for contour in contours], own, 0), own)


def _filled(contours: list[Array], grid: Grid, axis: int) -> Bools:
    """From contours `(n, 3)` in array indices, which lie across `axis`. One inside another is a hole."""
    mask = np.zeros(grid.shape, bool)
    slices = np.moveaxis(mask, axis, 0)
    for contour in contours:
        if 0 <= (number := round(float(contour[:, axis].mean()))) < len(slices):
            slices[number] ^= fill(Shape.from_contours([np.delete(contour, axis, 1)]), slices.shape[1:])
    return mask
