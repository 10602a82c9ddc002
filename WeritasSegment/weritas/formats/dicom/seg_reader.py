"""Reading a DICOM SEG: binary, fractional or label map.

highdicom's reader is stricter than the files are. It refuses one that lacks a slice thickness or a reference
that masks do not need, and cannot stack a few outlined slices. So the frames are placed here.
"""

from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.formats.dicom.files import Frame, frames_of, read_pixels
from weritas.formats.dicom.items import coded_structure
from weritas.formats.dicom.planes import slice_spacing, step_along
from weritas.formats.limits import check_size
from weritas.formats.segments import MaskOnGrid, Segment, moved_to
from weritas.geometry.grid import Grid, swap_ras_lps


def read_segmentation(path: Path, header: Dataset, target: Grid | None) -> tuple[list[Segment], Grid]:
    """The segments, and a grid from the first of their slices to the last."""
    frames = frames_of(path, header)
    normal = frames[0].normal
    heights = np.array([frame.position for frame in frames]) @ normal
    # Files leave out their empty frames, and some state a spacing that is not their scan's.
    spacing = slice_spacing(heights, [frames[0].thickness, *step_along(swap_ras_lps(normal), target)])
    slices = np.round((heights - heights.min()) / spacing).astype(int)
    grid = frames[heights.argmin()].grid(slices.max() + 1, normal * spacing)
    check_size(path, grid.shape[::-1])
    pixels = read_pixels(path)
    is_map = header.get("SegmentationType") == "LABELMAP"
    fractional = header.get("SegmentationType") == "FRACTIONAL"
    half = min(header.MaximumFractionalValue, pixels.max() or 1) / 2 if fractional else 0.5
    numbers = [_segment_number(frame) for frame in frames]

    def on_grid(number: int, target: Grid) -> MaskOnGrid:
        mask = np.zeros(grid.shape, bool)
        for values, k, own in zip(pixels, slices, numbers, strict=True):
            if is_map or own == number:
                mask[k] |= values == number if is_map else values >= half
        return moved_to(target, mask, grid)

    background = header.get("PixelPaddingValue") or 0 if is_map else 0
    structures = [
        coded_structure(
            own.get("SegmentLabel"), own.SegmentNumber, own.get("SegmentedPropertyTypeCodeSequence")
        )
        for own in header.SegmentSequence
        if own.SegmentNumber not in (0, background)
    ]
    return [Segment(structure, partial(on_grid, structure.label)) for structure in structures], grid


def _segment_number(frame: Frame) -> int:
    return int(frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber") or 1)
