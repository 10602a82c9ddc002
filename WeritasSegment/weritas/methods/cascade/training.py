"""Teaching the cascade: corresponding shapes, their statistics, and the networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from weritas.arrays import Floats
from weritas.core.settings import MOST_PATCH_EFFORT
from weritas.errors import WeritasError
from weritas.features.prepared import Scales
from weritas.features.pyramid import Pyramid
from weritas.geometry.mirror import Mirror
from weritas.methods.cascade.correspondence import corresponding_shapes, representation
from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.methods.cascade.region_training import LEAST_EFFORT, train_regions
from weritas.methods.cascade.regions import Regions
from weritas.methods.cascade.regressor import (
    Regressor,
    frames,
    mean_places,
    patch_offsets,
    place_codes,
    read_patches,
    step_at,
    zoom_for,
)
from weritas.methods.plan import TrainingInputs, TrainingPlan
from weritas.nn.architectures import Encoder
from weritas.nn.convnext import CREDIT, fetch_encoder
from weritas.nn.losses import LaplaceLoss
from weritas.nn.network import Network
from weritas.nn.training import train_mlp
from weritas.parallel import Task, Tick
from weritas.progress import Progress
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape
from weritas.shapes.smooth_modes import smooth_modes
from weritas.training_data.augmentation import (
    CASES_PER_DRAW,
    Appearance,
    false_edges,
    field_of_view,
    mirror_signs,
    some_cases,
    turns,
    with_softened,
)

_EXAMPLES = {2: 1_000_000, 3: 2_400_000}
_NETWORKS = 2
_SMOOTH_MODES = {2: 30, 3: 100}
_HIDDEN = (176, 128, 96, 64)
_PER_CASE = 192
_SPREAD = 2.0  # of the pushes off the boundary, in steps
_SLIDE = 0.7  # of the pushes along a contour, against those across it


def plan(inputs: TrainingInputs, progress: Progress) -> TrainingPlan:
    """Match the shapes and learn their statistics. The tasks train the networks."""
    examples, survey, settings, mirror = inputs.examples, inputs.survey, inputs.settings, inputs.mirror
    earlier = inputs.earlier if isinstance(inputs.earlier, CascadeOutliner) else None
    starts, terms = _region_starts(inputs, earlier)
    shapes, landmarks = corresponding_shapes(examples, survey, settings.landmarks, inputs.jobs, progress)
    model = ShapeModel.learn(shapes[0], np.array([shape.points for shape in shapes]), settings.variance)
    count = _SMOOTH_MODES[survey.dimensions] * len(survey.structures)
    model = model.with_modes(smooth_modes(model.mean, survey.scales.size, survey.scales.thickness, count))
    steps = _stage_steps(survey.scales, survey.dimensions)
    lessons = _Lessons(
        [
            [Pyramid(image, e.box, steps[-1]) for image in with_softened(e.image.raster, survey.scales.size)]
            for e in examples
        ],
        np.array([np.hstack([s.points, _smooth_normals(s), mean_places(model.mean)]) for s in shapes]),
        np.array([zoom_for(shape, model.mean) for shape in shapes]),
        model.mean,
        steps,
        mirror,
    )
    effort = min(settings.effort, MOST_PATCH_EFFORT) * (inputs.fraction if earlier else 1)
    rows = int(_EXAMPLES[survey.dimensions] * effort)
    networks = [
        Task(partial(_learn, lessons, rows, start, np.random.default_rng([inputs.seed, 2, n])), long=True)
        for n, start in enumerate(earlier.regressor.networks if earlier else [None] * _NETWORKS)
    ]

    def learn_regions(start: Regions | Encoder | None, tick: Tick) -> Regions:
        effort = settings.effort * (inputs.fraction if isinstance(start, Regions) else 1)
        return train_regions(examples, lessons.pyramids, mirror, effort, inputs.seed, start, tick)

    regions = [Task(partial(learn_regions, start), long=True) for start in starts]

    def outliner(_: Progress) -> CascadeOutliner:
        regressor = Regressor(tuple(task.outcome for task in networks), steps, mirror)
        return CascadeOutliner(model, regressor, landmarks, *(task.outcome for task in regions))

    return TrainingPlan(representation(examples, shapes), [*reversed(regions), *networks], outliner, terms)


def _region_starts(
    inputs: TrainingInputs, earlier: CascadeOutliner | None
) -> tuple[list[Regions | Encoder | None], str]:
    """What the small network and the deep one start from, if the model gets them; and any credit due."""
    small, deep = (earlier.regions, earlier.deep_regions) if earlier else (None, None)
    worthwhile = inputs.survey.dimensions == 3 and inputs.settings.effort >= LEAST_EFFORT
    if inputs.settings.pretrained and not worthwhile:
        raise WeritasError(
            "A pretrained network needs volumes rather than single slices, "
            f"and an effort of {LEAST_EFFORT} or more."
        )
    if deep:
        return [small, deep], ""
    if inputs.settings.pretrained:
        return [small, fetch_encoder()], CREDIT
    return [small] if small or worthwhile else [], ""


def _stage_steps(scales: Scales, dimensions: int) -> Floats:
    """`(stages,)`, mm: from a step that reaches past the locator's errors to one that resolves the edge."""
    finest = max(min(scales.thickness / 5, scales.size / (36 if dimensions == 3 else 90)), 0.8 * scales.pixel)
    coarsest = max(scales.size / 15, 2 * finest)
    return np.geomspace(coarsest, finest, 3 if coarsest < 5 * finest else 4)


