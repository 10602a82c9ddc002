"""Telling the breasts apart, and which is which. Only geometry decides, so no contrast can swap them.

Volumes are axial, `[slice, row, column]`, so columns run from the patient's right to the left.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Floats
from weritas.core.anatomy import Side
from weritas.geometry.raster import Raster
from weritas.geometry.view import View

BOTH_SIDES = 260.0  # mm: a scan so wide is of the whole chest, and about centred on it
_APART = 40.0  # mm: the least from the midline to the middle of a breast
_FURTHEST = 180.0  # mm: and the most
_VALLEY = 0.65  # of the lower peak, or it is a dip in one breast


def separated(breast: Raster, least_ml: float) -> list[Raster]:
    """The probabilities of each breast by itself, the right before the left. Each is one solid piece."""
    columns = np.arange(breast.values.shape[2], dtype=np.float32)
    halves = [breast.values]
    if (midline := _midline(breast)) is not None:
        left = np.clip(columns - np.float32(midline) + 0.501, 0, 1)  # no column is a tie
        halves = [np.minimum(breast.values, 1 - left), np.minimum(breast.values, left)]
    pieces = [replace(breast, values=_largest_piece(half)) for half in halves]
    return [
        own for own in pieces if np.count_nonzero(own.values > 0.5) * own.spacing.prod() > 1000 * least_ml
    ]


def _midline(breast: Raster) -> float | None:
    """The column, between two mounds, in which there is least breast; None if there is only one."""
    areas = ndimage.gaussian_filter1d(
        (breast.values > 0.5).sum(axis=(0, 1), dtype=float), 6 / breast.spacing[2]
    )
    lower_peak = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
    depths = np.where(areas < _VALLEY * lower_peak, lower_peak - areas, 0)
    if not depths.any():
        return None
    # A mean over the valley's floor is steadier than its lowest point.
    return float(np.average(np.arange(len(areas)), weights=np.maximum(depths - 0.8 * depths.max(), 0)))


def _largest_piece(probabilities: Floats) -> Floats:
    numbers, count = ndimage.label(above := probabilities > 0.5)
    if not count:
        return probabilities
    piece = numbers == np.bincount(numbers[above]).argmax()
    # A hollow that opens only where a sagittal scan cuts the breast is a hole too.
    outside, _ = ndimage.label(np.pad(~piece, ((1, 1), (1, 1), (0, 0)), constant_values=True))
    holes = (outside[1:-1, 1:-1] != outside[0, 0, 0]) & ~piece
    return np.where(holes, 1, np.where(above & ~piece, 0, probabilities))


def side_of_one(breast: Raster, view: View, stated: Side) -> Side:
    """Of a scan's only breast, by its place and the side that the header has `stated`. Empty if in doubt."""
    centre = breast.origin + np.argwhere(breast.values > 0.5).mean(axis=0) * breast.spacing
    low, high = breast.bounds[:, 2]
    if high - low > BOTH_SIDES:
        leftwards = centre[2] - (low + high) / 2
    else:
        # A patient lies in the middle of the scanner. A file that has lost its place has a corner there.
        ends = np.array(view.shape) - 1
        corners = view.to_ras(np.indices((2, 2, 2)).reshape(3, -1).T * ends * view.spacing)
        lost = np.linalg.norm(corners, axis=1).min() < 2 * view.spacing.max()
        leftwards = 0.0 if lost else -view.to_ras(centre)[0]
    placed: Side = "" if not _APART < abs(leftwards) < _FURTHEST else "left" if leftwards > 0 else "right"
    return "" if placed and stated and placed != stated else placed or stated
