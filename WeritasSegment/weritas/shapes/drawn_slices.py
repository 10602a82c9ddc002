"""Telling from a mask alone that it was drawn on only some slices, and on which."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats, Ints
from weritas.core.labels import Labels, Slices, all_of, on_any_of
from weritas.geometry.boxes import bounding_box
from weritas.geometry.overlap import dice

_SPECK = 0.02  # of the fullest slice
_LEAST_LONE = 0.08  # of the fullest slice: a lone one that goes on from the last is then no stray piece
_SLIVER = 0.15  # thickness over width
_SHEET = 0.25  # of a drawn slice has no neighbour on either side, however many others cross it
_FEW = 3  # adjacent slices, too few to show whether a piece tapers


def with_drawn_slices(labels: Labels) -> Labels:
    """With `annotated_slices` for each mask of a volume that was drawn on only some slices."""
    if labels.grid.dimensions == 2:
        return labels
    masks = {own.name: mask for own, mask in zip(labels.structures, labels.masks, strict=True)}
    found = {
        name: labels.annotated_slices.get(name) or drawn_slices_of(mask, labels.grid.spacing)
        for name, mask in masks.items()
    }
    if others := all_of(found.values()):
        found = {name: slices or _among(others, masks[name]) for name, slices in found.items()}
    return replace(labels, annotated_slices={name: slices for name, slices in found.items() if slices})


def drawn_slices_of(mask: Bools, spacing: Floats) -> Slices:
    """The slices that a volume's mask was drawn on, in any of the three planes. None of a whole mask.

    A mask on one slice, or on one block of slices, counts as whole: nothing in it shows a gap.
    """
    if (box := bounding_box(mask)) is None:
        return ()
    mask = np.ascontiguousarray(mask[box])
    found = _crossing(mask, spacing) or _parallel(mask, spacing)
    return tuple(sorted((axis, index + box[axis].start) for axis, index in found))


def alone_along(mask: Bools, axis: int) -> Bools:
    """The voxels of a mask that have no neighbour in it along an axis."""
    alone = mask.copy()
    own, slices = np.moveaxis(alone, axis, 0), np.moveaxis(mask, axis, 0)
    own[1:] &= ~slices[:-1]
    own[:-1] &= ~slices[1:]
    return alone


def areas_along(mask: Bools, axis: int) -> Ints:
    """The number of voxels on each slice across an axis."""
    return np.count_nonzero(mask, axis=tuple(other for other in range(3) if other != axis))


def _among(slices: Slices, mask: Bools) -> Slices:
    """Those of the other structures' `slices` that a mask lies on, if it has too few to show it by itself."""
    alone = {axis: areas_along(alone_along(mask, axis), axis) for axis in {axis for axis, _ in slices}}
    own = tuple(
        (axis, index)
        for axis, index in slices
        if alone[axis][index] > _SHEET * np.count_nonzero(mask.take(index, axis))
    )
    return own if np.count_nonzero(mask & ~on_any_of(own, mask.shape)) <= _SPECK * mask.sum() else ()


def _held(mask: Bools, axis: int) -> Ints:
    """The slices across an axis that hold more than a stray dab."""
    areas = areas_along(mask, axis)
    return np.flatnonzero(areas > _SPECK * areas.max())


def _parallel(mask: Bools, spacing: Floats) -> Slices:
    for axis in np.argsort([len(_held(mask, axis)) / mask.shape[axis] for axis in range(3)]).tolist():
        if _skips(mask, axis, spacing):
            held, touched = _held(mask, axis), np.flatnonzero(areas_along(mask, axis))
            # A speck is a tip where the next slice was due, and a stray dab anywhere else.
            reach = 2 * np.diff(held).max()
            tips = touched[(touched >= held[0] - reach) & (touched <= held[-1] + reach)][[0, -1]]
            return tuple((axis, index) for index in np.union1d(held, tips).tolist())
    return ()


def _skips(mask: Bools, axis: int, spacing: Floats) -> bool:
    """Whether the gaps along an axis are slices that nobody drew, rather than the space between pieces."""
    slices, areas, held = np.moveaxis(mask, axis, 0), areas_along(mask, axis), _held(mask, axis)
    runs = np.split(held, np.flatnonzero(np.diff(held) > 1) + 1)
    gaps = [(low, high) for low, high in pairwise(runs) if not areas[low[-1] : high[0]].all()]
    if not gaps:
        return False
    longest = max(map(len, runs))
    if longest * spacing[axis] < _SLIVER * np.sqrt(areas.max() * np.delete(spacing, axis).prod()):
        return True
    facing = [(slices[low[-1]], slices[high[0]]) for low, high in gaps]
    if longest < _FEW <= len(runs):
        return any((low & high).any() for low, high in facing)
    lone = [run[0] for run in runs if len(run) == 1 and areas[run[0]] > _LEAST_LONE * areas.max()]
    if any(
        np.count_nonzero(slices[low[-1]] & slices[high[0]]) > 0.7 * areas[own]
        for low, high in gaps
        for own in {low[-1], high[0]}.intersection(lone)
    ):
        return True
    if max(areas[run].sum() for run in runs) >= 0.8 * areas.sum():
        return False
    # A piece tapers towards its end. One that was cut by a gap is at its fullest there, and goes on beyond.
    return any(
        dice(*pair) > (0.5 if longest <= _FEW else 0.7)
        and max(areas[low[-1]] / areas[low].max(), areas[high[0]] / areas[high].max()) > 0.9
        for pair, (low, high) in zip(facing, gaps, strict=True)
    )


def _crossing(mask: Bools, spacing: Floats) -> Slices:
    """Slices in several planes. Each is a sheet, one voxel thick except where the others cross it."""
    sheets: list[tuple[int, int]] = []
    broad = set()
    for axis in range(3):
        alone, areas = alone_along(mask, axis), areas_along(mask, axis)
        thin = areas_along(alone, axis)
        for index in np.flatnonzero((thin > _SHEET * areas) & (areas > _SPECK * areas.max())).tolist():
            patch = ndimage.binary_opening(alone.take(index, axis), np.ones((2, 2)))
            if np.count_nonzero(patch) > 0.15 * areas[index]:
                sheets.append((axis, index))
                broad |= {axis} if areas[index] == areas.max() else set()
    if not broad:
        return ()
    rest = mask & ~on_any_of(sheets, mask.shape)
    if np.count_nonzero(rest) > _SPECK * np.count_nonzero(mask):
        # Slices that were drawn side by side are no sheets, but any that cross them stand out as such.
        along = int(np.argmin([len(_held(rest, axis)) / mask.shape[axis] for axis in range(3)]))
        if len(held := _held(rest, along)) > 0.6 * mask.shape[along] or broad == {along}:
            return ()
        sheets += [(along, index) for index in held.tolist()]
    return tuple(set(sheets)) if len({axis for axis, _ in sheets}) > 1 else ()
