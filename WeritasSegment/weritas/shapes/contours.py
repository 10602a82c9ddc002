"""Corresponding points round one structure in many slices, from masks or from placed landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats, Ints
from weritas.core.cases import Example
from weritas.errors import WeritasError
from weritas.geometry.view import View
from weritas.shapes.anchors import Anchored, Placed, anchored_outlines
from weritas.shapes.curves import (
    arc_positions,
    closed_curve,
    equally_spaced,
    points_at,
    signed_area,
)
from weritas.shapes.fill import fill
from weritas.shapes.matching import matched_positions, normalised
from weritas.shapes.shape import Shape

MIN_POINTS = 24
COUNTS = (MIN_POINTS, 32, 40, 48, 64, 80, 96)
DENSE = 192
LOST_AREA = 0.015


@dataclass(frozen=True, eq=False)
class Masked:
    """An upright mask `[row, column]`, and its pixel size `(2,)` in mm."""

    mask: Bools
    spacing: Floats


ContourSource = Masked | Placed


@dataclass(frozen=True, eq=False)
class Correspondence:
    """One structure's contour in every source.

    Attributes:
        points: `(cases, n, 2)`, view coordinates, mm. All run one way: as placed, or else anticlockwise.
        landmarks: `(k,)`, which of the `n` are the user's landmarks, in order. Empty where there are none.
        names: of those landmarks; "1", "2", ... where the user gave none.
    """

    points: Floats
    landmarks: Ints
    names: tuple[str, ...]


def contour_source(example: Example, view: View, structure: int, number: int | None = None) -> ContourSource:
    """The landmarks placed round a structure, or else its mask. `number` is the view's slice of a volume."""
    mask = view.upright(example.labels.masks[structure])
    masked = Masked(mask if view.dimensions == 2 else mask[number], view.spacing[-2:])
    outlines = placed_outlines(example, view, example.labels.structures[structure].name)
    found = [placed for on, placed in outlines if on in (None, number)]
    if not found:
        return masked
    placed = max(found, key=lambda placed: abs(signed_area(placed.points)))
    # A mask that is not just the filled curve was drawn too, and knows the edge between the landmarks.
    filled = fill(Shape.from_contours([closed_curve(placed.points / masked.spacing)]), masked.mask.shape)
    if (
        len(found) == 1
        and np.count_nonzero(filled != masked.mask) > 0.01 * filled.sum()
        and masked.mask.any()
    ):
        return replace(placed, edge=outline_of(masked))
    return placed


def placed_outlines(example: Example, view: View, structure: str) -> list[tuple[int | None, Placed]]:
    """A structure's outlines that lie on the view's slices, each with its slice; None in a single slice."""
    found: list[tuple[int | None, Placed]] = []
    for outline in example.outlines:
        if outline.structure == structure:
            points = view.from_ras(outline.points)
            heights = points[:, 0] / view.spacing[0]
            if view.dimensions == 2:
                found.append((None, Placed(points, outline.names)))
            elif np.ptp(heights) <= 0.5:
                found.append((round(float(heights.mean())), Placed(points[:, 1:], outline.names)))
    return found


def correspondence(
    sources: Sequence[ContourSource], count: int | None = None, *, slide: bool = True
) -> Correspondence:
    """Give every source the same points, so that point n is the same place on each.

    `count` is the number of points; None derives it from the shapes. Landmarks are never dropped or moved:
    a larger `count` puts equally spaced points between them, and a smaller one has no effect.
    Without landmarks the points start equally spaced, and with `slide` shift a little to meet like corners.
    """
    anchored, names = anchored_outlines({n: s for n, s in enumerate(sources) if isinstance(s, Placed)})
    if not anchored:
        return Correspondence(
            _resampled([outline_of(s) for s in sources], count, slide), np.zeros(0, int), ()
        )

    if len(anchored) < len(sources):
        free = [index for index in range(len(sources)) if index not in anchored]
        adopted = _adopted([outline_of(sources[index]) for index in free], list(anchored.values()))
        anchored.update(zip(free, adopted, strict=True))
    rings = [anchored[index] for index in range(len(sources))]
    if count is None:
        count = len(names) if len(names) >= MIN_POINTS else _enough(_filled_in(rings, DENSE)[0])
    return Correspondence(*_filled_in(rings, count), names)


