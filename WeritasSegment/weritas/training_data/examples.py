"""Training cases as the methods take them: measured, upright and normalised."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.cases import Case, Example, Outline
from weritas.core.labels import Structure
from weritas.core.nesting import DRAWN_INSIDE, coverage, nested
from weritas.errors import WeritasError
from weritas.features.prepared import PreparedImage, Scales, prepare
from weritas.geometry.boxes import bounding_box, size_of
from weritas.geometry.grid import Unit
from weritas.geometry.raster import Raster
from weritas.geometry.view import Plane, View, acquired_plane
from weritas.shapes.contours import Source, source_of
from weritas.stepping import finish


@dataclass(frozen=True)
class Survey:
    """What the training cases have in common. `overlapping` lists pairs of structures, by index."""

    structures: tuple[Structure, ...]
    dimensions: int
    plane: Plane
    unit: Unit
    phase: int | None
    scales: Scales
    overlapping: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class PreparedExample:
    """One training case, in view coordinates.

    Attributes:
        masks: one for each structure, with the scan's own voxels, all cut to the box round the structures.
        outlines: the placed landmarks, still in RAS; `image.view.from_ras` converts them.
        sources: for a single slice, what each structure's contour is made from.
    """

    name: str
    patient: str
    image: PreparedImage
    masks: tuple[Raster, ...]
    outlines: tuple[Outline, ...]
    sources: tuple[Source, ...]

    @property
    def box(self) -> Floats:
        """`(2, d)`: the low and high corner of the box round all structures, mm."""
        return self.masks[0].bounds


def typical_extent(examples: Sequence[PreparedExample]) -> Floats:
    """`(d,)`: the geometric mean of the sides of the cases' boxes, mm."""
    return np.exp(np.mean([np.log(np.ptp(example.box, axis=0)) for example in examples], axis=0))


def survey(cases: Iterable[tuple[str, Example]]) -> Survey:
    """Measure named cases one at a time, and refuse a mixture that one model cannot learn."""
    first: dict[str, tuple[str, object]] = {}
    planes: Counter[Plane | None] = Counter()
    phases: Counter[int | None] = Counter()
    lengths, covered = [], []
    for name, example in cases:
        grid, structures = example.scan.grid, example.labels.structures
        traits = {
            "number of dimensions": grid.dimensions,
            "unit of length": grid.unit,
            "structures": ", ".join(s.name for s in structures),
        }
        for trait, value in traits.items():
            other, expected = first.setdefault(trait, (name, value))
            if value != expected:
                raise WeritasError(f"Cases '{other}' and '{name}' differ in {trait}: {expected} and {value}.")
        planes[acquired_plane(grid)] += 1
        phases[example.scan.phase] += 1
        view = View.of(grid)
        masks = [mask.values for mask in _cut_masks(name, example, view)]
        sides = masks[0].shape * view.spacing
        thickness = [_thickness(mask, view.spacing) for mask in masks]
        lengths.append([float(size_of(sides)), view.spacing[-2:].mean(), *thickness])
        covered.append(coverage(masks))
    size, pixel, *thicknesses = map(float, np.median(lengths, axis=0))
    # Outlines drawn side by side overlap by a sliver without meaning to.
    overlaps = np.mean([np.maximum(own, own.T) for own in covered], axis=0)
    pairs = np.argwhere(np.triu(overlaps > 0.02, 1))
    return Survey(
        nested(structures, np.mean(covered, axis=0), DRAWN_INSIDE),
        grid.dimensions,
        planes.most_common(1)[0][0] or "axial",
        grid.unit,
        next((phase for phase, _ in phases.most_common() if phase is not None), None),
        Scales(size, min(thicknesses), pixel),
        tuple((int(a), int(b)) for a, b in pairs),
    )


def prepared_example(case: Case, common: Survey) -> PreparedExample:
    """Read and normalise one case."""
    example = case.load()
    try:
        image = finish(prepare(example.scan, common.plane, common.scales))
    except WeritasError as error:
        raise WeritasError(f"Case '{case.name}': {error}") from error
    masks = _cut_masks(case.name, example, image.view)
    sources = [source_of(example, image.view, n) for n in range(len(masks))] if common.dimensions == 2 else []
    return PreparedExample(case.name, case.patient, image, masks, example.outlines, tuple(sources))


def _cut_masks(name: str, example: Example, view: View) -> tuple[Raster, ...]:
    """Each structure without its stray specks, cut to the box round them all."""
    whole = [view.upright(mask) for mask in example.labels.masks]
    for mask, structure in zip(whole, example.labels.structures, strict=True):
        if not mask.any():
            raise WeritasError(f"Case '{name}' has an empty mask for structure '{structure.name}'.")
    rough = bounding_box(np.logical_or.reduce(whole)) or ()
    masks = [without_specks(mask[rough]) for mask in whole]
    tight = bounding_box(np.logical_or.reduce(masks)) or ()
    origin = np.array([a.start + b.start for a, b in zip(rough, tight, strict=True)]) * view.spacing
    return tuple(Raster(mask[tight].copy(), origin, view.spacing) for mask in masks)


def without_specks(mask: Bools) -> Bools:
    """The pieces of a mask that training learns: those over 2% of the largest."""
    pieces, _ = ndimage.label(mask, np.ones((3,) * mask.ndim))
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return (sizes > 0.02 * sizes.max())[pieces]


def _thickness(mask: Bools, spacing: Floats) -> float:
    faces = [np.count_nonzero(np.diff(np.pad(mask, 1), axis=axis)) for axis in range(mask.ndim)]
    # Voxel faces overstate a round boundary by a known factor.
    surface = (faces / spacing).sum() / (1.5 if mask.ndim == 3 else 4 / np.pi)
    return float(np.count_nonzero(mask) / surface)
