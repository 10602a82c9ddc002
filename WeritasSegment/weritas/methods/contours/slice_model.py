"""Fitting contours to one slice, by any of the papers' methods."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weritas.arrays import Floats
from weritas.features.texture import FEATURE_NAMES
from weritas.fitting.search import Level, search
from weritas.fitting.steps import Step
from weritas.geometry.raster import Raster
from weritas.methods.contours.classifiers import Refiner
from weritas.methods.contours.discs import DiscScorer
from weritas.methods.contours.profiles import ProfileScorer
from weritas.methods.contours.responses import Reader, Responses
from weritas.methods.contours.selection import FeatureChoice, Trial
from weritas.shapes.crossings import untangled
from weritas.shapes.model import Limits, ShapeModel, ShapeState
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets
from weritas.stepping import Outcome, mapped

REACH = 2.0  # pixels: how far from a point its landmark is expected
STIFFNESS = 2.0  # neighbouring discs overlap, so their errors are not independent
OUTLIER = 2.0  # standard deviations
ITERATIONS = 4
PAPER_ITERATIONS = 10
TOLERANCE = 0.1  # pixels
PRIOR_LOOSENESS = 3.0  # all points of a guess share one error
# In pixels: how far a refiner should move a point, over what stretch moves agree, and how large they are.
REFINING_REACH = 1.5
REFINING_SPAN = 4.0
REFINING_ERROR = 1.0
_CLIP_ONLY = Limits(mahalanobis=np.inf)


@dataclass(frozen=True, eq=False)
class Guess:
    """Where contours are expected before the slice is read.

    Attributes:
        points: `(n, 2)`, view coordinates, mm.
        error: how far off they usually are, mm.
        zoom: the organ's size as a multiple of the usual one. Pixels are scaled by it.
    """

    points: Floats
    error: float
    zoom: float


@dataclass(frozen=True, eq=False)
class Contours:
    """What was found on one slice.

    Attributes:
        points: `(n, 2)`, view coordinates, mm.
        error: `(n,)`, how far from the boundary each is expected to be, mm.
        match: how well the slice shows a boundary there; a mean log-likelihood.
    """

    points: Floats
    error: Floats
    match: float


@dataclass(frozen=True, eq=False)
class SliceModel:
    """The shape and the look of contours in a slice. `scorers` run from coarse to fine."""

    shape_model: ShapeModel
    scorers: tuple[DiscScorer | ProfileScorer, ...]
    refiner: Refiner | None

    def __post_init__(self) -> None:
        if {len(scorer.gains) for scorer in self.scorers} != {len(self.shape_model.mean.points)}:
            raise ValueError("the scorers do not fit the shape model")

    @property
    def paper_mode(self) -> bool:
        return self.scorers[0].paper_mode

    def fit(self, image: Raster, guess: Guess, near: bool = False) -> Generator[Step, None, Contours]:
        """Search level by level, then refine. A guess that is `near` needs no coarsest level."""
        model = self.shape_model
        zoom = 1.0 if self.paper_mode else guess.zoom
        state = model.project(guess.points)
        shape = model.shape(state)
        first = int(near and len(self.scorers) > 2)
        for number, scorer in enumerate(self.scorers[first:], first):
            read = yield from _showing(Step("search", shape, level=number), scorer.reader(image, shape, zoom))
            steps = search(model, state, [self._level(read, scorer.pixel * zoom, guess)])
            state, _ = yield from mapped(steps, partial(replace, level=number))
            shape = model.shape(state)
        responses, shape = read(shape), untangled(shape)
        if self.refiner is not None:
            step = Step("refine", shape, level=number)
            votes = yield from _showing(step, self.refiner.read(image, shape.points, zoom))
            shape = untangled(_refined(shape, votes, self.paper_mode))
            yield replace(step, shape=shape, iteration=1)
        return Contours(shape.points, _error(shape, responses), float(responses.match(shape.points).mean()))

    def feature_choices(self) -> Iterator[FeatureChoice]:
        """One for each level and landmark that reads textures."""
        for level, scorer in enumerate(self.scorers):
            if isinstance(scorer, DiscScorer):
                yield from (_choice(scorer, level, landmark) for landmark in range(len(scorer.gains)))

    def _level(self, read: Reader, pixel: float, guess: Guess) -> Level:
        model = self.shape_model
        if self.paper_mode:
            return Level(
                lambda shape: read(shape).cheapest(shape.points),
                lambda _, targets: model.project(targets.points, _CLIP_ONLY),
                PAPER_ITERATIONS,
                TOLERANCE * pixel,
            )
        prior = Targets.round(guess.points, guess.error * PRIOR_LOOSENESS)

        def update(state: ShapeState, targets: Targets) -> ShapeState:
            return model.fit(state, _together(targets, prior), stiffness=STIFFNESS, outlier=OUTLIER)

        return Level(
            lambda shape: read(shape).expected(shape.points, REACH), update, ITERATIONS, TOLERANCE * pixel
        )


def _showing(step: Step, work: Generator[None, None, Outcome]) -> Generator[Step, None, Outcome]:
    """Work during which the shape stands still."""
    return mapped(work, lambda _: step)


def _refined(shape: Shape, votes: Responses, paper_mode: bool) -> Shape:
    """The shape moved to where a refiner's votes point, free of the shape model."""
    if paper_mode:
        return shape.at(votes.cheapest(shape.points).points)
    # Single votes are noisy, so the moves along the normals are a smooth curve fitted to them.
    normals = shape.normals()
    targets = votes.expected(shape.points, REFINING_REACH)
    moves = ((targets.points - shape.points) * normals).sum(axis=1)
    gaps = np.linalg.norm(shape.points[:, None] - shape.points, axis=2) / (REFINING_SPAN * votes.pixel)
    # The far side of a thin structure is near, but is another boundary.
    kernel = np.exp(normals @ normals.T - 1 - gaps**2 / 2) * (
        shape.structure_index[:, None] == shape.structure_index
    )
    kernel *= (REFINING_ERROR * votes.pixel) ** 2
    smooth = kernel @ np.linalg.solve(kernel + np.diag(_variance_along(targets, normals)), moves)
    return shape.at(shape.points + smooth[:, None] * normals)


