"""How the training masks lie to each other, and which of them are the parts of one whole."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from weritas.arrays import Bools, Floats
from weritas.core.anatomy import PERIPHERAL_ZONE, PROSTATE, TRANSITION_ZONE
from weritas.core.labels import Structure
from weritas.core.nesting import coverage

# Of the smaller one's surface. The zones of a prostate share about half; the ends of a hippocampus, 6%.
_SHARED_WALL = 0.28
_FILLED = 0.97


@dataclass(frozen=True, eq=False)
class Relations:
    """Measures of `s` structures in `c` cases. Whatever concerns a mask that a case lacks is NaN.

    Attributes:
        volumes: `(c, s)`, in voxels.
        surfaces: `(c, s)`, in voxels for each mm of depth.
        walls: `(c, s, s)`: the surface that two structures share, back to back.
        covered: `(c, s, s)`: `nesting.coverage`.
    """

    volumes: Floats
    surfaces: Floats
    walls: Floats
    covered: Floats

    @classmethod
    def of(cls, masks: Sequence[Bools], spacing: Floats) -> "Relations":
        """Of one case, whose masks have voxels of that `spacing` `(d,)`."""
        present = np.where([mask.any() for mask in masks], 1, np.nan)
        surfaces = np.array([_surface(mask, spacing) for mask in masks]) * present
        walls = np.zeros((len(masks), len(masks)))
        for a, b in combinations(range(len(masks)), 2):
            walls[a, b] = walls[b, a] = (
                surfaces[a] + surfaces[b] - _surface(masks[a] | masks[b], spacing)
            ) / 2
        volumes = np.array([np.count_nonzero(mask) for mask in masks]) * present
        return cls(volumes[None], surfaces[None], walls[None], coverage(masks)[None] * present)

    @classmethod
    def stacked(cls, cases: Sequence["Relations"]) -> "Relations":
        return cls(*(np.concatenate([getattr(own, field.name) for own in cases]) for field in fields(cls)))

    @property
    def thickness(self) -> Floats:
        """`(s,)`: the median of volume over surface, mm."""
        return np.nanmedian(self.volumes / self.surfaces, axis=0)

    @property
    def coverage(self) -> Floats:
        """`(s, s)`: the mean of `covered`; 0 for structures that no case has together."""
        return _mean(self.covered)

    @property
    def overlaps(self) -> Floats:
        """`(s, s)`: the mean fraction of the smaller of two structures that both hold."""
        return _mean(np.maximum(self.covered, self.covered.mT))

    def with_union(self, parts: list[int]) -> "Relations":
        """With one more structure, which is made of those that lie side by side at the indices `parts`."""
        shared = self.walls[:, parts][:, :, parts].sum(axis=(1, 2))
        covered = np.pad(self.covered, ((0, 0), (0, 1), (0, 1)))
        covered[:, [*parts, -1], -1] = 1
        covered[:, :-1, -1] = np.minimum(self.covered[:, :, parts].sum(axis=2), 1)
        return Relations(
            np.column_stack([self.volumes, self.volumes[:, parts].sum(axis=1)]),
            np.column_stack([self.surfaces, self.surfaces[:, parts].sum(axis=1) - shared]),
            np.pad(self.walls, ((0, 0), (0, 1), (0, 1))),
            covered,
        )


def with_wholes(
    structures: tuple[Structure, ...], relations: Relations
) -> tuple[tuple[Structure, ...], Relations]:
    """With a parent for each group of structures that share so much wall that they are one organ."""
    free = np.array([not structure.inside for structure in structures])
    smaller = np.minimum(relations.surfaces[:, :, None], relations.surfaces[:, None])
    joined = (_mean(relations.walls / smaller) > _SHARED_WALL) & (relations.overlaps < 0.1)
    count, groups = connected_components(joined & free & free[:, None])
    for parts in (np.flatnonzero(groups == group).tolist() for group in range(count)):
        if len(parts) > 1:
            whole = _whole_of([structures[n] for n in parts], structures)
            kept = (
                replace(own, inside=whole.name) if n in parts else own for n, own in enumerate(structures)
            )
            structures, relations = (*kept, whole), relations.with_union(parts)
    return structures, relations


def with_remainders(structures: tuple[Structure, ...], relations: Relations) -> tuple[Structure, ...]:
    """Where several children fill their parent, the thinnest of them is what the others leave."""
    found = [replace(structure, remainder=False) for structure in structures]
    for index, parent in enumerate(structures):
        parts = [n for n, own in enumerate(structures) if own.inside == parent.name]
        filled = _mean(relations.volumes[:, parts].sum(axis=1) / relations.volumes[:, index])
        apart = np.triu(relations.overlaps[np.ix_(parts, parts)], 1).max(initial=0) < 0.1
        if len(parts) > 1 and filled > _FILLED and apart:
            thinnest = parts[relations.thickness[parts].argmin()]
            found[thinnest] = replace(found[thinnest], remainder=True)
    return tuple(found)


def _whole_of(parts: Sequence[Structure], structures: Sequence[Structure]) -> Structure:
    zones = {part.anatomy for part in parts} >= {PERIPHERAL_ZONE, TRANSITION_ZONE}
    taken = {structure.name.casefold() for structure in structures}
    names = [PROSTATE] * zones + ["whole", " + ".join(part.name for part in parts)]
    label = max(structure.label for structure in structures) + 1
    return Structure(next(name for name in names if name not in taken), label)


def _mean(values: Floats) -> Floats:
    """Over the cases, leaving out NaN; 0 where all are."""
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def _surface(mask: Bools, spacing: Floats) -> float:
    faces = [np.count_nonzero(np.diff(np.pad(mask, 1), axis=axis)) for axis in range(mask.ndim)]
    # Voxel faces overstate a round boundary by a known factor.
    return float((faces / spacing).sum() / (1.5 if mask.ndim == 3 else 4 / np.pi))
