"""Training the networks that regress the offset to the boundary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from weritas.arrays import Floats
from weritas.features.patches import PatchLayout
from weritas.features.pyramid import Pyramid
from weritas.geometry.raster import Raster
from weritas.methods.cascade.regressor import Regressor, RegressorInputs, frames, mean_places, position_codes
from weritas.nn.losses import LaplaceLoss
from weritas.nn.network import Network
from weritas.nn.training import train_mlp
from weritas.parallel import Tick
from weritas.shapes.shape import Shape
from weritas.training_data.augmentation import (
    CASES_PER_DRAW,
    Appearance,
    false_edges,
    field_of_view,
    mirror_signs,
    some_cases,
    turns,
)
from weritas.training_data.examples import PreparedExample
from weritas.training_data.other_tissues import with_other_tissues
from weritas.training_data.rota import Rota, training_length

# A near and a wide patch of intensity, and one of roughness. In a volume the wide one lacks its long edges.
INPUTS = {
    2: RegressorInputs(
        (PatchLayout((13, 9), (1, 1.3), 1), PatchLayout((13, 11), (3, 3.5), 3)),
        (PatchLayout((9, 5), (2, 3), 1),),
    ),
    3: RegressorInputs(
        (PatchLayout((9, 3, 3), (1, 2, 2), 1), PatchLayout((9, 5, 5), (3.9, 6.3, 6.3), 3, (100, 16, 16))),
        (PatchLayout((7, 3, 3), (2, 4, 4), 1),),
    ),
}
_EXAMPLES = {2: 800_000, 3: 2_800_000}
_HIDDEN = {2: (128, 64, 64, 64), 3: (160, 96, 64, 64)}
_PER_CASE = 192
_SPREAD = 2.0  # of the displacements from the boundary, in steps
_SLIDE = 0.7  # of the displacements along a contour, against those across it


def _smooth_normals(shape: Shape) -> Floats:
    """`(n, d)`: normals as a fit would have them, without the steps of the mask."""
    neighbours, points = shape.neighbour_mean(), shape.points
    for _ in range(4):
        points = (points + neighbours @ points) / 2
    return shape.at(points).normals()


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training cases, in view coordinates.

    Attributes:
        regressor: its steps, inputs and mirror are those to train for.
        size: of a typical organ, mm.
        boundaries: `(cases, n, 3d)`: each point's position, normal, and place on the mean shape.
        zooms: `(cases,)`, of each case's patches.
        invention: the strength of `with_other_tissues`, from 0 to 1.
    """

    regressor: Regressor
    mean: Shape
    examples: Sequence[PreparedExample]
    size: float
    boundaries: Floats
    zooms: Floats
    invention: float

    @classmethod
    def of(
        cls,
        regressor: Regressor,
        mean: Shape,
        examples: Sequence[PreparedExample],
        size: float,
        shapes: Sequence[Shape],
        invention: float,
    ) -> "TrainingData":
        boundaries = np.array([np.hstack([s.points, _smooth_normals(s), mean_places(mean)]) for s in shapes])
        zooms = np.array([regressor.inputs.zoom(shape, mean) for shape in shapes])
        return cls(regressor, mean, examples, size, boundaries, zooms, invention)

    def pyramid(self, example: PreparedExample, image: Raster) -> Pyramid:
        """With just the levels that the regressor reads, at its stages and between them."""
        inputs, steps = self.regressor.inputs, self.regressor.steps
        pyramid, between = (
            Pyramid(image, example.box, steps[-1]),
            steps[0] * (steps[-1] / steps[0]) ** np.linspace(0, 1, 8),
        )
        pyramid.keep_only(
            (step * patch.pixel, roughness) for step in between for patch, roughness in inputs.patches
        )
        return pyramid


