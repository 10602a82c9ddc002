"""From an automatic outline and the user's corrections to a result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from weritas.arrays import Bools
from weritas.core.labels import ancestors
from weritas.features.prepared import PreparedImage
from weritas.fitting.assembly import assemble, fill_inner, filled_walls
from weritas.fitting.correcting.bending import bent
from weritas.fitting.correcting.depth import DepthMap, resampled_like
from weritas.fitting.correcting.landmarks import landmarks_on
from weritas.fitting.correcting.statements import Statement, reconciled
from weritas.fitting.correcting.surfaces import Surfaces
from weritas.fitting.correcting.voxels import MaskEditor
from weritas.fitting.corrections import END_KINDS, Correction, meant_structures
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.fitting.result import Result
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.shapes.shape import Shape

_LINE_STEP = 0.35  # reaches between the points that stand for a line


class Corrector:
    """Keeps what all corrections of one outline share. A result depends on its corrections alone."""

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
        self._structures = model.card.structures
        self._surfaces = Surfaces(model, image.view, walls, self._logits)
        self._last: dict[Correction, list[Statement]] = {}  # since each action repeats those before it

    @cached_property
    def uncorrected(self) -> Result:
        return assemble(self._model, self._image, self.walls, self._logits, self._automatic, self._kept)

    def result(self, corrections: Sequence[Correction]) -> Result:
        """Drawn slices overrule the ends, and both overrule points."""
        if not corrections:
            return self.uncorrected
        self._last = {own: self._last.get(own) or self._statements(own) for own in corrections}
        given = [self._last[own] for own in corrections]
        automatic = [self._view.upright(mask) for mask in self._automatic]
        statements, ends, notes = reconciled([own for group in given for own in group], automatic, self._view)
        before, after = {}, {}
        for index, known in self._surfaces.evidence(statements, ends).items():
            surface = self._surfaces.at(index, [*known.clicks, *known.lines, *known.inside])
            if (moved := bent(surface, known, self._image.raster)) is not surface:
                before[index], after[index] = surface, moved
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
        landmarks = landmarks_on(self.uncorrected, result, self._view)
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

    def _statements(self, correction: Correction) -> list[Statement]:
        """One for each structure that it is of."""
        statement = Statement.of(correction, self._view, _LINE_STEP * self._surfaces.reach)
        meant = meant_structures(self._structures, correction.structure, self._kept)
        if statement.kind not in ("boundary", "stroke"):
            meant = [index for index in meant if not {*ancestors(self._structures, index)} & {*meant}]
        if len(meant) > 1 and statement.kind not in ("outside", *END_KINDS) and len(statement.points):
            # Of equals, a wall comes before the structures that it bounds, and a remainder last.
            meant.sort(key=lambda index: self._structures[index].remainder)
            meant = [min(meant, key=lambda index: self._surfaces.distance(index, statement))]
        return [replace(statement, structure=index) for index in meant]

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
                parts.append((moved.get(index) or self._surfaces.at(index)).boundary(mask))
        return Boundary(
            Shape.joined([own.shape for own in parts]), np.concatenate([own.error for own in parts])
        )


def _moved_logits(logits: Raster, before: Raster, after: Raster, voxels: Raster) -> Raster:
    """On the scan's `voxels`. The depth stands in for the logits where the border has moved."""
    lattice = voxels.cropped(after.bounds)
    moved = resampled_like(replace(after, values=after.values - before.values), lattice) != 0
    values = np.where(moved, resampled_like(after, lattice), resampled_like(logits, lattice))
    return replace(lattice, values=values)
