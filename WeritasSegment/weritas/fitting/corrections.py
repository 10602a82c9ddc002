"""What a user can say of the true outline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from weritas.arrays import Bools, Floats, Point
from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.fitting.choice import chosen_structures
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.surface_nets import surface_nets

CorrectionKind = Literal["boundary", "inside", "outside", "starts", "ends", "drawn", "stroke"]
END_KINDS = ("starts", "ends")
_LEAST_CROSSWISE = 4  # slices that a drawing one voxel thick must cross, to be taken for another plane


@dataclass(frozen=True)
class Correction:
    """One thing that the user says of the true outline.

    Attributes:
        point: RAS, mm. Of "starts", "ends" and "drawn", only its slice counts.
        structure: its name; by default the nearest one. Unnamed, "outside", "starts" and "ends" hold for all.
        kind: the point is on the "boundary", "inside" or "outside"; the structure "starts" or "ends" in its
            slice, at whichever end is nearer; the slice is "drawn"; or a "stroke" runs along the boundary.
        lines: RAS, mm: a stroke, or the closed outlines of a drawn slice. A hole runs the other way round.
    """

    point: Point
    structure: str = ""
    kind: CorrectionKind = "boundary"
    lines: tuple[tuple[Point, ...], ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in (kinds := get_args(CorrectionKind)):
            raise WeritasError(f"A correction's kind is one of {', '.join(kinds)}, not '{self.kind}'.")
        if np.shape(self.point) != (3,):
            raise WeritasError(f"A correction's point has three coordinates, not {np.size(self.point)}.")
        # As tuples, so that corrections compare and hash whatever they were given as.
        object.__setattr__(self, "point", as_points(self.point)[0])
        object.__setattr__(self, "lines", tuple(map(as_points, self.lines)))

    @classmethod
    def drawn(cls, outline: ArrayLike, structure: str = "") -> "Correction":
        """The whole of a structure in one slice: what lies within `outline` `(n, 3)`, RAS, mm."""
        return cls._along(outline, structure, "drawn", 3)

    @classmethod
    def stroke(cls, line: ArrayLike, structure: str = "") -> "Correction":
        """A piece of the true boundary, `(n, 3)`, RAS, mm, in any plane."""
        return cls._along(line, structure, "stroke", 2)

    @classmethod
    def _along(cls, line: ArrayLike, structure: str, kind: CorrectionKind, fewest: int) -> "Correction":
        if len(points := as_points(line)) < fewest:
            raise WeritasError(f"This line needs at least {fewest} points, but has {len(points)}.")
        return cls(points[0], structure, kind, (points,))

    @property
    def points(self) -> Floats:
        """`(n, 3)`, RAS, mm: those of its lines, or else its one point."""
        return np.array([point for line in self.lines for point in line] or [self.point], float)


def as_points(points: ArrayLike) -> tuple[Point, ...]:
    """From `(p, 3)`, or one point `(3,)`."""
    array = np.array(points, float)
    if array.size and (array.ndim > 2 or array.shape[-1:] != (3,)):
        raise WeritasError(f"Points must have the shape (points, 3), not {array.shape}.")
    return tuple((x, y, z) for x, y, z in array.reshape(-1, 3).tolist())


def meant_structures(structures: Sequence[Structure], name: str, kept: Sequence[int]) -> list[int]:
    """The indices, among those `kept`, of the structures that a correction with that `name` may be of."""
    named = chosen_structures(structures, [name] if name else [])
    if not (meant := [index for index in named if index in kept]):
        raise WeritasError(f"A correction is of '{name}', which is not being outlined.")
    return meant


def end_slices(view: View, slices: Sequence[int], structure: str = "") -> tuple[Correction, ...]:
    """That it starts and ends in these two, array indices along the slice axis. A single slice has none."""
    if view.dimensions == 2:
        return ()
    if len(slices) != 2 or not all(0 <= index < view.shape[0] for index in slices):
        raise WeritasError(f"The first and last slice must lie between 0 and {view.shape[0] - 1}.")
    first, last = (_middle_of(view, view.stored_slice(int(index))) for index in slices)
    return Correction(first, structure, "starts"), Correction(last, structure, "ends")


def drawn_slices(view: View, masks: dict[str, Bools]) -> tuple[Correction, ...]:
    """From masks `[k, j, i]` by structure: each slice in which any holds anything is the truth for all."""
    upright = {name: view.upright(mask).reshape(-1, *view.shape[-2:]) for name, mask in masks.items()}
    if (box := bounding_box(anything := np.any(list(upright.values()), axis=0))) is None:
        raise WeritasError("The drawn mask is empty.")
    slices, *sides = (side.stop - side.start for side in box)
    if slices >= _LEAST_CROSSWISE and min(sides) == 1:
        raise WeritasError(f"The mask is drawn across the slices. Draw on {view.plane} ones.")
    corrections = []
    for number in np.flatnonzero(anything.any(axis=(1, 2))).tolist():
        height = [number * view.spacing[0]][: view.dimensions - 2]
        for name, mask in upright.items():
            rings = _rings(Raster(mask[number], np.zeros(2), view.spacing[-2:]))
            lines = tuple(as_points(view.to_ras([[*height, *point] for point in ring])) for ring in rings)
            corrections.append(Correction(_middle_of(view, number), name, "drawn", lines))
    return tuple(corrections)


def _middle_of(view: View, number: int) -> Point:
    index = np.array([number, *(np.array(view.shape[-2:]) // 2)])[-view.dimensions :]
    return as_points(view.to_ras(index * view.spacing))[0]


def _rings(mask: Raster) -> list[Floats]:
    """Closed lines `(n, 2)` that wind round just the pixels of a mask."""
    shape, rings = surface_nets(mask, 0.5), []
    following = defaultdict(list)
    for start, end in shape.faces.tolist():
        following[start].append(end)
    for start in range(len(shape.points)):
        ring = [start]
        while following[ring[-1]]:
            ring.append(following[ring[-1]].pop())
        rings += [shape.points[ring[1:]]] * (len(ring) > 1)
    return rings
