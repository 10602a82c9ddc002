"""The `cascade` method: one surface, or one contour a structure, moved by ever finer regressors."""

import itertools
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.prepared import PreparedImage
from weritas.features.pyramid import Pyramid
from weritas.fitting.flags import LOW_CONFIDENCE
from weritas.fitting.outliner import Boundary, Landmarks
from weritas.fitting.search import Level, search
from weritas.fitting.steps import Step
from weritas.geometry.boxes import box_round, size_of
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.locating.placement import Placement
from weritas.methods.cascade.regressor import Regressor
from weritas.methods.cascade.segmenter import Segmenter
from weritas.shapes.model import ShapeModel, ShapeState
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets
from weritas.stepping import mapped

Scorer = Callable[[Shape], Targets]
MakeLevel = Callable[[Scorer, int, int], Level]
"""From a scorer, the most iterations, and the regressor's stage."""

_ITERATIONS = 5
_FINE_ITERATIONS = 2
_FREE_ITERATIONS = 2
_INDEPENDENT_TARGETS = 6  # the effective sample size of one structure's targets
_FEWEST_SCORED = 260
# With a U-Net. Its search range along the normals is in the coarsest stage's steps.
_COARSE_RANGE = 4.0
_FINE_RANGE = 2.7
_SEGMENTER_LEVELS = 2
_CONVERGED_GROWTH = 1.1
_RESTART_GROWTH = 1.15
_RESTART_WIDENING = 1.25


@dataclass(frozen=True)
class Retries:
    """How often a fit with a U-Net tries again. The defaults are version 1's.

    Attributes:
        passes: the most predictions of the U-Net, each round the last shape, while that grows.
        restarts: the most fits from a wider box.
        max_drift: from the start, in its size, beyond which a fit without the U-Net is tried too.
    """

    passes: int = 6
    restarts: int = 3
    max_drift: float | None = 0.25

    def __post_init__(self) -> None:
        if not (1 <= self.passes <= 20 and 0 <= self.restarts <= 20):
            raise ValueError("there are too many tries, or too few")


