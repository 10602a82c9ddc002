"""The `cascade` method: one surface, or one contour a structure, moved by ever finer regressors."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.patches import PatchSource
from weritas.features.prepared import PreparedImage
from weritas.fitting.locator import size_of
from weritas.fitting.outliner import Boundary, Placement
from weritas.fitting.search import Level, search
from weritas.fitting.steps import Step
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.scorers.regressor import CONTEXT, Regressor, mean_places
from weritas.shapes.model import ShapeModel, ShapeState
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

ITERATIONS = 4
STIFFNESS = 1 / 40
ZOOM = 0.5
FREE = 2
SMOOTH = 2


class Pyramid:
    """The image round one organ at doubling pixel sizes, each made when first needed."""

    def __init__(self, image: Raster, box: Floats, finest: float) -> None:
        self._image, self._box, self._finest = image, box, finest
        self._levels: dict[int, PatchSource] = {}

    def sources(self, step: float) -> tuple[PatchSource, PatchSource]:
        """For the near and the wide patch of a stage whose samples are `step` mm apart."""
        return self._source(step), self._source(step * CONTEXT)

    def _source(self, step: float) -> PatchSource:
        level = max(int(np.log2(step / self._finest) + 0.25), 0)
        if level not in self._levels:
            pixel = self._finest * 2**level
            margin = 20 * pixel + 0.2 * size_of(np.ptp(self._box, axis=0))
            self._levels[level] = PatchSource.of(
                self._image, pixel, self._box + margin * np.array([[-1], [1]])
            )
        return self._levels[level]


def zoom_for(scale: Floats | float) -> Floats:
    """Patches grow more slowly than the organ, as what surrounds it does not grow with it."""
    return np.asarray(scale) ** ZOOM


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Which of a structure's points `(p,)` are the landmarks that the user placed, and their names."""

    indices: Ints
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CascadeOutliner:
    """A trained cascade.

    Attributes:
        stages: coarse to fine.
        landmarks: for each structure, if it learned from single slices.
    """

    shape_model: ShapeModel
    stages: tuple[Regressor, ...]
    mirror: Mirror | None
    landmarks: tuple[Landmarks, ...]

    def placed_mean(self, view: View, placement: Placement) -> Shape:
        """The mean shape in the box, in view coordinates."""
        return _stretched(self.shape_model.shape(self._placed(placement)), placement.slices, view)

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        """Fit the shape model stage by stage, then let each point settle on its own."""
        model = self.shape_model
        state = self._placed(placement)
        pyramid = Pyramid(image.raster, placement.box, self.stages[-1].step)
        places = mean_places(model.mean)
        typical = np.sqrt(model.mean.points.var(axis=0).sum())
        # Neighbouring patches overlap and share their errors, so many points count as a few.
        update = partial(model.fit, stiffness=max(STIFFNESS * len(places) / len(model.mean.parts()), 1))

        def score(stage: Regressor, shape: Shape) -> Targets:
            zoom = float(zoom_for(np.sqrt(shape.points.var(axis=0).sum()) / typical))
            targets = stage.propose(pyramid.sources(stage.step), shape, places, zoom, self.mirror)
            return (
                _held_to(targets, shape, _ends(placement.slices, image.view)) if placement.slices else targets
            )

        def levels() -> Iterator[Level]:
            for stage in self.stages:
                yield Level(partial(score, stage), update, ITERATIONS, 0.03 * stage.step)

        state, _ = yield from search(model, state, levels())
        shape = model.shape(state)
        neighbours = shape.neighbour_mean()
        for iteration in range(FREE):
            targets = score(self.stages[-1], shape)
            normals = shape.normals()
            weights = np.einsum("ni,nij,nj->n", normals, targets.precision, normals)
            sums = np.column_stack(
                [weights * ((targets.points - shape.points) * normals).sum(axis=1), weights]
            )
            for _ in range(SMOOTH):
                sums = (sums + neighbours @ sums) / 2
            shape = shape.at(shape.points + (sums[:, 0] / (sums[:, 1] + 1e-6))[:, None] * normals)
            yield Step("refine", shape, level=len(self.stages) - 1, iteration=iteration)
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
