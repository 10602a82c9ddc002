"""The slice spacing of a DICOM mask, which lists only the planes that hold something. Heights are in mm."""

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.grid import Grid

# How far from a slice, in slices, a frame or contour may be and still lie on it.
ON_SLICE = 0.15


def smallest_gap(heights: Floats) -> list[float]:
    """Between different planes, in a list that is empty if there is only one plane."""
    gaps = np.diff(np.sort(heights))
    return sorted(gaps[gaps > 0.05])[:1]


def step_along(normal: Floats, grid: Grid | None) -> list[float]:
    return [] if grid is None else [float(np.abs(grid.steps @ normal).max())]


def slice_spacing(heights: Floats, candidates: list[float]) -> float:
    """The first candidate, or else the smallest gap, at whose multiples all the heights lie."""
    candidates = [spacing for spacing in candidates + smallest_gap(heights) if spacing > 0]
    for spacing in candidates:
        slices = (heights - heights.min()) / spacing
        if np.abs(slices - slices.round()).max() < ON_SLICE:
            return float(np.ptp(heights) / slices.max().round()) if slices.max() > 0.5 else spacing
    return candidates[0] if candidates else 1.0
