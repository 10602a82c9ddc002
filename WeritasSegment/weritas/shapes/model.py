"""The statistical shape model. It knows nothing of images."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from weritas.arrays import Floats
from weritas.geometry.boxes import box_round
from weritas.shapes.procrustes import (
    Pose,
    align,
    align_all,
    angles_of,
    generators,
    rotation_by,
    stability_weights,
)
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

# A few training shapes understate how much pose varies.
_LEAST_ROTATION_SPREAD = np.radians(3)
_LEAST_SCALE_SPREAD = 0.15


@dataclass(frozen=True, eq=False)
class ShapeState:
    """A pose, and a coefficient for each mode `(modes,)` in standard deviations."""

    pose: Pose
    coefficients: Floats


@dataclass(frozen=True)
class Limits:
    """How far a shape may stray from the mean.

    Attributes:
        per_mode: in standard deviations.
        mahalanobis: over all PCA modes together; None is sqrt(modes) + 3, which few real shapes pass.
    """

    per_mode: float = 3.0
    mahalanobis: float | None = None

    def apply(self, coefficients: Floats) -> Floats:
        """The nearest allowed coefficients `(modes,)`."""
        clipped = np.clip(coefficients, -self.per_mode, self.per_mode)
        largest = np.sqrt(len(clipped)) + 3 if self.mahalanobis is None else self.mahalanobis
        return clipped * min(1.0, largest / max(float(np.linalg.norm(clipped)), 1e-12))


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A mean shape and the ways in which it varies, for any number of structures in 2D or 3D.

    Attributes:
        mean: centred, at the usual size and orientation, view coordinates, mm.
        modes: `(modes, n, d)`, mm for one standard deviation. PCA's come first, then any smooth ones.
        variances: `(PCA modes,)`, mm², largest first.
        weights: `(n,)`, of each point in alignment.
        rotation_spread: standard deviation of each angle, radians.
        scale_spread: standard deviation of the logarithm of size.
    """

    mean: Shape
    modes: Floats
    variances: Floats
    weights: Floats
    rotation_spread: float
    scale_spread: float

    def __post_init__(self) -> None:
        count = len(self.mean.points)
        if self.modes.shape[1:] != self.mean.points.shape or self.weights.shape != (count,):
            raise ValueError("the modes do not fit the mean shape")

    @classmethod
    def learn(cls, template: Shape, shapes: Floats, variance: float = 0.98) -> "ShapeModel":
        """From corresponding `shapes` `(cases, n, d)` in mm, connected as `template` is.

        Keeps the fewest modes that explain the fraction `variance` of what alignment leaves.
        """
        weights = stability_weights(shapes)
        mean, poses = align_all(shapes, weights)
        residuals = np.array([pose.undo(shape) - mean for pose, shape in zip(poses, shapes, strict=True)])
        _, strengths, directions = np.linalg.svd(residuals.reshape(len(shapes), -1), full_matrices=False)
        variances = strengths**2 / max(len(shapes) - 1, 1)
        explained_before = np.cumsum(variances) - variances
        kept = (explained_before < variance * variances.sum()) & (variances > 1e-10 * (mean**2).sum())
        # The sign of a mode is arbitrary; fixing it keeps models alike across linear algebra libraries.
        signs = np.sign(directions[range(len(directions)), np.abs(directions).argmax(axis=1)])
        modes = (directions * (signs * np.sqrt(variances))[:, None])[kept]
        angles = np.array([angles_of(pose.rotation) for pose in poses])
        return cls(
            template.at(mean),
            modes.reshape(-1, *mean.shape).astype(np.float32),
            variances[kept],
            weights,
            float(np.hypot(np.sqrt(np.mean(angles**2)), _LEAST_ROTATION_SPREAD)),
            float(np.hypot(np.std([np.log(pose.scale) for pose in poses]), _LEAST_SCALE_SPREAD)),
        )

    def with_modes(self, modes: Floats) -> "ShapeModel":
        """The model with further modes `(count, n, d)`, each in mm for one standard deviation."""
        return replace(self, modes=np.concatenate([self.modes, modes.astype(np.float32)]))

    def shape_at(self, coefficients: ArrayLike) -> Shape:
        """The unposed shape for the first modes' coefficients, in standard deviations."""
        values = np.asarray(coefficients, np.float32)
        return self.mean.at(self.mean.points + np.tensordot(values, self.modes[: len(values)], 1))

    def mode_shape(self, mode: int, sigmas: float) -> Shape:
        """The mean, moved along one mode."""
        return self.shape_at([0.0] * mode + [sigmas])

    def shape(self, state: ShapeState) -> Shape:
        """The posed shape."""
        return self.mean.at(state.pose.apply(self.shape_at(state.coefficients).points))

    def placed(self, centre: Floats, extent: Floats, rotation: float = 0.0) -> ShapeState:
        """The mean, filling a box of sides `extent` `(d,)` as well as one scale can, turned in its slice."""
        points = self.mean.points
        scale = float(np.exp(np.mean(np.log(extent / np.ptp(points, axis=0)))))
        turn = rotation_by(rotation * np.eye(len(self._generators))[0])
        middle = box_round(points).mean(axis=0)
        return ShapeState(Pose(turn, scale, centre - scale * turn @ middle), np.zeros(len(self.modes)))

    def project(self, points: Floats, limits: Limits = Limits()) -> ShapeState:
        """The classic update: align to `points` `(n, d)`, project onto the PCA modes, and limit them."""
        count = len(self.variances)
        coefficients = np.zeros(len(self.modes))
        for _ in range(20):
            pose = align(self.shape_at(coefficients).points, points, self.weights)
            local = pose.undo(points)
            weighted_mean = self.mean.points * self.weights[:, None]
            tangent = local * (weighted_mean * self.mean.points).sum() / (weighted_mean * local).sum()
            previous = coefficients.copy()
            raw = np.tensordot(self.modes[:count], tangent - self.mean.points) / self.variances
            coefficients[:count] = limits.apply(raw)
            if np.abs(coefficients - previous).max(initial=0) < 1e-3:
                break
        return ShapeState(align(self.shape_at(coefficients).points, points, self.weights), coefficients)

    def fit(
        self,
        state: ShapeState,
        targets: Targets,
        *,
        stiffness: float = 1.0,
        outlier: float | None = None,
        limits: Limits = Limits(),
    ) -> ShapeState:
        """One Gauss-Newton step from `state` to the most probable pose and shape, given the targets.

        Args:
            stiffness: weight of the prior. Raise it where neighbouring targets share their errors.
            outlier: targets that the fit misses by more standard deviations than this count for less.
        """
        pose = state.pose
        local = self.shape_at(state.coefficients).points
        count, dimensions = local.shape
        # Solving in the model's own frame spares turning every mode.
        gaps = (pose.undo(targets.points) - local).astype(np.float32)
        precision = (pose.scale**2 * pose.rotation.T @ targets.precision @ pose.rotation).astype(np.float32)
        shifts = np.broadcast_to(np.eye(dimensions)[:, None], (dimensions, count, dimensions))
        posing = np.concatenate([shifts, local[None], local @ self._generators.transpose(0, 2, 1)])
        jacobian = np.concatenate([posing.transpose(1, 2, 0), self._modes_last], axis=2, dtype=np.float32)
        flat = jacobian.reshape(count * dimensions, -1)
        turns = len(self._generators)
        spreads = [np.ptp(local) * 100] * dimensions + [self.scale_spread] + [self.rotation_spread] * turns
        prior = stiffness / np.concatenate([spreads, np.ones(len(self.modes))]) ** 2
        current = np.concatenate(
            [np.zeros(dimensions), [np.log(pose.scale)], angles_of(pose.rotation), state.coefficients]
        )

        def solve(trust: Floats) -> Floats:
            weighted = (trust @ jacobian).reshape(flat.shape)
            return np.linalg.solve(
                flat.T @ weighted + np.diag(prior), gaps.ravel() @ weighted - prior * current
            )

        change = solve(precision)
        for _ in range(0 if outlier is None else 2):
            misses = gaps - (flat @ change.astype(np.float32)).reshape(gaps.shape)
            squares = np.einsum("ni,nij,nj->n", misses, precision, misses)
            change = solve(precision / (1 + squares / np.float32(outlier) ** 2)[:, None, None])
        shift, growth, angles, bends = np.split(change, np.cumsum([dimensions, 1, turns]))
        coefficients = state.coefficients + bends
        coefficients[: len(self.variances)] = limits.apply(coefficients[: len(self.variances)])
        scale = pose.scale * float(np.clip(1 + growth[0], 0.5, 2))
        return ShapeState(Pose(pose.rotation @ rotation_by(angles), scale, pose.apply(shift)), coefficients)

    @cached_property
    def _generators(self) -> Floats:
        return generators(self.mean.points.shape[1])

    @cached_property
    def _modes_last(self) -> Floats:
        return np.ascontiguousarray(self.modes.transpose(1, 2, 0))
