"""From a closed shape to the voxels whose centres it holds."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Bools, Floats, Ints
from weritas.shapes.shape import Shape


def fill(shape: Shape, array_shape: Sequence[int]) -> Bools:
    """The mask of a shape whose points are in voxel indices, in the array's axis order.

    Either direction of the faces will do, and the shape may leave the array.
    """
    mask = np.zeros(array_shape, bool)
    box, inside = fill_box(shape, array_shape)
    mask[box] = inside
    return mask


def fill_box(shape: Shape, array_shape: Sequence[int]) -> tuple[tuple[slice, ...], Bools]:
    """As `fill`, but only the shape's bounding box: where it lies in the array, and its mask."""
    low = np.clip(np.ceil(shape.points.min(axis=0)), 0, array_shape).astype(int)
    high = np.clip(np.floor(shape.points.max(axis=0)) + 1, low, array_shape).astype(int)
    size = high - low
    corners = (shape.points - low)[shape.faces]
    if len(size) == 3:
        slices, edges = _sections(corners, size[0])
    else:
        slices, edges = np.zeros(len(corners), int), corners
    # Count, along each row, the edges crossed in one direction less those crossed in the other.
    which, rows = _levels_crossed(edges[:, :, 0], size[-2])
    start, end = edges[which, 0], edges[which, 1]
    columns = start[:, 1] + (rows - start[:, 0]) * (end[:, 1] - start[:, 1]) / (end[:, 0] - start[:, 0])
    crossings = np.zeros((int(np.prod(size[:-2])), size[-2], size[-1] + 1), np.int8)
    np.add.at(
        crossings,
        (slices[which], rows, np.clip(np.ceil(columns), 0, size[-1]).astype(int)),
        np.sign(end[:, 0] - start[:, 0]).astype(np.int8),
    )
    inside = crossings.cumsum(axis=2, dtype=np.int8)[..., :-1] != 0
    return tuple(map(slice, low, high)), inside.reshape(size)


def _levels_crossed(heights: Floats, count: int) -> tuple[Ints, Ints]:
    """Pairs of a face and a whole number below `count` that lies between its corners' heights `(m, c)`."""
    first, stop = (np.clip(np.ceil(h), 0, count).astype(int) for h in (heights.min(1), heights.max(1)))
    spans = stop - first
    faces = np.repeat(np.arange(len(heights)), spans)
    return faces, np.arange(len(faces)) - np.repeat(np.cumsum(spans) - spans - first, spans)


def _sections(triangles: Floats, count: int) -> tuple[Ints, Floats]:
    """Cut triangles `(m, 3, 3)` at each slice: slice numbers `(e,)` and directed edges `(e, 2, 2)`."""
    which, slices = _levels_crossed(triangles[:, :, 0], count)
    corners = triangles[which]
    following = np.roll(corners, -1, axis=1)
    above, next_above = corners[:, :, 0] > slices[:, None], following[:, :, 0] > slices[:, None]
    rising, falling = ~above & next_above, above & ~next_above
    ends = []
    # Interpolating from below in both triangles of an edge gives the same point to the last bit.
    for lower, upper in ((corners[rising], following[rising]), (following[falling], corners[falling])):
        fraction = (slices - lower[:, 0]) / (upper[:, 0] - lower[:, 0])
        ends.append(lower[:, 1:] + fraction[:, None] * (upper - lower)[:, 1:])
    return slices, np.stack(ends, axis=1)