def _together(first: Targets, second: Targets) -> Targets:
    """What two independent sets of targets say."""
    precision = first.precision + second.precision
    pulls = first.precision @ first.points[..., None] + second.precision @ second.points[..., None]
    return Targets(np.linalg.solve(precision, pulls)[..., 0], precision)


def _variance_along(targets: Targets, normals: Floats) -> Floats:
    return np.einsum("ni,nij,nj->n", normals, np.linalg.inv(targets.precision), normals)


def _error(shape: Shape, responses: Responses) -> Floats:
    """`(n,)`, mm: large where the image is vague about the boundary, or puts it elsewhere."""
    normals = shape.normals()
    targets = responses.expected(shape.points, REACH)
    misses = ((targets.points - shape.points) * normals).sum(axis=1)
    error = np.sqrt(_variance_along(targets, normals) + misses**2)
    return (error + 2 * (shape.neighbour_mean() @ error)) / 3


def _choice(scorer: DiscScorer, level: int, landmark: int) -> FeatureChoice:
    trials = zip(scorer.trials[landmark], scorer.trial_moments[landmark], strict=True)
    return FeatureChoice(
        level,
        landmark,
        tuple(FEATURE_NAMES[feature] for feature in scorer.features[landmark]),
        tuple(scorer.weights[landmark].tolist()),
        tuple(scorer.correlations[landmark].tolist()),
        tuple(
            Trial(FEATURE_NAMES[feature], tuple(moments.tolist()), scorer.paper_mode)
            for feature, moments in trials
        ),
    )
