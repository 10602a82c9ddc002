"""Boxes whose sides run along the axes."""

import numpy as np

from weritas.arrays import Bools, Floats, Ints


def size_of(extent: Floats) -> Floats:
    """The geometric mean `(...)` of a box's sides `(..., d)`."""
    return np.exp(np.log(extent).mean(axis=-1))


def box_round(points: Floats) -> Floats:
    """`(2, d)`: the low and the high corner of the box round `points` `(n, d)`."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def bounding_box(mask: Bools, margin: int | Ints = 0) -> tuple[slice, ...] | None:
    """The slices that hold a mask, with `margin` voxels round it where there is room; None if empty."""
    box: list[slice] = []
    margins = np.broadcast_to(margin, mask.ndim).tolist()
    for axis, (length, more) in enumerate(zip(mask.shape, margins, strict=True)):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        filled = np.flatnonzero(mask[tuple(box)].any(axis=others))
        if not filled.size:
            return None
        box.append(slice(max(int(filled[0]) - more, 0), min(int(filled[-1]) + 1 + more, length)))
    return tuple(box)
