"""A closed surface through a stack of contours."""

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.shapes.curves import signed_area
from weritas.shapes.shape import Shape


def surface_through(rings: Floats, heights: Floats, thickness: float) -> Shape:
    """Join corresponding `rings` `(slices, n, 2)` at rising `heights`, and cap them half a slice further out.

    The surface's first `slices * n` points are the rings' own, as `(height, row, column)`.
    """
    count, around = rings.shape[:2]
    levels = np.concatenate([heights, heights[[0, -1]] + np.array([-0.5, 0.5]) * thickness])
    layers = np.concatenate([rings, rings[[0, -1]]])
    points = np.column_stack([np.repeat(levels, around), layers.reshape(-1, 2)])
    order = np.array([count, *range(count), count + 1])[:, None] * around
    ring = np.arange(around) if signed_area(rings[count // 2]) >= 0 else np.arange(around)[::-1]
    here, ahead = order + ring, order + np.roll(ring, -1)
    walls = [(here[:-1], ahead[:-1], ahead[1:]), (here[:-1], ahead[1:], here[1:])]
    bottom, top = (end[_ears(points[end, 1:])] for end in (here[0], here[-1]))
    # A point in the middle of each of the caps' triangles lets a correction bend them.
    caps = np.concatenate([bottom[:, ::-1], top])
    middles = len(points) + np.arange(len(caps))
    fans = [(caps[:, side], caps[:, (side + 1) % 3], middles) for side in range(3)]
    faces = np.concatenate([np.stack(corners, axis=-1).reshape(-1, 3) for corners in walls + fans])
    points = np.concatenate([points, points[caps].mean(axis=1)])
    return Shape(points, faces, np.zeros(len(points), int))


def _ears(ring: Floats) -> Ints:
    """`(n - 2, 3)`: triangles that tile an anticlockwise ring `(n, 2)`, cut off shortest diagonal first."""
    corners = ring[:, 0] + 1j * ring[:, 1]
    left = np.arange(len(ring))
    triangles = []
    while len(left) > 2:
        closed = corners[left].take(np.arange(-1, len(left) + 1), mode="wrap")
        before, tips, after = closed[:-2], closed[1:-1], closed[2:]
        convex = (np.conj(tips - before) * (after - tips)).imag > 0
        ranked = np.lexsort((np.abs(after - before), ~convex))
        # A ring that has collapsed may have no true ear; any cut then keeps the surface closed.
        tip = next((n for n in ranked if not _holds_any(closed[n : n + 3], tips)), ranked[0])
        triangles.append(left.take([tip - 1, tip, tip + 1], mode="wrap"))
        left = np.delete(left, tip)
    return np.array(triangles)


def _holds_any(triangle: Floats, points: Floats) -> bool:
    sides = triangle[[1, 2, 0]] - triangle
    return bool(((np.conj(sides) * (points[:, None] - triangle)).imag > 1e-9).all(axis=1).any())