@dataclass(frozen=True, eq=False)
class CascadeOutliner:
    """A trained cascade.

    Attributes:
        landmarks: for each structure, if it learned from single slices.
        segmenter: if it learned from enough volumes, with enough effort.
        deep_segmenter: if it learned with a pretrained encoder. It makes the last prediction.
    """

    shape_model: ShapeModel
    regressor: Regressor
    landmarks: tuple[Landmarks, ...]
    segmenter: Segmenter | None = None
    deep_segmenter: Segmenter | None = None
    retries: Retries = Retries()

    def placed_mean(self, view: View, placement: Placement) -> Shape:
        """The mean shape in the box, in view coordinates."""
        return _stretched(self.shape_model.shape(self._placed(placement)), placement.slices, view)

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        """Fit with the U-Net, if any. If that ends far from the start, also without; keep the surer fit."""
        if self.segmenter is None:
            return (yield from self._fitted(image, placement, None))
        found = yield from self._with_restarts(image, placement, self.segmenter)
        drift = np.linalg.norm(box_round(found.shape.points).mean(axis=0) - placement.centre)
        if self.retries.max_drift is None or drift < self.retries.max_drift * size_of(placement.extent):
            return found
        return max(found, (yield from self._fitted(image, placement, None)), key=lambda own: own.confidence)

    def _with_restarts(
        self, image: PreparedImage, placement: Placement, segmenter: Segmenter
    ) -> Generator[Step, None, Boundary]:
        """Restart from a wider box after a doubtful fit that grew: it may have stopped at an inner edge."""
        best, before = (yield from self._fitted(image, placement, segmenter)), placement.extent
        for _ in range(self.retries.restarts):
            box = box_round(best.shape.points)
            extent = np.ptp(box, axis=0)
            if best.confidence >= LOW_CONFIDENCE or size_of(extent / before) < _RESTART_GROWTH:
                break
            wider = replace(placement, centre=box.mean(axis=0), extent=_RESTART_WIDENING * extent)
            again = yield from self._fitted(image, wider, segmenter)
            best, before = max(best, again, key=lambda own: own.confidence), extent
        return best

    def _fitted(
        self, image: PreparedImage, placement: Placement, segmenter: Segmenter | None
    ) -> Generator[Step, None, Boundary]:
        """Fit the shape model stage by stage, then let each point settle on its own."""
        level = partial(self._level, _ends(placement.slices, image.view) if placement.slices else None)
        state, first = self._placed(placement), 0
        if segmenter is None:
            levels = self._regressor_levels(
                Pyramid(image.raster, placement.box, self.regressor.steps[-1]), level
            )
        else:
            state, levels = yield from self._segmenter_levels(segmenter, image.raster, placement, level)
            first = _SEGMENTER_LEVELS
        state, _ = yield from search(self.shape_model, state, levels, first)
        shape = self.shape_model.shape(state)
        neighbours = shape.neighbour_mean()
        for iteration in range(_FREE_ITERATIONS):
            normals = shape.normals()
            offsets, weights = levels[-1].score(shape).from_points(shape.points, normals)
            sums = np.column_stack([weights * offsets, weights])
            for _ in range(2):
                sums = (sums + neighbours @ sums) / 2
            shape = shape.at(shape.points + (sums[:, 0] / (sums[:, 1] + 1e-6))[:, None] * normals)
            yield Step("refine", shape, level=first + len(levels) - 1, iteration=iteration)
        return Boundary(
            _stretched(shape, placement.slices, image.view), (sums[:, 1] + 1e-6) ** -0.5, self._landmarks
        )

    @cached_property
    def _landmarks(self) -> tuple[tuple[int, Ints, tuple[str, ...]], ...]:
        """As a `Boundary` has them."""
        mean = self.shape_model.mean
        if not self.landmarks:
            return tuple((n, indices, ()) for n, indices in enumerate(mean.landmarks()))
        firsts = np.searchsorted(mean.structure_index, range(len(self.landmarks)))
        return tuple((n, firsts[n] + own.indices, own.names) for n, own in enumerate(self.landmarks))

    def _regressor_levels(self, pyramid: Pyramid, level: MakeLevel) -> list[Level]:
        """Every stage of the regressor."""
        mean, stages = self.shape_model.mean, len(self.regressor.steps)
        order, calls = np.random.default_rng(0).permutation(len(mean.points)), itertools.count()

        def score(stage: int, stride: int, shape: Shape) -> Targets:
            return self.regressor.propose(pyramid, mean, stage, order[next(calls) % stride :: stride], shape)

        # The early stages only move the shape as a whole, for which some of its points are enough.
        strides = np.linspace(max(self._points_each / _FEWEST_SCORED, 1), 1, stages).round().astype(int)
        iterations = [2 * _ITERATIONS, *[_ITERATIONS] * (stages - 2), _FINE_ITERATIONS]
        return [level(partial(score, n, strides[n]), iterations[n], n) for n in range(stages)]

    def _segmenter_levels(
        self, segmenter: Segmenter, image: Raster, placement: Placement, level: MakeLevel
    ) -> Generator[Step, None, tuple[ShapeState, list[Level]]]:
        """Fit to the U-Net alone. Gives that state, and the fine levels, which blend in the regressor."""
        model, steps = self.shape_model, self.regressor.steps
        state, box = self._placed(placement), placement.box
        last, most = self.deep_segmenter or segmenter, self.retries.passes
        for own, final, passes, iterations in ((segmenter, False, most, 6), (last, True, 1, 3)):
            for _pass in range(passes):
                found = yield from mapped(own.predict(image, box, flip=final), lambda _: Step("search"))
                coarse = level(partial(found.propose, _COARSE_RANGE * steps[0]), iterations, 0)
                state, _ = yield from search(model, state, [coarse], int(final))
                before, box = box, box_round(model.shape(state).points)
                # A shape that is still growing may not yet have had the whole organ in view.
                if size_of(np.ptp(box, axis=0) / np.ptp(before, axis=0)) < _CONVERGED_GROWTH:
                    break
        pyramid, every = Pyramid(image, box, steps[-1]), np.arange(len(model.mean.points))

        def score(stage: int, shape: Shape) -> Targets:
            targets = self.regressor.propose(pyramid, model.mean, stage, every, shape)
            return targets.blended(found.propose(_FINE_RANGE * steps[0], shape), shape.normals())

        finest = range(len(steps))[-2:]
        return state, [level(partial(score, stage), _FINE_ITERATIONS, stage) for stage in finest]

    def _level(self, ends: Floats | None, score: Scorer, iterations: int, stage: int) -> Level:
        """A level of the search, whose targets keep to any `ends` that the user set."""
        # Neighbouring patches overlap and share their errors, so many points count as a few.
        update = partial(self.shape_model.fit, stiffness=max(self._points_each / _INDEPENDENT_TARGETS, 1))
        held = score if ends is None else lambda shape: _held_to(score(shape), shape, ends)
        return Level(held, update, iterations, 0.04 * self.regressor.steps[stage])

    @property
    def _points_each(self) -> float:
        owner = self.shape_model.mean.structure_index
        return float(len(owner) / (owner[-1] + 1))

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
