"""Finding and undoing places where a structure passes through itself."""

import numpy as np

from weritas.arrays import Bools, Floats, Ints
from weritas.shapes.shape import Shape

_MOST_ROUNDS = 40


def crossing_points(shape: Shape) -> Bools:
    """`(n,)`: the points of the faces that cut another face of their structure."""
    corners = shape.points[shape.faces]
    centres = corners.mean(axis=1)
    radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
    first, second = _near_pairs(centres, radii)
    normals = shape.face_normals()
    # Faces that cut each other have corners on both sides of each other's plane.
    for _ in range(2):
        heights = np.einsum("pcd,pd->cp", corners[first], normals[second])
        heights -= np.einsum("pd,pd->p", centres[second], normals[second])
        straddles = (heights.min(axis=0) < -1e-9) & (heights.max(axis=0) > 1e-9)
        first, second = second[straddles], first[straddles]
    faces = shape.faces
    apart = ~(faces[first][:, :, None] == faces[second][:, None]).any(axis=(1, 2))
    kept = apart & (shape.structure_index[faces[first, 0]] == shape.structure_index[faces[second, 0]])
    first, second = first[kept], second[kept]
    if faces.shape[1] == 3:
        cut = _pierces(corners[first], corners[second]) | _pierces(corners[second], corners[first])
        first, second = first[cut], second[cut]
    crossing = np.zeros(len(shape.points), bool)
    crossing[faces[first]] = crossing[faces[second]] = True
    return crossing


def untangled(shape: Shape) -> Shape:
    """The shape, smoothed wherever it crosses itself."""
    if all(map(_is_star_shaped, shape.parts())) or not (crossing := crossing_points(shape)).any():
        return shape
    neighbours = shape.neighbour_mean()
    for attempt in range(_MOST_ROUNDS):
        # A stubborn knot needs room, so the smoothed patch grows.
        loose = crossing
        for _ in range(attempt // 2):
            loose = loose | (neighbours @ loose > 0)
        points = shape.points.copy()
        for _ in range(2 + attempt):
            points[loose] = (points + neighbours @ points)[loose] / 2
        shape = shape.at(points)
        crossing = crossing_points(shape)
        if not crossing.any():
            break
    return shape


def _is_star_shaped(shape: Shape) -> bool:
    """Whether each ray from the middle of a surface meets it once. Most organs so spare the slow search."""
    if shape.faces.shape[1] != 3 or not len(shape.faces):
        return False
    rays = shape.points - shape.points.mean(axis=0)
    a, b, c = (rays / np.linalg.norm(rays, axis=1, keepdims=True).clip(1e-12))[shape.faces.T]
    facing = np.vecdot(a, np.cross(b, c))
    # Van Oosterom and Strackee's solid angles. They add up to one sphere unless the surface winds twice.
    angles = 2 * np.arctan2(facing, 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a))
    return bool(facing.min() > 0 and np.isclose(angles.sum(), 4 * np.pi))


def _near_pairs(centres: Floats, radii: Floats) -> Ints:
    """`(2, pairs)`: the balls that touch. The few large ones are asked apart, to keep the search short."""
    from scipy.spatial import KDTree

    tree = KDTree(centres)
    usual = np.quantile(radii, 0.95)
    pairs = [tree.query_pairs(2 * usual, output_type="ndarray")]
    large = np.flatnonzero(radii > usual)
    for index, near in zip(large, tree.query_ball_point(centres[large], 2 * radii[large]), strict=True):
        pairs.append(np.column_stack([np.full(len(near), index), near]))
    first, second = np.concatenate(pairs).T
    gaps = centres[first] - centres[second]
    touching = np.einsum("pd,pd->p", gaps, gaps) <= (radii[first] + radii[second]) ** 2
    return np.array([first[touching], second[touching]])


def _pierces(triangles: Floats, others: Floats) -> Bools:
    """`(pairs,)`: whether an edge of each triangle `(pairs, 3, 3)` passes through its partner."""
    origin = others[:, None, 0]
    side, other_side = others[:, None, 1] - origin, others[:, None, 2] - origin
    start, step = triangles - origin, np.roll(triangles, -1, axis=1) - triangles
    # Möller and Trumbore's test, scaled by the determinant to spare a division.
    across, turned = np.cross(step, other_side), np.cross(start, side)
    determinant = (side * across).sum(axis=2)
    sign, size = np.sign(determinant), np.abs(determinant)
    u, v, t = (sign * (a * b).sum(axis=2) for a, b in ((start, across), (step, turned), (other_side, turned)))
    return ((size > 1e-12) & (u > 0) & (v > 0) & (u + v < size) & (t > 0) & (t < size)).any(axis=1)
