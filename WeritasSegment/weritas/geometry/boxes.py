"""The part of an array that holds something, so that work can skip the rest."""

import numpy as np

from weritas.arrays import Bools


def bounding_box(mask: Bools, margin: int = 0) -> tuple[slice, ...] | None:
    """The slices that hold a mask, with `margin` voxels round it where there is room; None if empty."""
    box: list[slice] = []
    for axis, length in enumerate(mask.shape):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        filled = np.flatnonzero(mask[tuple(box)].any(axis=others))
        if not filled.size:
            return None
        box.append(slice(max(int(filled[0]) - margin, 0), min(int(filled[-1]) + 1 + margin, length)))
    return tuple(box)
