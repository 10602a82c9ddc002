"""Weighted Procrustes alignment (Cootes and others, 1995), in two or three dimensions."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats

_REFERENCE_POINTS = 64


@dataclass(frozen=True, eq=False)
class Pose:
    """A rotation `(d, d)`, then a scaling, then a shift `(d,)` in mm."""

    rotation: Floats
    scale: float
    shift: Floats

    def apply(self, points: Floats) -> Floats:
        """Move points `(n, d)`."""
        return self.scale * points @ self.rotation.T + self.shift

    def undo(self, points: Floats) -> Floats:
        """Move points `(n, d)` back."""
        return (points - self.shift) @ self.rotation / self.scale


def generators(dimensions: int) -> Floats:
    """`(r, d, d)`: the small rotations. The first turns anticlockwise on the screen, within a slice."""
    pairs = [(0, 1)] if dimensions == 2 else [(1, 2), (2, 0), (0, 1)]
    result = np.zeros((len(pairs), dimensions, dimensions))
    for generator, (first, second) in zip(result, pairs, strict=True):
        generator[first, second], generator[second, first] = -1, 1
    return result


def rotation_by(angles: Floats) -> Floats:
    """Rotations `(..., d, d)` from angles `(..., 1)` or `(..., 3)` in radians, one for each generator."""
    dimensions = 2 if angles.shape[-1] == 1 else 3
    skew = np.tensordot(angles, generators(dimensions), 1)
    turn = np.linalg.norm(angles, axis=-1)[..., None, None] / np.pi
    return np.eye(dimensions) + np.sinc(turn) * skew + np.sinc(turn / 2) ** 2 / 2 * skew @ skew


def angles_of(rotation: Floats) -> Floats:
    """The inverse of `rotation_by` for one rotation."""
    sines = np.tensordot(generators(len(rotation)), rotation) / 2
    sine, cosine = np.linalg.norm(sines), (np.trace(rotation) - len(rotation) + 2) / 2
    return sines * np.arctan2(sine, cosine) / max(float(sine), 1e-300)


def align(source: Floats, target: Floats, weights: Floats) -> Pose:
    """The pose that takes `source` `(n, d)` nearest to `target`, by weighted least squares. No mirroring."""
    fractions = weights / weights.sum()
    source_centre, target_centre = fractions @ source, fractions @ target
    centred = source - source_centre
    left, strengths, right = np.linalg.svd(((target - target_centre).T * fractions) @ centred)
    signs = np.ones(len(strengths))
    signs[-1] = np.sign(np.linalg.det(left @ right))
    rotation = (left * signs) @ right
    scale = float(strengths @ signs / (fractions @ (centred**2).sum(axis=1)))
    return Pose(rotation, scale, target_centre - scale * rotation @ source_centre)


def stability_weights(shapes: Floats) -> Floats:
    """`(n,)`, mean 1: larger for points of `shapes` `(cases, n, d)` that keep their distances to the rest."""
    from scipy.spatial.distance import cdist

    stride = -(-shapes.shape[1] // _REFERENCE_POINTS)
    total = squares = np.zeros(1)
    for shape in shapes:
        distances = cdist(shape, shape[::stride])
        distances /= distances.mean()
        total, squares = total + distances, squares + distances**2
    variances = (squares / len(shapes) - (total / len(shapes)) ** 2).sum(axis=1)
    weights = 1 / (variances + 1e-9)
    return weights / weights.mean()


def align_all(shapes: Floats, weights: Floats) -> tuple[Floats, list[Pose]]:
    """The mean `(n, d)` of `shapes` `(cases, n, d)`, and the pose of each shape against it.

    The mean is centred and has the shapes' usual size and orientation, so the poses centre on no change.
    Undoing a pose puts its shape in the mean's tangent space: scaling the mean onto the shape, rather than
    the shape onto the mean, is the papers' division by y·x̄.
    """
    mean = shapes[0] - np.average(shapes[0], axis=0, weights=weights)
    for _ in range(50):
        poses = [align(mean, shape, weights) for shape in shapes]
        left, _, right = np.linalg.svd(np.mean([pose.rotation for pose in poses], axis=0))
        left[:, -1] *= np.sign(np.linalg.det(left @ right))
        size = np.exp(np.mean([np.log(pose.scale) for pose in poses]))
        previous = mean
        mean = np.mean([pose.undo(shape) for pose, shape in zip(poses, shapes, strict=True)], axis=0)
        mean = size * mean @ (left @ right).T
        if np.abs(mean - previous).max() < 1e-7 * np.abs(mean).max():
            break
    return mean, [align(mean, shape, weights) for shape in shapes]
