"""Modes that bend a shape smoothly, for the variation that a few training shapes do not show."""

import numpy as np
from scipy.spatial.distance import cdist

from weritas.arrays import Floats, Ints
from weritas.shapes.shape import Shape


def gaussian_kernel(points: Floats, others: Floats, width: float) -> Floats:
    """`(n, m)`: closeness, from 0 to 1, of `points` `(n, d)` to `others` `(m, d)`."""
    return np.exp(-np.minimum(cdist(points, others, "sqeuclidean") / (2 * width**2), 30))


def spread_points(points: Floats, gap: float, most: int) -> Ints:
    """The indices of at most `most` points `(n, d)`, chosen farthest first until all are within `gap`."""
    chosen: list[int] = []
    distances = np.full(len(points), np.inf)
    while len(chosen) < most and distances.max() > gap:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen)


def smooth_modes(shape: Shape, size: float, thickness: float, count: int) -> Floats:
    """`(count, n, d)` at most, mm: the modes of a Gaussian process that move the boundary most.

    Wide bends carry all structures along; narrow bends and swellings belong to one structure each.
    """
    dimensions = shape.points.shape[1]
    normals = shape.normals()
    # Far apart along an extra axis, structures do not feel each other.
    apart = np.column_stack([shape.points, 10 * size * shape.structure_index])
    bends = np.vstack([0.06 * size * _fields(shape.points, size / 2), 0.02 * size * _fields(apart, size / 5)])
    swellings = 0.15 * thickness * _fields(apart, size / 7)
    modes = np.concatenate(
        [bends[:, :, None] * axis for axis in np.eye(dimensions)] + [swellings[:, :, None] * normals]
    )
    outward = (modes * normals).sum(axis=2)
    _, mixtures = np.linalg.eigh(outward @ outward.T)
    return np.tensordot(mixtures[:, ::-1][:, :count].T, modes, 1)


def _fields(points: Floats, width: float) -> Floats:
    """`(fields, n)`: with independent unit weights, they add up to a Gaussian process of unit variance."""
    anchors = points[spread_points(points, 0.8 * width, 250)]
    root = np.linalg.cholesky(gaussian_kernel(anchors, anchors, width) + 1e-6 * np.eye(len(anchors)))
    return np.linalg.solve(root, gaussian_kernel(anchors, points, width))
