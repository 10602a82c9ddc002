"""Which structures lie inside others: finding that out from masks, and making masks keep to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.anatomy import PERIPHERAL_ZONE, PROSTATE, TRANSITION_ZONE
from weritas.core.labels import Structure, ancestors

# Outlines that share a wall are drawn twice, and cross each other by a sliver.
DRAWN_INSIDE = 0.9


def coverage(masks: Sequence[Bools] | Bools) -> Floats:
    """`(s, s)`: the fraction of each row's mask that the column's mask covers. NaN in an empty mask's row."""
    shared = np.array([[np.count_nonzero(inner & outer) for outer in masks] for inner in masks], float)
    sizes = shared.diagonal()
    return shared / np.where(sizes > 0, sizes, np.nan)[:, None]


def nested(structures: Sequence[Structure], covered: Floats, least: float = 1.0) -> tuple[Structure, ...]:
    """Each structure with the smallest one that covers at least `least` of it as its parent.

    `covered` `(s, s)` is from `coverage`. A parent that is known already stays.
    """
    found = []
    for inner, structure in enumerate(structures):
        # Of two that cover each other, the larger is the parent, or else the earlier.
        parents = [
            outer
            for outer in np.flatnonzero(covered[inner] >= least).tolist()
            if (covered[outer, inner], outer) < (covered[inner, outer], inner)
            and inner not in ancestors(structures, outer)
        ]
        if parents and not structure.inside:
            smallest = max(parents, key=lambda outer: covered[outer, inner])
            structure = replace(structure, inside=structures[smallest].name)
        found.append(structure)
    return tuple(found)


def with_known_parents(structures: Sequence[Structure]) -> tuple[Structure, ...]:
    """With both zones of the prostate inside it, if all three are there. No scan need have all three."""
    names = {structure.anatomy: structure.name for structure in structures}
    zones = {PERIPHERAL_ZONE, TRANSITION_ZONE}
    if not names.keys() >= {PROSTATE, *zones}:
        return tuple(structures)
    return tuple(replace(own, inside=names[PROSTATE]) if own.anatomy in zones else own for own in structures)


def confine(masks: Sequence[Bools] | Bools, structures: Sequence[Structure]) -> None:
    """Cut each of `masks` to its parent, and give each remainder what its siblings leave, in place."""
    chains = [ancestors(structures, index) for index in range(len(structures))]
    for index in sorted(range(len(chains)), key=lambda n: (len(chains[n]), structures[n].remainder)):
        if not chains[index]:
            continue
        mask, parent = masks[index], masks[chains[index][0]]
        if not structures[index].remainder:
            mask &= parent
            continue
        mask[...] = parent
        for sibling, chain in enumerate(chains):
            if sibling != index and chain == chains[index]:
                mask &= ~masks[sibling]


def give_to_nearest(voxels: Bools, heirs: Sequence[Bools], spacing: Floats) -> None:
    """Add each of the `voxels` to the nearest mask of `heirs`, in place; to the first, if all are empty."""
    if not voxels.any():
        return
    distances = [
        ndimage.distance_transform_edt(~heir, spacing)[voxels]
        if heir.any()
        else np.full(np.count_nonzero(voxels), np.inf)
        for heir in heirs
    ]
    nearest = np.argmin(distances, axis=0)
    for index, heir in enumerate(heirs):
        heir[voxels] |= nearest == index
