"""Errors point by point: along a boundary, and at landmarks."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from weritas.arrays import Bools, Floats
from weritas.core.cases import Outline
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.geometry.view import View
from weritas.shapes.anchors import given_names
from weritas.shapes.matching import renumberings
from weritas.shapes.shape import Shape

_SAMPLES_PER_EDGE = 12
_FACES_TRIED = 12


def boundary_points(mask: Bools, grid: Grid) -> Floats:
    """`(n, 3)`, RAS, mm: the middle of each voxel face that parts a mask `[k, j, i]` from the rest."""
    box = bounding_box(mask)
    if box is None:
        return np.zeros((0, 3))
    corner = np.array([side.start for side in box])
    faces = [
        np.argwhere(np.diff(mask[box], axis=axis, prepend=False, append=False)) - np.eye(3)[axis] / 2
        for axis in range(3)
        if grid.shape[axis] > 1
    ]
    return grid.to_ras(np.concatenate(faces) + corner)


def distances(points: Floats, targets: Floats) -> Floats:
    """`(n,)`: from each of the points to the nearest of the targets; infinite if there are none."""
    return KDTree(targets).query(points)[0]


def distances_to_mask(points: Floats, mask: Bools, grid: Grid) -> Floats:
    """`(n,)`: from each RAS position to the nearest place on a mask's faces; infinite if it is empty."""
    middles = boundary_points(mask, grid)
    if not len(middles):
        return np.full(len(points), np.inf)
    nearest = KDTree(middles).query(points, range(1, min(_FACES_TRIED, len(middles)) + 1))[1]
    faces = grid.to_index(middles[nearest])
    # A face reaches half a voxel each way, except along the axis on which it lies between two voxels.
    reach = 0.5 - np.abs(faces - faces.round())
    beyond = np.maximum(np.abs(grid.to_index(points)[:, None] - faces) - reach, 0)
    return np.linalg.norm(beyond * grid.spacing, axis=2).min(axis=1)


def distances_to_shape(points: Floats, shape: Shape) -> Floats:
    """`(n,)`: from each of the points to the nearest place on a contour or surface."""
    corners = shape.faces.shape[1]
    steps = _SAMPLES_PER_EDGE * (4 if corners == 2 else 1)
    counts = np.indices((steps + 1,) * corners).reshape(corners, -1).T
    weights = counts[counts.sum(axis=1) == steps] / steps
    return distances(points, (weights @ shape.points[shape.faces]).reshape(-1, shape.points.shape[1]))


def landmark_errors(
    placed: Sequence[Outline], fitted: Sequence[Outline], shape: Shape, view: View
) -> dict[str, float]:
    """Mean distances from one structure's placed landmarks, by column name. Empty if there are none.

    `landmark_to_outline_mm` runs to the fitted boundary `shape` (RAS). `landmark_error_mm` runs to each
    landmark's own fitted counterpart; where there is none, as for free outlines, it too runs to the boundary.
    """
    if not placed:
        return {}
    to_outline = float(distances_to_shape(np.concatenate([o.points for o in placed]), shape).mean())
    pairs = _counterparts(placed[0], fitted[0], view) if view.dimensions == 2 and fitted else None
    return {
        "landmark_error_mm": to_outline if pairs is None else float(np.linalg.norm(pairs, axis=1).mean()),
        "landmark_to_outline_mm": to_outline,
    }


def _counterparts(placed: Outline, fitted: Outline, view: View) -> Floats | None:
    """`(n, 2)`: the step from each placed landmark that the model knows to where it was fitted."""
    ours, theirs = view.from_ras(fitted.points), view.from_ras(placed.points)
    known, given = given_names(fitted.names), given_names(placed.names)
    if len(ours) == len(theirs) and (known == given or not known or not given):
        return ours - theirs[renumberings([ours, ours, theirs]).get(2, slice(None))]
    shared = [name for name in known if name in given]
    if shared:
        return ours[[known[name] for name in shared]] - theirs[[given[name] for name in shared]]
    return None
