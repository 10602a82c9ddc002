"""The nearest place on a contour or surface."""

import numpy as np

from weritas.arrays import Floats
from weritas.shapes.shape import Shape


def nearest_place(shape: Shape, point: Floats) -> tuple[int, Floats, float]:
    """The cell nearest to `point` `(d,)`, its corners' weights at the nearest place, and the distance."""
    corners = shape.points[shape.cells] - point
    count = corners.shape[1]
    edges = np.roll(corners, -1, axis=1) - corners
    along = np.clip(-(corners * edges).sum(axis=2) / np.maximum((edges**2).sum(axis=2), 1e-12), 0, 1)
    # `(cells, candidates, corners)`: the nearest place on each edge, and within a triangle.
    weights = (1 - along[:, :, None]) * np.eye(count) + along[:, :, None] * np.roll(np.eye(count), 1, axis=1)
    if count == 3:
        opposite = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1))
        areas = np.einsum("mcd,md->mc", opposite, shape.cell_normals()).clip(1e-12)
        weights = np.concatenate([weights, (areas / areas.sum(axis=1, keepdims=True))[:, None]], axis=1)
    distances = np.linalg.norm(weights @ corners, axis=2)
    cell, candidate = np.unravel_index(distances.argmin(), distances.shape)
    return int(cell), weights[cell, candidate], float(distances[cell, candidate])
