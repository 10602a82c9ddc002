"""The nearest place on a contour or surface."""

import numpy as np

from weritas.arrays import Floats
from weritas.shapes.shape import Shape


def nearest_place(shape: Shape, point: Floats, costs: Floats | float = 1.0) -> tuple[int, Floats, float]:
    """The face nearest to `point` `(d,)`, its corners' weights at the nearest place, and the distance.

    Each face's distance counts `costs` `(faces,)` times in the choice.
    """
    corners = shape.points[shape.faces] - point
    # No part of a face is nearer than its first corner, less the sides from there.
    lengths = np.sqrt(np.einsum("mcd,mcd->cm", *[corners - corners[:, :1]] * 2)).max(axis=0)
    firsts = np.sqrt(np.einsum("md,md->m", corners[:, 0], corners[:, 0]))
    near = np.flatnonzero((firsts - lengths) * costs <= (firsts * costs).min())
    corners, costs = corners[near], np.broadcast_to(costs, len(firsts))[near]
    count = corners.shape[1]
    edges = np.roll(corners, -1, axis=1) - corners
    along = np.clip(-(corners * edges).sum(axis=2) / np.maximum((edges**2).sum(axis=2), 1e-12), 0, 1)
    # `(faces, candidates, corners)`: the nearest place on each edge, and within a triangle.
    weights = (1 - along[:, :, None]) * np.eye(count) + along[:, :, None] * np.roll(np.eye(count), 1, axis=1)
    if count == 3:
        opposite = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1))
        areas = np.einsum("mcd,md->mc", opposite, opposite.sum(axis=1)).clip(1e-12)
        weights = np.concatenate([weights, (areas / areas.sum(axis=1, keepdims=True))[:, None]], axis=1)
    distances = np.linalg.norm(weights @ corners, axis=2)
    face, candidate = np.unravel_index((distances * costs[:, None]).argmin(), distances.shape)
    return int(near[face]), weights[face, candidate], float(distances[face, candidate])
