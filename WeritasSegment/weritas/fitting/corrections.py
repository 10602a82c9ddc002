"""Bending a result through the user's points. One stage for every method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from weritas.arrays import Bools, Floats
from weritas.features.prepared import Scales
from weritas.fitting.outliner import Boundary
from weritas.shapes.crossings import untangled
from weritas.shapes.nearest import nearest_place
from weritas.shapes.shape import Shape

_ACROSS_SLICES = 1.6  # errors are shared less between slices than within one
_ATTEMPTS = 3
_SHUN_PINS = 1.5
_ROOM = 0.7  # that a pull needs round its foot, as a fraction of its length


@dataclass(frozen=True)
class Correction:
    """One thing that the user says of the true outline.

    Attributes:
        point: RAS, mm.
        structure: its name; by default the nearest one.
    """

    point: tuple[float, float, float]
    structure: str = ""
    kind: Literal["boundary"] = "boundary"


@dataclass(frozen=True, eq=False)
class _Part:
    """One structure, each point's expected error `(n,)` in mm, and which points are the user's."""

    shape: Shape
    error: Floats
    pinned: Bools


def corrected(
    boundary: Boundary, points: Floats, candidates: Sequence[Sequence[int]], scales: Scales
) -> tuple[Boundary, list[int]]:
    """The boundary through `points` `(p, d)`, in view coordinates, and the structure that each one bent.

    That is the nearest of the point's `candidates`, which are indices of structures.
    The outcome depends on nothing but the arguments, so taking a point away undoes it exactly.
    """
    owner = boundary.shape.structure_index
    parts = [
        _Part(shape, boundary.error[owner == number], np.zeros(len(shape.points), bool))
        for number, shape in enumerate(boundary.shape.parts())
    ]
    bent = []
    for point, among in zip(points, candidates, strict=True):
        bent.append(number := _nearest_part(parts, among, point))
        parts[number] = _through(parts[number], _foot(parts[number], point, scales), point, scales)
    parts = [_unknotted(part, scales) if part.pinned.any() else part for part in parts]
    shape = Shape.joined([part.shape for part in parts])
    moved_by = np.searchsorted(shape.structure_index, range(len(parts))) - np.searchsorted(
        owner, range(len(parts))
    )
    landmarks = tuple((n, indices + moved_by[n], names) for n, indices, names in boundary.landmarks)
    error = np.concatenate([part.error for part in parts])
    return replace(boundary, shape=shape, error=error, landmarks=landmarks), bent


def _nearest_part(parts: list[_Part], among: Sequence[int], point: Floats) -> int:
    return among[0] if len(among) == 1 else min(among, key=lambda n: nearest_place(parts[n].shape, point)[2])


def _foot(part: _Part, point: Floats, scales: Scales) -> tuple[int, Floats]:
    """The face and weights of the nearest place, but rather not in the dent that an earlier point made."""
    to_pins = cdist(part.shape.points, part.shape.points[part.pinned]).min(axis=1, initial=np.inf)
    costs = 1 + _SHUN_PINS * np.exp(-to_pins / _least_reach(scales))
    return nearest_place(part.shape, point, costs[part.shape.faces].mean(axis=1))[:2]


def _least_reach(scales: Scales) -> float:
    """How far the boundary follows a small pull, mm: about 8 for a prostate."""
    return 0.45 * float(np.sqrt(scales.size * scales.thickness))


def _through(part: _Part, place: tuple[int, Floats], point: Floats, scales: Scales) -> _Part:
    """Pull the `place`, a face and weights, to `point`. Pins in the way let go, and take hold afresh."""
    part = _with_point_in(part, *place)
    points = part.shape.points
    # Pulling from right beside a pin would draw out a needle.
    in_the_way = part.pinned & (cdist(points[-1:], points)[0] < _ROOM * np.linalg.norm(point - points[-1]))
    in_the_way[-1] = False
    part = _bent(replace(part, pinned=part.pinned & ~in_the_way), point, scales)
    return _pinned_afresh(part, points[in_the_way], scales)


def _unknotted(part: _Part, scales: Scales) -> _Part:
    """Smooth any fold away, pins and all, and pull the smoothed patch back through the pins that moved."""
    for _ in range(_ATTEMPTS):
        points, smooth = part.shape.points, untangled(part.shape)
        moved = part.pinned & (smooth.points != points).any(axis=1)
        part = _pinned_afresh(_Part(smooth, part.error, part.pinned & ~moved), points[moved], scales)
        if not moved.any():
            return part
    return replace(part, shape=untangled(part.shape, part.pinned))


def _pinned_afresh(part: _Part, points: Floats, scales: Scales) -> _Part:
    for point in points:
        part = _bent(_with_point_in(part, *nearest_place(part.shape, point)[:2]), point, scales)
    return part


def _with_point_in(part: _Part, face: int, weights: Floats) -> _Part:
    """Split a face at a new last point, so that no two clicks ever have to share one."""
    shape, corners = part.shape, part.shape.faces[face]
    weights = 0.9 * weights + 0.1 / len(weights)  # off the edges, or the new faces would have no area
    pieces = np.where(np.eye(len(corners), dtype=bool), len(shape.points), corners)
    return _Part(
        Shape(
            np.vstack([shape.points, weights @ shape.points[corners]]),
            np.vstack([np.delete(shape.faces, face, axis=0), pieces]),
            np.append(shape.structure_index, 0),
        ),
        np.append(part.error, weights @ part.error[corners]),
        np.append(part.pinned, True),
    )


def _bent(part: _Part, point: Floats, scales: Scales) -> _Part:
    """Pull the last point to `point`. The rest follows as a Gaussian process that holds earlier pins."""
    shape = part.shape
    pull = point - shape.points[-1]
    # A large miss is seldom a local one.
    reach = _least_reach(scales) + 0.35 * np.linalg.norm(pull)
    neighbours, normals = shape.neighbour_mean(), shape.normals()
    for _ in range(3):
        normals = neighbours @ normals
    # The far wall of a thin structure is near, but faces the other way and stays.
    places = np.hstack([shape.points * [_ACROSS_SLICES, 1, 1][-len(pull) :] / reach, 1.4 * normals])
    # An exponential with a rounded tip: the worst error is a peak, and its neighbours need less.
    closeness = np.exp(0.25 - np.hypot(cdist(places, places[part.pinned]), 0.25))
    among_pins = closeness[part.pinned]
    influence = closeness @ np.linalg.inv(among_pins + 1e-3 * np.eye(len(among_pins)))[:, -1]
    # Where the image left no doubt, the boundary holds on to it, except right by the point.
    influence *= np.minimum(part.error / max(part.error[-1], 1e-6), 1.0) ** (1 - closeness[:, -1])
    # The far tail is cut off, so that the rest of the boundary stays exactly as it was.
    influence = np.clip((influence - 0.08) / 0.92, 0, 1)
    influence[part.pinned], influence[-1] = 0, 1
    points = shape.points + influence[:, None] * pull
    return _Part(shape.at(points), part.error * (1 - 0.9 * closeness[:, -1]), part.pinned)
