"""Corrections in view coordinates, each of one structure, and which of them give way to others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Bools, Floats
from weritas.errors import WeritasError
from weritas.fitting.corrections import END_KINDS, Correction, CorrectionKind
from weritas.fitting.model import within
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import View
from weritas.shapes.curves import edge_lengths
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

_OVERRULED = "A point on a drawn slice, or beyond the first or last slice, changes nothing."
_END_SHARE = 0.25  # of a structure's slices: those at each end that one outside point can remove
_CORE = 0.5  # of the greatest depth within a slice


@dataclass(frozen=True, eq=False)
class Statement:
    """One correction of one structure.

    Attributes:
        points: `(p, d)`: its one point, or evenly spaced ones along its lines.
        slice: the number, in the view, of the slice of its point; 0 on a single slice.
        section: `[row, column]`, the mask of a drawn slice.
        structure: its index on the model's card.
    """

    kind: CorrectionKind
    points: Floats
    slice: int
    section: Bools | None = None
    structure: int = -1

    @classmethod
    def of(cls, correction: Correction, view: View, step: float) -> "Statement":
        """Of no structure yet. Lines get a point about every `step` mm."""
        kind, volume = correction.kind, view.dimensions == 3
        point = within(view, np.array([correction.point], float), "point")
        number = int(np.clip(np.rint(point[0, 0] / view.spacing[0]), 0, view.shape[0] - 1)) * volume
        if kind in END_KINDS and not volume:
            raise WeritasError("A single slice has no first and last slice.")
        if kind not in ("drawn", "stroke"):
            return cls(kind, point, number)
        lines = [within(view, np.array(line, float), "point") for line in correction.lines]
        if kind == "stroke":
            return cls(kind, np.vstack([_spaced(line, step) for line in lines] or [point]), number)
        if volume and any(np.abs(line[:, 0] / view.spacing[0] - number).max() > 0.51 for line in lines):
            raise WeritasError(f"A drawn outline must lie within one {view.plane} slice.")
        rings = [line[:, -2:] for line in lines]
        points = np.vstack(
            [np.zeros((0, 2)), *(_spaced(ring[[*range(len(ring)), 0]], step)[1:] for ring in rings)]
        )
        points = np.insert(points, 0, number * view.spacing[0], axis=1)[:, -view.dimensions :]
        return cls(kind, points, number, _section(rings, view))


@dataclass(frozen=True)
class End:
    """A structure has nothing beyond a slice in a `direction`, -1 or 1. If `reached`, it is in that one."""

    structure: int
    slice: int
    direction: int
    reached: bool = True

    def beyond(self, heights: Array) -> Bools:
        """Whether heights, in slices, lie past its outer face."""
        return np.asarray((heights - self.slice) * self.direction > 0.5 + 1e-3)


def reconciled(
    statements: Sequence[Statement], masks: Sequence[Bools], view: View
) -> tuple[list[Statement], list[End], tuple[str, ...]]:
    """The statements that stand, the ends that follow, and a note if a point came to nothing.

    `masks` are those of the automatic outline, upright.
    """
    drawn = {(own.structure, own.slice): own for own in statements if own.section is not None}
    with_ends = sorted({own.structure for own in statements if own.kind in END_KINDS})
    ends = [end for index in with_ends for end in ends_of(statements, index, masks[index])]
    stand, decided, overruled = list(drawn.values()), False, False
    for own in statements:
        if own.section is not None or own.kind in END_KINDS:
            decided = True
            continue
        stand.append(left := _standing(own, ends, set(drawn), view))
        overruled |= decided and not len(left.points)
    for own in stand:
        if own.kind == "outside" and view.dimensions == 3 and len(own.points):
            end = _surplus_end(own, masks[own.structure], view.spacing)
            if end and not _is_held_beyond(end, stand, ends, view.spacing[0]):
                ends.append(end)
    return stand, ends, (_OVERRULED,) * overruled


def ends_of(statements: Sequence[Statement], structure: int, mask: Bools) -> list[End]:
    """Those that the user set. `mask` is upright, and uncorrected."""
    own = [statement for statement in statements if statement.structure == structure]
    numbers = sorted(
        {statement.kind: statement.slice for statement in own if statement.kind in END_KINDS}.values()
    )
    filled = np.flatnonzero(mask.any(axis=(1, 2)))
    middle = filled.mean() if len(filled) else len(mask) / 2
    directions = [-1, 1] if len(numbers) == 2 else [1 if number > middle else -1 for number in numbers]
    return [End(structure, *pair) for pair in zip(numbers, directions, strict=True)]


def _surplus_end(statement: Statement, mask: Bools, spacing: Floats) -> End | None:
    """An outside point in the core of one of the outermost slices says that all of that slice is surplus."""
    filled, number = np.flatnonzero(mask.any(axis=(1, 2))), statement.slice
    if number not in filled or len(filled) < 1 / _END_SHARE:
        return None
    direction = 1 if number > filled.mean() else -1
    box = bounding_box(mask[number], margin=1)
    assert box is not None
    section = mask[number][box]
    if abs(filled[-(direction > 0)] - number) + 1 > _END_SHARE * len(filled) or ndimage.label(section)[1] > 1:
        return None
    depths = ndimage.distance_transform_edt(section, spacing[1:])
    pixel = statement.points[0, 1:] / spacing[1:] - [side.start for side in box]
    in_core = ndimage.map_coordinates(depths, pixel[:, None], order=0)[0] >= _CORE * depths.max()
    return End(statement.structure, number - direction, direction, reached=False) if in_core else None


def _standing(
    statement: Statement, ends: Sequence[End], drawn: set[tuple[int, int]], view: View
) -> Statement:
    """Without its points that lie beyond its structure's `ends`, or on a `drawn` structure and slice."""
    heights = statement.points[:, 0] / view.spacing[0] * (view.dimensions == 3)
    gone = np.array([(statement.structure, round(height)) in drawn for height in heights.tolist()], bool)
    for end in ends:
        if end.structure == statement.structure and statement.kind != "outside":
            gone |= end.beyond(heights)
    return replace(statement, points=statement.points[~gone])


def _is_held_beyond(end: End, statements: Sequence[Statement], ends: Sequence[End], thickness: float) -> bool:
    """Whether the user has said that the structure does lie beyond an end."""
    own = [
        s.points[:, 0] / thickness for s in statements if s.structure == end.structure and s.kind != "outside"
    ]
    own += [np.array([other.slice]) for other in ends if other.structure == end.structure and other.reached]
    return any(end.beyond(heights).any() for heights in own)


def _spaced(line: Floats, step: float) -> Floats:
    """Evenly spaced points along an open `line` `(n, d)`, with both its ends."""
    along = np.append(0, np.cumsum(edge_lengths(line)[:-1]))
    wanted = np.linspace(0, along[-1], int(along[-1] / step) + 2)
    return np.column_stack([np.interp(wanted, along, axis) for axis in line.T])


def _section(rings: Sequence[Floats], view: View) -> Bools:
    """`[row, column]`: the pixels that closed `rings` `(n, 2)`, mm, wind round."""
    parts = []
    for ring in rings:
        starts = np.arange(len(ring))
        parts.append(
            Shape(ring / view.spacing[-2:], np.column_stack([starts, np.roll(starts, -1)]), 0 * starts)
        )
    return fill(Shape.joined(parts), view.shape[-2:]) if parts else np.zeros(view.shape[-2:], bool)