def train_regressor(
    data: TrainingData, effort: float, start: Network | None, random: np.random.Generator, tick: Tick
) -> Network:
    """One of a regressor's networks, afresh or from `start`."""
    inputs, dimensions = data.regressor.inputs, data.mean.points.shape[1]
    rows = int(_EXAMPLES[dimensions] * effort * training_length(data.examples))
    offsets, intensities = inputs.points, inputs.intensities
    edges = false_edges(random, offsets[:intensities], min(rows // 20 + 1, 4096))
    appearance = Appearance(random, offsets, np.pad(edges, ((0, 0), (0, len(offsets) - intensities))))
    widths = (*_HIDDEN[dimensions], 4 if dimensions == 2 else 2)
    rota = Rota(data.examples, data.size, data.pyramid, random)
    return train_mlp(
        lambda _: _sample(data, rota, appearance, random),
        LaplaceLoss(),
        widths,
        rows,
        random,
        rota.following(tick),
        start,
    )


def _sample(
    data: TrainingData, rota: Rota[Pyramid], appearance: Appearance, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Patches at points displaced from the boundary in warped scans, and the offsets back, in steps."""
    regressor, mean, mirror = data.regressor, data.mean, data.regressor.mirror
    dimensions = mean.points.shape[1]
    count = CASES_PER_DRAW * _PER_CASE
    shape = (count, dimensions)
    chosen = rota.on_duty[some_cases(random, len(rota.on_duty))]
    fineness = random.permutation(np.linspace(-0.1, 1.1, CASES_PER_DRAW).clip(0, 1))
    steps = regressor.steps[0] * (regressor.steps[-1] / regressor.steps[0]) ** fineness
    cases, step = np.repeat(chosen, _PER_CASE), np.repeat(steps, _PER_CASE)[:, None, None]

    faces = mean.faces[random.integers(len(mean.faces), size=count)]
    blend = random.dirichlet(np.ones(dimensions), (count, 1))
    points, normals, places = np.split((blend @ data.boundaries[cases[:, None], faces])[:, 0], 3, axis=1)
    signs, owners = mirror_signs(random, count, dimensions, mirror), mean.structure_index[faces[:, 0]]
    if mirror:
        owners = np.where(signs[:, mirror.axis] < 0, np.array(mirror.partners)[owners], owners)

    # Rows of `warps` are the axes of an augmented scan, as they lie in the real one.
    sizes = np.exp(random.normal(0, 0.14, (count, 1)) + random.normal(0, 0.12, shape))
    warps = (sizes * signs)[:, :, None] * turns(random, count, dimensions, 10)
    tilted = _unit(_unit(np.einsum("mde,me->md", warps, normals)) + random.normal(0, 0.15, shape))
    axes = frames(tilted) @ warps * step * data.zooms[cases, None, None]
    bends = step * random.normal(0, 0.01, (count, dimensions * (dimensions + 1) // 2, dimensions))
    bends[:, 0] = 0  # bending the normal itself would move the boundary off its target
    # A point on a contour also learns the way along it, which keeps landmarks on their anatomy.
    spreads = _SPREAD * np.array([1, _SLIDE] if dimensions == 2 else [1])
    offsets = random.laplace(0, 0.5**0.5, (count, len(spreads))).clip(-3.5, 3.5) * spreads
    centres = points - np.einsum("mk,mkd->md", offsets, axes[:, : len(spreads)])

    places = places * signs + random.normal(0, 0.3, shape)
    codes = position_codes(
        places, tilted, owners, mean.structure_index[-1] + 1, np.repeat(fineness, _PER_CASE)
    )
    inputs, layout = [], regressor.inputs

    def varied(depths: Floats, radius: float, patches: Floats) -> Floats:
        if data.invention:
            patches = with_other_tissues(
                random, patches, layout.points, depths, radius, layout.intensities, data.invention
            )
        return appearance.vary(patches)

    for number, case in enumerate(chosen):
        pyramid, rows = rota.source(case), slice(number * _PER_CASE, (number + 1) * _PER_CASE)
        parts = (own[rows] for own in (centres, axes, codes, bends))
        visible = field_of_view(random, pyramid.box)
        augment = partial(varied, offsets[rows, 0], float(data.size / 2 / steps[number]))
        read = partial(layout.read, visible=visible, augment=augment)
        inputs.append(read(pyramid, steps[number], *parts))
    return np.concatenate(inputs), offsets


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
