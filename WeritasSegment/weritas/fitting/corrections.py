"""Bending a result through the user's points. One stage for every method."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from weritas.arrays import Bools, Floats
from weritas.features.prepared import Scales
from weritas.fitting.outliner import Boundary
from weritas.shapes.crossings import untangled
from weritas.shapes.nearest import nearest_place
from weritas.shapes.shape import Shape

_ACROSS_SLICES = 1.6  # errors are shared less between slices than within one


@dataclass(frozen=True, eq=False)
class _Part:
    """One structure, each point's expected error `(n,)` in mm, and which points are the user's."""

    shape: Shape
    error: Floats
    pinned: Bools


def corrected(boundary: Boundary, points: Floats, scales: Scales) -> Boundary:
    """The boundary through `points` `(p, d)`, in view coordinates. Each bends the structure nearest to it.

    The outcome depends on nothing but the arguments, so taking a point away undoes it exactly.
    """
    owner = boundary.shape.owner
    parts = [
        _Part(shape, boundary.error[owner == number], np.zeros(len(shape.points), bool))
        for number, shape in enumerate(boundary.shape.parts())
    ]
    for point in points:
        places = [nearest_place(part.shape, point) for part in parts]
        number = int(np.argmin([distance for _, _, distance in places]))
        parts[number] = _bent(_with_point_in(parts[number], *places[number][:2]), point, scales)
    shape = Shape.joined(
        [untangled(part.shape, part.pinned) if part.pinned.any() else part.shape for part in parts]
    )
    moved_by = np.searchsorted(shape.owner, range(len(parts))) - np.searchsorted(owner, range(len(parts)))
    landmarks = tuple((n, indices + moved_by[n], names) for n, indices, names in boundary.landmarks)
    return replace(boundary, shape=shape, error=np.concatenate([p.error for p in parts]), landmarks=landmarks)


def _with_point_in(part: _Part, cell: int, weights: Floats) -> _Part:
    """Split a cell at a new last point, so that no two clicks ever have to share one."""
    shape, corners = part.shape, part.shape.cells[cell]
    weights = 0.9 * weights + 0.1 / len(weights)  # off the edges, or the new cells would have no area
    pieces = np.where(np.eye(len(corners), dtype=bool), len(shape.points), corners)
    return _Part(
        Shape(
            np.vstack([shape.points, weights @ shape.points[corners]]),
            np.vstack([np.delete(shape.cells, cell, axis=0), pieces]),
            np.append(shape.owner, 0),
        ),
        np.append(part.error, weights @ part.error[corners]),
        np.append(part.pinned, True),
    )


def _bent(part: _Part, point: Floats, scales: Scales) -> _Part:
    """Pull the last point to `point`. The rest follows as a Gaussian process that holds earlier pins."""
    shape = part.shape
    pull = point - shape.points[-1]
    # About 8 mm for a prostate, and more for a large miss, which is seldom a local one.
    reach = 0.45 * np.sqrt(scales.size * scales.thickness) + 0.35 * np.linalg.norm(pull)
    neighbours, normals = shape.neighbour_mean(), shape.normals()
    for _ in range(3):
        normals = neighbours @ normals
    # The far wall of a thin structure is near, but faces the other way and stays.
    places = np.hstack([shape.points * [_ACROSS_SLICES, 1, 1][-len(pull) :] / reach, 1.4 * normals])
    # An exponential with a rounded tip: the worst error is a peak, and its neighbours need less.
    closeness = np.exp(0.25 - np.hypot(cdist(places, places[part.pinned]), 0.25))
    among_pins = closeness[part.pinned]
    share = closeness @ np.linalg.inv(among_pins + 1e-3 * np.eye(len(among_pins)))[:, -1]
    # Where the image left no doubt, the boundary holds on to it, except right by the point.
    share *= np.minimum(part.error / max(part.error[-1], 1e-6), 1.0) ** (1 - closeness[:, -1])
    # The far tail is cut off, so that the rest of the boundary stays exactly as it was.
    share = np.clip((share - 0.08) / 0.92, 0, 1)
    share[part.pinned], share[-1] = 0, 1
    points = shape.points + share[:, None] * pull
    return _Part(shape.at(points), part.error * (1 - 0.9 * closeness[:, -1]), part.pinned)