def outline_of(source: ContourSource) -> Floats:
    """`(m, 2)`, anticlockwise: the curve through landmarks, or the edge of a mask's largest piece."""
    ring = source.curve() if isinstance(source, Placed) else _traced(source)
    return ring if signed_area(ring) >= 0 else ring[::-1]


def _traced(source: Masked) -> Floats:
    from skimage.measure import find_contours

    boxes = ndimage.find_objects(np.asarray(source.mask, bool).view(np.uint8))
    if not boxes:
        raise WeritasError("An empty mask has no outline.")
    # The margin closes an outline that touches the image's edge. A hole is always smaller than its piece.
    rings = find_contours(np.pad(source.mask[boxes[0]] != 0, 1), 0.5, fully_connected="high")
    ring = max(rings, key=lambda ring: abs(signed_area(ring)))[:-1]
    # Stair steps would lengthen diagonal edges. Adding back the smoothed residue keeps tips from shrinking.
    smooth = ndimage.gaussian_filter1d(ring, 1.5, axis=0, mode="wrap")
    smooth += ndimage.gaussian_filter1d(ring - smooth, 1.5, axis=0, mode="wrap")
    return (smooth + [side.start - 1 for side in boxes[0]]) * source.spacing


def _resampled(outlines: Sequence[Floats], count: int | None, slide: bool) -> Floats:
    positions = matched_positions(np.array([equally_spaced(ring, DENSE) for ring in outlines]), slide=slide)
    if count is None:
        count = _enough(np.array([points_at(r, p) for r, p in zip(outlines, positions, strict=True)]))
    wanted = np.arange(count) / count
    return np.array([points_at(r, _looked_up(p, wanted)) for r, p in zip(outlines, positions, strict=True)])


def _looked_up(positions: Floats, wanted: Floats) -> Floats:
    """The match, on one ring, of the places `wanted` round the reference."""
    known = np.linspace(0, 1, len(positions) + 1)
    return np.interp(wanted, known, np.append(positions, positions[0] + 1))


def _enough(dense: Floats) -> int:
    """The fewest points whose polygons lose little of the area of rings `(cases, m, 2)`."""
    sample = dense[:: len(dense) // 100 + 1]
    for count in COUNTS:
        lost = []
        for ring in sample:
            corners = np.linspace(0, len(ring), count + 1).round().astype(int)
            segment = np.searchsorted(corners, np.arange(len(ring)), side="right") - 1
            first = ring[corners[segment]]
            chord, offset = ring[corners[segment + 1] % len(ring)] - first, ring - first
            strips = (
                np.abs(chord[:, 0] * offset[:, 1] - chord[:, 1] * offset[:, 0]) / np.diff(corners)[segment]
            )
            lost.append(strips.sum() / max(abs(signed_area(ring)), 1e-9))
        if np.mean(lost) <= LOST_AREA:
            break
    return count


def _filled_in(rings: Sequence[Anchored], count: int) -> tuple[Floats, Ints]:
    """`(cases, count, 2)`, equally spaced between landmarks, and the landmarks' indices."""
    gaps = np.mean([ring.gaps for ring in rings], axis=0)
    steps = np.ones(len(gaps), int)
    for _ in range(count - len(gaps)):
        steps[(gaps / steps).argmax()] += 1
    gap = np.repeat(np.arange(len(gaps)), steps)
    along = np.concatenate([np.arange(n) / n for n in steps])
    points = np.array([points_at(r.ring, r.positions[gap] + along * r.gaps[gap]) for r in rings])
    return points, np.cumsum(steps) - steps


def _adopted(outlines: Sequence[Floats], examples: Sequence[Anchored]) -> list[Anchored]:
    """Put the examples' landmarks on outlines that have none."""
    dense, landmarks = _filled_in(examples, DENSE)
    mean = normalised(dense).mean(axis=0)
    reference = np.column_stack([mean.real, mean.imag])
    wanted = arc_positions(reference)[landmarks]
    rings = outlines if signed_area(reference) >= 0 else [ring[::-1] for ring in outlines]
    positions = matched_positions(
        np.array([equally_spaced(ring, DENSE) for ring in rings]), equally_spaced(reference, DENSE)
    )
    return [Anchored(ring, _looked_up(p, wanted)) for ring, p in zip(rings, positions, strict=True)]
