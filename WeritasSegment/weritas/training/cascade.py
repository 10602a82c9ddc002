"""Teaching the cascade: corresponding shapes, their statistics, and a regressor for each stage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from weritas.arrays import Floats
from weritas.features.prepared import Scales
from weritas.fitting.cascade import CascadeOutliner, Pyramid, zoom_for
from weritas.geometry.mirror import Mirror
from weritas.progress import Progress, part
from weritas.scorers.regressor import Regressor, frames, mean_places, patch_offsets, place_codes, read_patches
from weritas.settings import Settings
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape
from weritas.shapes.smooth_modes import smooth_modes
from weritas.training.augmentation import CASES_PER_DRAW, Appearance, field_of_view, mirror_signs, turns
from weritas.training.correspondence import corresponding_shapes, representation
from weritas.training.descent import laplace_gradient, train_network
from weritas.training.examples import PreparedExample, Survey
from weritas.training.parallel import Outcome, Tick, run_tasks

EXAMPLES = {2: 500_000, 3: 1_000_000}
SMOOTH_MODES = {2: 30, 3: 100}
HIDDEN = (192, 96)
PER_CASE = 192
SPREAD = 1.6
TILT = 0.15
TURN = 8
STRETCH = 0.1
ZOOMING = 0.12
BEND = 0.008
STRENGTH = 1.0
CODE_NOISE = 0.15
SLIDE = 0.7


def stage_steps(scales: Scales, dimensions: int) -> Floats:
    """`(stages,)`, mm: from a step that reaches past the locator's errors to one that resolves the boundary."""
    finest = max(min(scales.thickness / 5, scales.size / (36 if dimensions == 3 else 90)), 0.8 * scales.pixel)
    coarsest = max(scales.size / 15, 2 * finest)
    return np.geomspace(coarsest, finest, 3 if coarsest < 5 * finest else 4)


@dataclass(frozen=True, eq=False)
class TrueBoundary:
    """One training case, in view coordinates.

    Attributes:
        normals: `(n, d)`, of a smoothed copy of the shape, as a fit would have them.
        scale: its size over the mean shape's.
    """

    pyramid: Pyramid
    shape: Shape
    normals: Floats
    scale: float

    @classmethod
    def of(cls, pyramid: Pyramid, shape: Shape, mean: Shape) -> "TrueBoundary":
        neighbours, points = shape.neighbour_mean(), shape.points
        for _ in range(4):
            points = (points + neighbours @ points) / 2
        scale = np.sqrt(shape.points.var(axis=0).sum() / mean.points.var(axis=0).sum())
        return cls(pyramid, shape, shape.at(points).normals(), float(scale))


def train_cascade(
    examples: Sequence[PreparedExample],
    survey: Survey,
    settings: Settings,
    mirror: Mirror | None,
    seed: int,
    jobs: int | None,
    progress: Progress,
    beside: Callable[[Tick], Outcome],
) -> tuple[Outcome, CascadeOutliner, tuple[float, ...]]:
    """The outcome of the task `beside`, which shares the cores; the cascade; and how well its shapes fit."""
    shapes, landmarks = corresponding_shapes(
        examples, survey, settings.landmarks, jobs, part(progress, 0, 0.05)
    )
    model = ShapeModel.learn(shapes[0], np.array([shape.points for shape in shapes]), settings.variance)
    count = SMOOTH_MODES[survey.dimensions] * len(survey.structures)
    model = model.with_modes(smooth_modes(model.mean, survey.scales.size, survey.scales.thickness, count))
    steps = stage_steps(survey.scales, survey.dimensions)
    truths = [
        TrueBoundary.of(Pyramid(example.image.raster, example.box, steps[-1]), shape, model.mean)
        for example, shape in zip(examples, shapes, strict=True)
    ]
    rows = int(EXAMPLES[survey.dimensions] * settings.effort)
    tasks: list[Callable[[Tick], Any]] = [
        partial(train_stage, truths, model.mean, mirror, step, rows, np.random.default_rng([seed, 2, number]))
        for number, step in enumerate(steps)
    ]
    other, *stages = run_tasks([beside, *tasks], jobs, "Learning the boundary", part(progress, 0.05, 1))
    return other, CascadeOutliner(model, tuple(stages), mirror, landmarks), representation(examples, shapes)


def train_stage(
    truths: Sequence[TrueBoundary],
    mean: Shape,
    mirror: Mirror | None,
    step: float,
    examples: int,
    random: np.random.Generator,
    tick: Tick,
) -> Regressor:
    """Learn the way back to the boundary from points pushed off it, in randomly warped images."""
    places, dimensions = mean_places(mean), mean.points.shape[1]
    structures = int(mean.owner.max()) + 1
    # A point on a contour is also told the way along it, which keeps landmarks on their anatomy.
    spreads = SPREAD * np.array([1, SLIDE] if dimensions == 2 else [1])
    appearance = Appearance(random, np.vstack(patch_offsets(dimensions)), STRENGTH)
    count, shape = PER_CASE, (PER_CASE, dimensions)

    def patches_of(truth: TrueBoundary) -> tuple[Floats, Floats]:
        cells = truth.shape.cells[random.integers(len(truth.shape.cells), size=count)]
        blend = random.dirichlet(np.full(dimensions, 0.7), count)
        points, normals, place = (
            np.einsum("mc,mcd->md", blend, values[cells])
            for values in (truth.shape.points, truth.normals, places)
        )
        signs = mirror_signs(random, count, dimensions, mirror.axis if mirror else None)
        owners = mean.owner[cells[:, 0]]
        if mirror:
            owners = np.where(signs[:, mirror.axis] < 0, np.array(mirror.partners)[owners], owners)
        # Rows of `warps` are the axes of an imagined scan, as they lie in the real one.
        sizes = np.exp(random.normal(0, ZOOMING, (count, 1)) + random.normal(0, STRETCH, shape))
        warps = (sizes * signs)[:, :, None] * turns(random, count, dimensions, TURN)
        normals = np.einsum("mde,me->md", warps, normals)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        normals += random.normal(0, TILT, shape)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        axes = frames(normals) @ warps * (step * zoom_for(truth.scale))
        offsets = random.laplace(0, spreads / np.sqrt(2), (count, len(spreads))).clip(
            -3.5 * spreads, 3.5 * spreads
        )
        centres = points - np.einsum("mk,mkd->md", offsets, axes[:, : len(spreads)])
        bends = random.normal(0, BEND * step, (count, dimensions * (dimensions + 1) // 2, dimensions))
        bends[:, 0] = 0  # bending the normal itself would move the boundary off its target
        box = np.array([truth.shape.points.min(axis=0), truth.shape.points.max(axis=0)])
        maps = np.concatenate([centres[:, None], axes, bends], axis=1)
        patches = read_patches(truth.pyramid.sources(step), maps, field_of_view(random, box))
        codes = place_codes(place * signs + random.normal(0, CODE_NOISE, shape), normals, owners, structures)
        return np.hstack([appearance.vary(patches), codes]), offsets

    def draw() -> tuple[Floats, Floats]:
        chosen = np.resize(random.permutation(len(truths)), CASES_PER_DRAW)
        inputs, targets = zip(*(patches_of(truths[index]) for index in chosen), strict=True)
        return np.concatenate(inputs), np.concatenate(targets)

    widths = (*HIDDEN, 2 * len(spreads))
    return Regressor(float(step), train_network(draw, laplace_gradient, widths, examples, random, tick))
