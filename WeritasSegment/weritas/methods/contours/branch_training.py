"""Splitting a structure that one contour on each slice cannot outline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats, Ints
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
from weritas.methods.contours.branches import Branch
from weritas.training_data.examples import PreparedExample

_CUTS = np.linspace(-0.35, 0.35, 15)
_WORTHWHILE = 0.08  # the fraction of a structure that a second contour must add
_OVERLAP = 0.06  # of the box: each branch learns to reach past the cut, so that trimming leaves no gap
_MOST_CASES = 40


def branches_of(examples: Sequence[PreparedExample], structure: int) -> list[Branch]:
    """A volume's structure whole, or as two halves if their largest pieces hold much more of it."""
    pieces = [
        own
        for example in examples[:: len(examples) // _MOST_CASES + 1]
        for own in map(_pieces, example.masks[structure].values)
    ]
    kept = np.zeros((2, len(_CUTS)))
    for areas, centres in pieces:
        after = centres[:, :, None] > _CUTS
        kept += sum((areas[:, None, None] * side).max(axis=0, initial=0) for side in (after, ~after))
    whole = sum(areas.max(initial=0) for areas, _ in pieces)
    gains = (kept - whole) / sum(areas.sum() for areas, _ in pieces)
    axis = int(gains.max(axis=1).argmax())
    cut = float(_CUTS[gains[axis] >= 0.9 * gains.max()].mean())
    halves = [Branch(structure, side, axis, cut) for side in (-1, 1)]
    if gains.max() < _WORTHWHILE or not all(_mask(e, half).values.any() for e in examples for half in halves):
        return [Branch(structure)]
    return halves


def as_structures(example: PreparedExample, branches: Sequence[Branch]) -> PreparedExample:
    """The example with a mask for each branch."""
    return replace(example, masks=tuple(_mask(example, branch) for branch in branches))


def mirror_of(branches: Sequence[Branch], mirror: Mirror) -> Mirror | None:
    """Which branch each becomes when the columns are reversed; None if one has no such partner."""
    kinds = [(branch.structure, branch.axis, branch.side) for branch in branches]
    images = [(mirror.partners[structure], axis, -side if axis else side) for structure, axis, side in kinds]
    return replace(mirror, partners=tuple(map(kinds.index, images))) if set(images) == set(kinds) else None


def _pieces(mask: Bools) -> tuple[Ints, Floats]:
    """The areas `(p,)` of a slice's pieces, and their centres `(p, 2)`, from -0.5 to 0.5 across it."""
    pieces, count = ndimage.label(mask, np.ones((3, 3)))
    centres = np.reshape(ndimage.center_of_mass(mask, pieces, range(1, count + 1)), (count, 2))
    return np.bincount(pieces.ravel(), minlength=1)[1:], (centres + 0.5) / mask.shape - 0.5


def _mask(example: PreparedExample, branch: Branch) -> Raster:
    mask = example.masks[branch.structure]
    if not branch.side:
        return mask
    sides = mask.values.shape[1:]
    fractions = (np.indices(sides)[branch.axis] + 0.5) / sides[branch.axis] - 0.5
    return replace(mask, values=mask.values & (branch.side * (fractions - branch.cut) > -_OVERLAP))
