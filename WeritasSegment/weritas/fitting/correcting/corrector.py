"""From an automatic outline and the user's corrections to a result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.labels import ancestors
from weritas.features.prepared import PreparedImage
from weritas.fitting.assembly import assemble, fill_inner, filled_walls
from weritas.fitting.correcting.bending import Evidence, bent
from weritas.fitting.correcting.depth import DepthMap, lattice_in, reach_of, resampled_like
from weritas.fitting.correcting.landmarks import landmarks_on
from weritas.fitting.correcting.statements import End, Statement, ends_of, standing, surplus_end
from weritas.fitting.correcting.voxels import MaskEditor
from weritas.fitting.corrections import END_KINDS, Correction, meant_structures
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.fitting.result import Result
from weritas.geometry.boxes import bounding_box, box_round
from weritas.geometry.raster import Raster
from weritas.shapes.shape import Shape

_LINE_STEP = 0.35  # reaches between the points that stand for a line
_ROOM = 1.3  # reaches of lattice round a wall
_OVERRULED = "A point on a drawn slice, or beyond the first or last slice, changes nothing."


class Corrector:
    """Keeps what all corrections of one automatic outline share. A result depends on its corrections alone.

    A *surface* is a structure's wall, or the border of an inner structure that has `logits`. It has that
    structure's index. A remainder has none of its own.
    """

    def __init__(
        self,
        model: Model,
        image: PreparedImage,
        walls: Boundary,
        logits: Sequence[Raster],
        kept: Sequence[int],
    ) -> None:
        self.walls = walls
        self._model, self._image, self._view, self._kept = model, image, image.view, kept
        self._logits = dict(zip(model.interior.structures if model.interior else (), logits, strict=True))
        self._structures, self._reach = model.card.structures, reach_of(model.scales)
        self._surfaces: dict[int, tuple[Floats, DepthMap]] = {}

    @cached_property
    def uncorrected(self) -> Result:
        return assemble(self._model, self._image, self.walls, self._logits, self._automatic, self._kept)

    def result(self, corrections: Sequence[Correction]) -> Result:
        """Drawn slices overrule the ends, and both overrule points."""
        if not corrections:
            return self.uncorrected
        given = [self._statements(correction) for correction in corrections]
        statements, ends, notes = self._reconciled([own for group in given for own in group])
        evidence = self._evidence(statements, ends)
        before = {index: self._surface(index, own.points) for index, own in evidence.items()}
        after = {index: bent(before[index], own, self._image.raster) for index, own in evidence.items()}
        masks, logits = self._automatic.copy(), dict(self._logits)
        upright = [self._view.upright(mask) for mask in masks]
        for index in sorted(after):
            if index in logits:
                voxels = Raster(upright[index], 0 * self._view.spacing, self._view.spacing)
                logits[index] = _moved_logits(logits[index], before[index].depth, after[index].depth, voxels)
            else:
                self._move_wall(upright, index, before[index].depth, after[index].depth)
        fill_inner(self._model, self._image, masks, logits)
        volumes = [mask[None] if mask.ndim == 2 else mask for mask in upright]
        MaskEditor(volumes, self._structures, self._model.overlapping, self._view.spacing).obey(
            statements, ends
        )
        result = assemble(
            self._model, self._image, self._walls_round(masks, after), logits, masks, self._kept
        )
        applied = tuple(
            replace(own, structure=self._structures[group[0].structure].name) if len(group) == 1 else own
            for own, group in zip(corrections, given, strict=True)
        )
        landmarks = landmarks_on(self.uncorrected, result.labels, self._view)
        # Nothing tells a right correction from a wrong one, so none makes the result surer.
        return replace(
            result,
            confidence=min(result.confidence, self.uncorrected.confidence),
            confidences=tuple(map(min, result.confidences, self.uncorrected.confidences)),
            corrections=applied,
            landmarks=landmarks,
            notes=notes,
        )

    @cached_property
    def _automatic(self) -> Bools:
        """`[structure, k, j, i]`."""
        masks = filled_walls(self._model, self._image, self.walls.shape)
        fill_inner(self._model, self._image, masks, self._logits)
        return masks

    def _root(self, index: int) -> int:
        """The wall that is, or holds, a structure."""
        return index if index < self._model.shape_count else ancestors(self._structures, index)[-1]

    def _surface(self, index: int, points: Sequence[Floats] = ()) -> DepthMap:
        """The uncorrected surface, on a lattice with room round its wall and round `points`."""
        wall, reach = self.walls.only([self._root(index)]), self._reach
        outwards = np.array([[-reach], [reach]])
        box = box_round(wall.shape.points) + _ROOM * outwards
        if len(points):  # It grows in whole steps, so that dragging a point seldom makes it anew.
            wanted = box_round(np.array(points)) + outwards / 2
            box += np.ceil((wanted - box) / outwards).clip(0) * outwards
        if index not in self._surfaces or not np.array_equal(self._surfaces[index][0], box):
            lattice = lattice_in(self._view, box, reach)
            self._surfaces[index] = (
                box,
                (
                    DepthMap.of_logits(self._logits[index], lattice, reach)
                    if index in self._logits
                    else DepthMap.of_wall(wall, lattice, reach)
                ),
            )
        return self._surfaces[index][1]

    def _statements(self, correction: Correction) -> list[Statement]:
        """One for each structure that it is of."""
        statement = Statement.of(correction, self._view, _LINE_STEP * self._reach)
        meant = meant_structures(self._structures, correction.structure, self._kept)
        if statement.kind not in ("boundary", "stroke"):
            meant = [index for index in meant if not {*ancestors(self._structures, index)} & {*meant}]
        if len(meant) > 1 and statement.kind not in ("outside", *END_KINDS) and len(statement.points):
            # Of equals, a wall comes before the structures that it bounds, and a remainder last.
            meant.sort(key=lambda index: self._structures[index].remainder)
            meant = [min(meant, key=lambda index: self._distance(index, statement))]
        return [replace(statement, structure=index) for index in meant]

    def _distance(self, index: int, statement: Statement) -> float:
        """How far a statement lies from a structure's boundary, on average; from its core, if "inside"."""
        points = statement.points
        depths = [self._depths(surface, points) * sign for surface, sign in self._bounds(index)]
        depth = np.min(depths, axis=0)
        return float((-depth if statement.kind == "inside" else np.abs(depth)).mean())

    def _depths(self, surface: int, points: Floats) -> Floats:
        """`(p,)`, mm, also of points beyond the surface's lattice."""
        depth = self._surface(surface).depth
        return depth.sample(points) - np.linalg.norm(points - points.clip(*depth.bounds), axis=1)

    def _bounds(self, index: int) -> list[tuple[int, int]]:
        """The surfaces that bound a structure, each with 1 if it lies inside that, or else -1."""
        if index < self._model.shape_count:
            return [(index, 1)]
        parent = ancestors(self._structures, index)[0]
        siblings = [n for n in self._logits if ancestors(self._structures, n)[0] == parent]
        return self._bounds(parent) + ([(index, 1)] if index in self._logits else [(n, -1) for n in siblings])

    def _reconciled(self, statements: list[Statement]) -> tuple[list[Statement], list[End], tuple[str, ...]]:
        """The statements that stand, the ends that follow, and a note if a point came to nothing."""
        view = self._view
        drawn = {(own.structure, own.slice): own for own in statements if own.section is not None}
        masks = [view.upright(mask) for mask in self._automatic]
        with_ends = sorted({own.structure for own in statements if own.kind in END_KINDS})
        ends = [end for index in with_ends for end in ends_of(statements, index, masks[index])]
        stand, decided, overruled = list(drawn.values()), False, False
        for own in statements:
            if own.section is not None or own.kind in END_KINDS:
                decided = True
                continue
            stand.append(left := standing(own, ends, set(drawn), view))
            overruled |= decided and not len(left.points)
        for own in stand:
            if own.kind == "outside" and view.dimensions == 3 and len(own.points):
                end = surplus_end(own, masks[own.structure], view.spacing)
                if end and not _is_held_beyond(end, stand, ends, view.spacing[0]):
                    ends.append(end)
        return stand, ends, (_OVERRULED,) * overruled

    def _evidence(self, statements: Sequence[Statement], ends: Sequence[End]) -> dict[int, Evidence]:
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
                {"boundary": known.clicks, "outside": sides}.get(own.kind, known.lines).append(point)
        for end in ends:
            if end.reached and end.structure < self._model.shape_count:
                height = (end.slice + end.direction / 2) * self._view.spacing[0]
                evidence[end.structure].ends[end.direction] = height
        return evidence

    def _move_wall(self, masks: Sequence[Bools], index: int, before: Raster, after: Raster) -> None:
        """Change the upright `masks` just where a wall has moved, and only in the way that it moved."""
        spacing, (first, stop), mask = self._view.spacing, self._image.content, masks[index]
        shift = replace(after, values=after.values - before.values)
        swept = (shift.values != 0) & (np.abs(before.values) < np.abs(shift.values) + after.spacing.max())
        if cells := bounding_box(swept, margin=1):
            low, high = np.rint(shift.part(cells).bounds / spacing).astype(int).clip(first, stop - 1)
            part = Raster(mask, 0 * spacing, spacing).part(tuple(map(slice, low, high + 1)))
            inside, moved = resampled_like(after, part) > 0, resampled_like(shift, part)
            np.copyto(part.values, inside, where=np.where(inside, moved > 0, moved < 0))
        for other in range(self._model.shape_count):
            if other != index and (min(index, other), max(index, other)) not in self._model.overlapping:
                masks[other][mask] = False

    def _walls_round(self, masks: Bools, moved: dict[int, DepthMap]) -> Boundary:
        """The walls, made anew for each structure whose mask has changed."""
        view, parts = self._view, []
        for index in range(self._model.shape_count):
            if index not in moved and np.array_equal(masks[index], self._automatic[index]):
                parts.append(self.walls.only([index]))
            else:
                mask = Raster(view.upright(masks[index]), 0 * view.spacing, view.spacing)
                parts.append((moved.get(index) or self._surface(index)).boundary(mask))
        return Boundary(
            Shape.joined([own.shape for own in parts]), np.concatenate([own.error for own in parts])
        )


