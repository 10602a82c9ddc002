"""The training cases as slices with corresponding contours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Bools, Floats, Ints
from weritas.core.cases import Example
from weritas.core.labels import Labels, Structure
from weritas.core.scan import Scan
from weritas.core.settings import Settings
from weritas.fitting.outliner import Landmarks
from weritas.geometry.boxes import size_of
from weritas.geometry.mirror import Mirror
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.methods.contours.slice_outliner import curve_through
from weritas.parallel import Tick
from weritas.shapes.contours import ContourSource, Masked, contour_source, correspondence, placed_outlines
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape
from weritas.training_data.examples import PreparedExample

_MOST_SLICES = 720  # shared among the volumes
_LEAST_SLICES_PER_CASE = 5
_STRETCH = 0.08


@dataclass(frozen=True, eq=False)
class TrainingSlice:
    """One slice, or its mirror image.

    Attributes:
        points: `(n, 2)`, its contours in view coordinates, mm.
        box: `(2, 2)`, the corners within the slice of the box round all of the case's structures.
        height: within the structure, from 0 to 1; 0.5 for a single slice.
        case: the index of the example.
        number: of the slice in the view; None for a single slice.
    """

    image: Raster
    points: Floats
    box: Floats
    height: float
    case: int
    patient: str
    number: int | None
    mirrored: bool

    @property
    def size(self) -> float:
        return float(size_of(np.ptp(self.box, axis=0)))

    @property
    def boxed(self) -> Floats:
        """`(n, 2)`: the points as fractions of the box, from its centre."""
        return (self.points - self.box.mean(axis=0)) / np.ptp(self.box, axis=0)


@dataclass(frozen=True, eq=False)
class SampledSlice:
    """A slice, and the factors `(2,)` by which its pixels are scaled when it is read."""

    slice: TrainingSlice
    zoom: Floats


@dataclass(frozen=True, eq=False)
class Traced:
    """One structure in all cases.

    Attributes:
        structure: the index of its mask in each example.
        representation: the mean Dice, over the cases, between its contours and its masks.
    """

    structure: int
    slices: Sequence[TrainingSlice]
    landmarks: Landmarks
    representation: float

    @property
    def size(self) -> float:
        """Of the usual box round all structures, within a slice, mm."""
        return float(np.exp(np.mean([np.log(one.size) for one in self.slices])))


def trace(
    examples: Sequence[PreparedExample],
    structures: Sequence[Structure],
    structure: int,
    settings: Settings,
    mirror: Mirror | None,
    tick: Tick,
) -> Traced:
    """One structure's slices. With a `mirror` that reverses the columns, its partner's mirror images too."""
    sources: list[ContourSource] = []
    unmatched = []
    for case, example in enumerate(examples):
        tick(0.3 * case / len(examples))
        whole, view = _uncut(example, structures), example.image.view
        placed = [number for number, _ in placed_outlines(whole, view, structures[structure].name)]
        for mirrored, drawn in enumerate([structure, mirror.partners[structure]] if mirror else [structure]):
            for number, height in _heights(example.masks[drawn], _MOST_SLICES // len(examples), placed):
                source = contour_source(whole, view, drawn, number)
                image = example.image.raster if number is None else example.image.slice(number)
                box = example.box[:, -2:]
                if mirrored and isinstance(source, Masked):
                    source, image, box = _mirrored(source, image, box)
                sources.append(source)
                unmatched.append(
                    TrainingSlice(
                        image, np.empty((0, 2)), box, height, case, example.patient, number, bool(mirrored)
                    )
                )
    matched = correspondence(sources, settings.landmarks, slide=not settings.as_written)
    slices = [replace(one, points=points) for one, points in zip(unmatched, matched.points, strict=True)]
    indices = matched.landmarks if len(matched.landmarks) else np.arange(matched.points.shape[1])
    return Traced(
        structure, slices, Landmarks(indices, matched.names), _representation(examples, structure, slices)
    )


def sampled_slices(
    slices: Sequence[TrainingSlice], count: int, size: float, paper_mode: bool, random: np.random.Generator
) -> list[SampledSlice]:
    """`count` of the slices, in random order, each scaled to the usual `size` and then stretched a little.

    In paper mode, slices are taken as they are, and once at most.
    """
    order = random.permutation(len(slices))
    if paper_mode:
        return [SampledSlice(slices[index], np.ones(2)) for index in order[:count]]
    return [
        SampledSlice(slices[index], slices[index].size / size * np.exp(random.normal(0, _STRETCH, 2)))
        for index in np.resize(order, count).tolist()
    ]


def _representation(
    examples: Sequence[PreparedExample], structure: int, slices: Sequence[TrainingSlice]
) -> float:
    by_case: list[list[Bools]] = [[] for _ in examples]
    for one in slices:
        if not one.mirrored:
            mask = examples[one.case].masks[structure]
            if one.number is not None:
                mask = mask.slice(one.number - mask.first_slice)
            curve = curve_through(one.points, np.zeros(len(one.points)))[0]
            filled = fill(Shape.from_contours([mask.to_index(curve)]), mask.values.shape)
            by_case[one.case].append(np.stack([filled, mask.values]))
    scores = np.array([dice(*np.stack(pairs, axis=1)) for pairs in by_case])
    if examples[0].masks[structure].values.ndim == 3:
        # The surface also fills any empty slices between the contours.
        held = [held_slices(example.masks[structure]) for example in examples]
        scores *= [2 * len(own) / (len(own) + np.ptp(own) + 1) for own in held]
    return float(scores.mean())


def start_error(departures: Floats, box_error: float) -> float:
    """How far the mean in a box that is off by `box_error` lies from contours with these `departures`."""
    return float(np.hypot(np.sqrt(np.mean(departures**2)), box_error))


def held_slices(mask: Raster) -> Ints:
    """The view's numbers of the slices that hold some of a volume's mask."""
    return np.flatnonzero(mask.values.any(axis=(1, 2))) + mask.first_slice


def _heights(mask: Raster, count: int, placed: Sequence[int | None]) -> Iterator[tuple[int | None, float]]:
    """The number and height of `count` evenly spread slices of a structure, and of those with landmarks."""
    if mask.values.ndim == 2:
        yield None, 0.5
        return
    held = held_slices(mask)
    spread = held[np.linspace(0, len(held) - 1, max(count, _LEAST_SLICES_PER_CASE)).round().astype(int)]
    for number in sorted({*spread, *set(held).intersection(placed)}):
        yield int(number), float((number - held[0] + 0.5) / (held[-1] - held[0] + 1))


def _mirrored(source: Masked, image: Raster, box: Floats) -> tuple[Masked, Raster, Floats]:
    """A slice with its columns reversed."""
    width = (source.mask.shape[1] - 1) * source.spacing[1]
    last = image.origin[1] + (image.values.shape[1] - 1) * image.spacing[1]
    return (
        Masked(source.mask[:, ::-1], source.spacing),
        Raster(image.values[:, ::-1], np.array([image.origin[0], width - last]), image.spacing),
        np.column_stack([box[:, 0], width - box[::-1, 1]]),
    )


def _uncut(example: PreparedExample, structures: Sequence[Structure]) -> Example:
    """The example's truth on its whole grid again, without the image."""
    view = example.image.view
    masks = np.zeros((len(structures), *view.grid.shape), bool)
    for whole, cut in zip(masks, example.masks, strict=True):
        first = np.rint(cut.origin / cut.spacing).astype(int)
        view.upright(whole)[tuple(map(slice, first, first + cut.values.shape))] = cut.values
    return Example(Scan(masks[0], view.grid), Labels(masks, view.grid, tuple(structures)), example.outlines)
