"""Boxes whose sides run along the axes."""

import numpy as np

from weritas.arrays import Bools, Floats


def size_of(extent: Floats) -> Floats:
    """The geometric mean `(...)` of a box's sides `(..., d)`."""
    return np.exp(np.log(extent).mean(axis=-1))


def box_round(points: Floats) -> Floats:
    """`(2, d)`: the low and the high corner of the box round `points` `(n, d)`."""
    return np.array([points.min(axis=0), points.max(axis=0)])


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
