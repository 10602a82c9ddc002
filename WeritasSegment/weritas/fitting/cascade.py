"""The `cascade` method: one surface, or one contour a structure, moved by ever finer regressors."""

import itertools
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.prepared import PreparedImage
from weritas.features.pyramid import Pyramid
from weritas.fitting.outliner import Boundary, Placement
from weritas.fitting.search import Level, search
from weritas.fitting.steps import Step
from weritas.geometry.view import View
from weritas.scorers.regressor import Regressor
from weritas.shapes.model import ShapeModel, ShapeState
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

_ITERATIONS = 5
_FREE_ITERATIONS = 2
_INDEPENDENT_TARGETS = 6  # what all the targets of one structure are worth
_FEWEST_SCORED = 260


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Which of a structure's points `(p,)` are the landmarks that the user placed, and their names."""

    indices: Ints
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CascadeOutliner:
    """A trained cascade.

    Attributes:
        landmarks: for each structure, if it learned from single slices.
    """

    shape_model: ShapeModel
    regressor: Regressor
    landmarks: tuple[Landmarks, ...]

    def placed_mean(self, view: View, placement: Placement) -> Shape:
        """The mean shape in the box, in view coordinates."""
        return _stretched(self.shape_model.shape(self._placed(placement)), placement.slices, view)

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        """Fit the shape model stage by stage, then let each point settle on its own."""
        model, steps = self.shape_model, self.regressor.steps
        pyramid = Pyramid(image.raster, placement.box, steps[-1])
        count, last = len(model.mean.points), len(steps) - 1
        each = count / (model.mean.owner[-1] + 1)
        # Neighbouring patches overlap and share their errors, so many points count as a few.
        update = partial(model.fit, stiffness=max(each / _INDEPENDENT_TARGETS, 1))
        order, calls = np.random.default_rng(0).permutation(count), itertools.count()

        def score(stage: int, stride: int, shape: Shape) -> Targets:
            chosen = order[next(calls) % stride :: stride]
            targets = self.regressor.propose(pyramid, model.mean, stage, chosen, shape)
            return (
                _held_to(targets, shape, _ends(placement.slices, image.view)) if placement.slices else targets
            )

        # The early stages only move the shape as a whole, for which some of its points are enough.
        strides = np.linspace(max(each / _FEWEST_SCORED, 1), 1, len(steps)).round().astype(int)
        levels = [
            Level(
                partial(score, stage, strides[stage]),
                update,
                _ITERATIONS * (2 if stage == 0 else 1),
                0.04 * step,
            )
            for stage, step in enumerate(steps)
        ]
        state, _ = yield from search(model, self._placed(placement), levels)
        shape = model.shape(state)
        neighbours = shape.neighbour_mean()
        for iteration in range(_FREE_ITERATIONS):
            targets = score(last, 1, shape)
            normals = shape.normals()
            weights = np.einsum("ni,nij,nj->n", normals, targets.precision, normals)
            sums = np.column_stack(
                [weights * ((targets.points - shape.points) * normals).sum(axis=1), weights]
            )
            for _ in range(2):
                sums = (sums + neighbours @ sums) / 2
            shape = shape.at(shape.points + (sums[:, 0] / (sums[:, 1] + 1e-6))[:, None] * normals)
            yield Step("refine", shape, level=last, iteration=iteration)
        firsts = np.searchsorted(shape.owner, range(len(self.landmarks)))
        landmarks = tuple((n, firsts[n] + own.indices, own.names) for n, own in enumerate(self.landmarks))
        return Boundary(
            _stretched(shape, placement.slices, image.view), (sums[:, 1] + 1e-6) ** -0.5, landmarks
        )

    def feature_choices(self) -> tuple[()]:
        """None: the networks read intensities."""
        return ()

    def _placed(self, placement: Placement) -> ShapeState:
        return self.shape_model.placed(placement.centre, placement.extent, placement.rotation)


def _ends(slices: tuple[int, int], view: View) -> Floats:
    """`(2,)`: the outer faces of the first and the last slice, mm."""
    return (np.array(slices) + np.array([-0.5, 0.5])) * view.spacing[0]


def _stretched(shape: Shape, slices: tuple[int, int] | None, view: View) -> Shape:
    """The shape, stretched to span just the slices that the user set."""
    if slices is None:
        return shape
    points = shape.points.copy()
    points[:, 0] = np.interp(points[:, 0], [points[:, 0].min(), points[:, 0].max()], _ends(slices, view))
    return shape.at(points)


def _held_to(targets: Targets, shape: Shape, ends: Floats) -> Targets:
    """Pin the shape's two tips to `ends` `(2,)` along the slice axis, and keep all targets between them."""
    heights = shape.points[:, 0]
    low, high = np.quantile(heights, [0.02, 0.98])
    points, precision = targets.points.copy(), targets.precision.copy()
    points[:, 0] = np.select([heights <= low, heights >= high], ends, np.clip(points[:, 0], *ends))
    precision[points[:, 0] != targets.points[:, 0]] = np.diag([10 * precision.max(), 0, 0])
    return Targets(points, precision)