def _smooth_normals(shape: Shape) -> Floats:
    """`(n, d)`: normals as a fit would have them, without the steps of the mask."""
    neighbours, points = shape.neighbour_mean(), shape.points
    for _ in range(4):
        points = (points + neighbours @ points) / 2
    return shape.at(points).normals()


@dataclass(frozen=True, eq=False)
class _Lessons:
    """The training cases, in view coordinates.

    Attributes:
        pyramids: for each case, as scanned and softened.
        boundaries: `(cases, n, 3d)`: each point's position, normal, and place on the mean shape.
        zooms: `(cases,)`, from `zoom_for`.
    """

    pyramids: Sequence[Sequence[Pyramid]]
    boundaries: Floats
    zooms: Floats
    mean: Shape
    steps: Floats
    mirror: Mirror | None


def _learn(
    lessons: _Lessons, rows: int, start: Network | None, random: np.random.Generator, tick: Tick
) -> Network:
    dimensions = lessons.mean.points.shape[1]
    near, wide, roughness = patch_offsets(dimensions)
    edges = np.pad(
        false_edges(random, np.vstack([near, wide]), min(rows // 20 + 1, 4096)), ((0, 0), (0, len(roughness)))
    )
    appearance = Appearance(random, np.vstack([near, wide, roughness]), edges)
    return train_mlp(
        lambda _: _draw(lessons, appearance, random),
        LaplaceLoss(),
        (*_HIDDEN, 4 if dimensions == 2 else 2),
        rows,
        random,
        tick,
        start,
    )


def _draw(lessons: _Lessons, appearance: Appearance, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Patches at points pushed off the boundary in randomly warped scans, and the way back, in steps."""
    mean, mirror, dimensions = lessons.mean, lessons.mirror, lessons.mean.points.shape[1]
    count = CASES_PER_DRAW * _PER_CASE
    shape = (count, dimensions)
    chosen = some_cases(random, len(lessons.pyramids))
    fineness = random.permutation(np.linspace(-0.1, 1.1, CASES_PER_DRAW).clip(0, 1))
    steps = step_at(lessons.steps, fineness)
    cases, step = np.repeat(chosen, _PER_CASE), np.repeat(steps, _PER_CASE)[:, None, None]

    cells = mean.cells[random.integers(len(mean.cells), size=count)]
    blend = random.dirichlet(np.ones(dimensions), (count, 1))
    points, normals, places = np.split((blend @ lessons.boundaries[cases[:, None], cells])[:, 0], 3, axis=1)
    signs, owners = mirror_signs(random, count, dimensions, mirror), mean.owner[cells[:, 0]]
    if mirror:
        owners = np.where(signs[:, mirror.axis] < 0, np.array(mirror.partners)[owners], owners)

    # Rows of `warps` are the axes of an imagined scan, as they lie in the real one.
    sizes = np.exp(random.normal(0, 0.14, (count, 1)) + random.normal(0, 0.12, shape))
    warps = (sizes * signs)[:, :, None] * turns(random, count, dimensions, 10)
    tilted = _unit(_unit(np.einsum("mde,me->md", warps, normals)) + random.normal(0, 0.15, shape))
    axes = frames(tilted) @ warps * step * lessons.zooms[cases, None, None]
    bends = step * random.normal(0, 0.01, (count, dimensions * (dimensions + 1) // 2, dimensions))
    bends[:, 0] = 0  # bending the normal itself would move the boundary off its target
    # A point on a contour also learns the way along it, which keeps landmarks on their anatomy.
    spreads = _SPREAD * np.array([1, _SLIDE] if dimensions == 2 else [1])
    offsets = random.laplace(0, 0.5**0.5, (count, len(spreads))).clip(-3.5, 3.5) * spreads
    centres = points - np.einsum("mk,mkd->md", offsets, axes[:, : len(spreads)])
    maps = np.split(np.concatenate([centres[:, None], axes, bends], axis=1), CASES_PER_DRAW)

    places = places * signs + random.normal(0, 0.3, shape)
    codes = place_codes(places, tilted, owners, mean.owner[-1] + 1, np.repeat(fineness, _PER_CASE))
    inputs = np.empty((count, sum(map(len, patch_offsets(dimensions))) + codes.shape[1]), np.float32)
    inputs[:, -codes.shape[1] :] = codes
    for index, own_step, own_maps, rows in zip(
        chosen, steps, maps, np.split(inputs, CASES_PER_DRAW), strict=True
    ):
        pyramid = lessons.pyramids[index][int(random.random() < 1 / 3)]
        patches = read_patches(pyramid, own_step, own_maps, field_of_view(random, pyramid.box))
        rows[:, : -codes.shape[1]] = appearance.vary(patches)
    return inputs, offsets


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