def _moved_logits(logits: Raster, before: Raster, after: Raster, voxels: Raster) -> Raster:
    """On the scan's `voxels`. The depth stands in for the logits where the border has moved."""
    lattice = voxels.cropped(after.bounds)
    moved = resampled_like(replace(after, values=after.values - before.values), lattice) != 0
    values = np.where(moved, resampled_like(after, lattice), resampled_like(logits, lattice))
    return replace(lattice, values=values)


def _is_held_beyond(end: End, statements: Sequence[Statement], ends: Sequence[End], thickness: float) -> bool:
    """Whether the user has said that the structure does lie beyond an end."""
    own = [
        s.points[:, 0] / thickness for s in statements if s.structure == end.structure and s.kind != "outside"
    ]
    own += [np.array([other.slice]) for other in ends if other.structure == end.structure and other.reached]
    return any(end.beyond(heights).any() for heights in own)


def _well_inside(section: Bools, points: Floats, spacing: Floats) -> Bools:
    """`(p,)`: whether the pixels all round each point `(p, d)` belong to a `section` `[row, column]`."""
    corners = points[:, -2:] + 1.5 * spacing[-2:] * np.array([[[-1, -1]], [[-1, 1]], [[1, -1]], [[1, 1]]])
    return Raster(section.astype(np.float32), np.zeros(2), spacing[-2:]).sample(corners).min(axis=0) > 0.5
