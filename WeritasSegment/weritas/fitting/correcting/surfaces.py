"""The surfaces that corrections move, and which of them each correction speaks of."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.labels import ancestors
from weritas.fitting.correcting.bending import Evidence
from weritas.fitting.correcting.depth import DepthMap, lattice_in, reach_of
from weritas.fitting.correcting.statements import End, Statement
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.geometry.view import View

_ROOM = 1.3  # reaches of lattice round a wall


class Surfaces:
    """Each structure's wall, and the border of each inner structure that has `logits`, before any correction.

    A surface has its structure's index. A remainder has none of its own.
    """

    def __init__(self, model: Model, view: View, walls: Boundary, logits: Mapping[int, Raster]) -> None:
        self.reach = reach_of(model.scales)
        self._view, self._walls, self._logits = view, walls, logits
        self._structures, self._wall_count = model.card.structures, model.shape_count
        self._made: dict[tuple[int, bool], tuple[Floats, DepthMap]] = {}

    def at(self, index: int, points: Sequence[Floats] = ()) -> DepthMap:
        """On a lattice with room round its wall, and round `points`."""
        wall = self._walls.only([self._bounds(index)[0][0]])
        outwards = np.array([[-self.reach], [self.reach]])
        box = usual = box_round(wall.shape.points) + _ROOM * outwards
        if len(points):  # It grows in whole steps, so that dragging a point seldom makes it anew.
            wanted = box_round(np.array(points)) + outwards / 2
            box = usual + np.ceil((wanted - usual) / outwards).clip(0) * outwards
        key = index, np.array_equal(box, usual)
        if key not in self._made or not np.array_equal(self._made[key][0], box):
            lattice = lattice_in(self._view, box, self.reach)
            if index in self._logits:
                self._made[key] = box, DepthMap.of_logits(self._logits[index], lattice, self.reach)
            else:
                self._made[key] = box, DepthMap.of_wall(wall, lattice, self.reach)
        return self._made[key][1]

    def distance(self, index: int, statement: Statement) -> float:
        """How far a statement lies from a structure's boundary, on average; from its core, if "inside"."""
        points = statement.points
        depths = [self._depths(surface, points) * sign for surface, sign in self._bounds(index)]
        depth = np.min(depths, axis=0)
        return float((-depth if statement.kind == "inside" else np.abs(depth)).mean())

    def _depths(self, surface: int, points: Floats) -> Floats:
        """`(p,)`, mm, also of points beyond the surface's lattice."""
        depth = self.at(surface).depth
        return depth.sample(points) - np.linalg.norm(points - points.clip(*depth.bounds), axis=1)

    def _bounds(self, index: int) -> list[tuple[int, int]]:
        """The surfaces that bound a structure, each with 1 if it lies inside that, or else -1."""
        if index < self._wall_count:
            return [(index, 1)]
        parent = ancestors(self._structures, index)[0]
        siblings = [n for n in self._logits if ancestors(self._structures, n)[0] == parent]
        return self._bounds(parent) + ([(index, 1)] if index in self._logits else [(n, -1) for n in siblings])

    def evidence(self, statements: Sequence[Statement], ends: Sequence[End]) -> dict[int, Evidence]:
        """What the statements say of each surface."""
        evidence: dict[int, Evidence] = defaultdict(Evidence)
        drawn = {(own.structure, own.slice): own.section for own in statements if own.section is not None}
        for own in (own for own in statements if len(own.points)):
            points, bounds = own.points, self._bounds(own.structure)
            if own.kind == "inside":
                for surface, sign in bounds + [(n, 1) for n in ancestors(self._structures, own.structure)]:
                    (evidence[surface].inside if sign > 0 else evidence[surface].outside).extend(points)
                continue
            wall = drawn.get((bounds[0][0], own.slice)) if own.section is not None else None
            if len(bounds) > 1 and wall is not None:  # The wall is drawn too, so only the rest is news.
                points, bounds = points[_well_inside(wall, points, self._view.spacing)], bounds[1:]
            # A structure's boundary is that of the surface within which it lies least deep.
            depths = (
                [self._depths(n, points) * sign for n, sign in bounds] if len(bounds) > 1 else [points[:, 0]]
            )
            for point, nearest in zip(points, np.argmin(depths, axis=0), strict=True):
                surface, sign = bounds[nearest]
                known = evidence[surface]
                sides = known.outside if sign > 0 else known.inside
                {"drawn": known.lines, "outside": sides}.get(own.kind, known.clicks).append(point)
        for end in ends:
            if end.reached and end.structure < self._wall_count:
                height = (end.slice + end.direction / 2) * self._view.spacing[0]
                evidence[end.structure].ends[end.direction] = height
        return evidence


def _well_inside(section: Bools, points: Floats, spacing: Floats) -> Bools:
    """`(p,)`: whether the pixels all round each point `(p, d)` belong to a `section` `[row, column]`."""
    corners = points[:, -2:] + 1.5 * spacing[-2:] * np.array([[[-1, -1]], [[-1, 1]], [[1, -1]], [[1, 1]]])
    return Raster(section.astype(np.float32), np.zeros(2), spacing[-2:]).sample(corners).min(axis=0) > 0.5
