"""The last word on the masks: what the user said holds voxel for voxel, and the structures still nest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.labels import Structure, ancestors, are_nested, descendants
from weritas.core.nesting import give_to_nearest
from weritas.fitting.correcting.statements import End, Statement
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.shapes.tips import carry_boundary_to

_MOST_CARRIED = 4  # voxels, by their longest side: a click that is missed by more contradicts others
_TAPER = 0.5  # the least share of its inner neighbour's area that a slice gets, where an end is carried on


@dataclass(frozen=True, eq=False)
class MaskEditor:
    """Changes masks in place.

    Attributes:
        masks: `[slice, row, column]` for each structure. A single slice is a volume of one.
        overlapping: the pairs of structures, by index, that may overlap.
        spacing: `(d,)`, mm.
    """

    masks: Sequence[Bools]
    structures: Sequence[Structure]
    overlapping: Sequence[tuple[int, int]]
    spacing: Floats

    def obey(self, statements: Sequence[Statement], ends: Sequence[End]) -> None:
        """Points, then the ends, then drawn slices, outer structures first."""
        for own in statements:
            for point in own.points if own.kind in ("inside", "outside") else ():
                self._mark(own, point)
            for point in own.points if own.kind in ("boundary", "stroke") else ():
                self._carry_boundary(own.structure, point)
        for end in sorted(ends, key=lambda end: not end.reached):
            if end.reached:
                self._carry_to(end)
        for end in ends:
            for number in np.flatnonzero(end.beyond(np.arange(len(self.masks[0])))).tolist():
                self.remove(end.structure, number, self.masks[end.structure][number].copy())
        for own in sorted(statements, key=lambda own: len(ancestors(self.structures, own.structure))):
            if own.section is not None:
                self.add(own.structure, own.slice, own.section)
                self.remove(own.structure, own.slice, self.masks[own.structure][own.slice] & ~own.section)

    def add(self, index: int, number: int, region: Bools) -> None:
        """Give a `region` `[row, column]` of one slice to a structure, and so to all that it lies in."""
        structures, masks = self.structures, [mask[number] for mask in self.masks]
        new, owners = region & ~masks[index], [index, *ancestors(structures, index)]
        for other, mask in enumerate(masks):
            if other in owners:
                mask |= new
            elif not (
                are_nested(structures, index, other) or tuple(sorted((index, other))) in self.overlapping
            ):
                mask &= ~new
        children = [n for n, own in enumerate(structures) if own.inside == structures[index].name]
        if any(structures[n].remainder for n in children):
            self._share_out(new, [masks[n] for n in children])

    def remove(self, index: int, number: int, region: Bools) -> None:
        """Take a `region` of one slice from a structure, and from all that lies in it."""
        if not region.any():
            return
        structures, masks = self.structures, [mask[number] for mask in self.masks]
        for own in (index, *descendants(structures, index)):
            masks[own] &= ~region
        parents = ancestors(structures, index)
        family = [n for n in range(len(masks)) if parents and ancestors(structures, n) == parents]
        if not any(structures[n].remainder for n in family):
            return
        # The parent is divided without a gap, so the region goes to a sibling, or leaves the parent too.
        beyond = ~masks[parents[0]]
        heirs = [masks[n] for n in family if n != index]
        self._share_out(region, [*heirs, beyond] if structures[index].remainder else heirs)
        masks[parents[0]] &= ~beyond

    def _share_out(self, region: Bools, heirs: Sequence[Bools]) -> None:
        if box := bounding_box(region, margin=8):
            give_to_nearest(region[box], [heir[box] for heir in heirs], self.spacing[-2:])

    def _mark(self, statement: Statement, point: Floats) -> None:
        """Put the voxel of an inside or outside point on its side, with its neighbours in the slice."""
        mask, inside = self.masks[statement.structure][statement.slice], statement.kind == "inside"
        row, column = np.rint(point[-2:] / self.spacing[-2:]).astype(int).clip(0, np.array(mask.shape) - 1)
        if mask[row, column] != inside:
            region = np.zeros_like(mask)
            region[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
            change = self.add if inside else self.remove
            change(statement.structure, statement.slice, region & (mask != inside))

    def _carry_boundary(self, index: int, point: Floats) -> None:
        """A spike or a cleft can pass between the centres of thick voxels, and must then be drawn."""
        mask, reach = self.masks[index], _MOST_CARRIED * self.spacing.max()
        voxels = Raster(mask.reshape(mask.shape[-len(point) :]), 0 * point, self.spacing)
        near = voxels.cropped(point + np.array([[-1], [1]]) * (reach + 3 * self.spacing))
        carried = near.values.copy()
        carry_boundary_to(carried, point - near.origin, self.spacing, reach)
        changed = np.argwhere(carried != near.values) + np.rint(voxels.to_index(near.origin)).astype(int)
        numbers = changed[:, 0] * (len(point) == 3)
        for number in np.unique(numbers).tolist():
            region = np.zeros_like(mask[number])
            region[tuple(changed[numbers == number, -2:].T)] = True
            (self.remove if mask[number][region].any() else self.add)(index, number, region)

    def _carry_to(self, end: End) -> None:
        """Taper the structure on to its end slice, if it stops short of that."""
        mask = self.masks[end.structure]
        filled = np.flatnonzero(mask.any(axis=(1, 2)))
        if end.slice in filled or not len(filled):
            return
        last = int(filled[np.abs(filled - end.slice).argmin()])
        depths = ndimage.distance_transform_edt(mask[last], self.spacing[-2:])
        step = 1 if end.slice > last else -1
        for number in range(last + step, end.slice + step, step):
            dropped = (1 - _TAPER) * (number - last) / (end.slice - last)
            self.add(end.structure, number, depths >= np.quantile(depths[depths > 0], dropped))
