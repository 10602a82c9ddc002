"""Carry what the user painted or erased in Segment Editor through a correction."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from weritas.arrays import Bools
from weritas.fitting import END_KINDS, Correction
from weritas.geometry import View, bounding_box

# On its own slice, a click overrules earlier edits this near (mm), or the boundary could not reach it.
CLICK_REACH = 4.0


def overruled(edited: Bools, fitted: Bools, name: str, new: Sequence[Correction], view: View) -> Bools:
    """The `edited` voxels of the structure `name`, less those on which a `new` correction has the last word.

    `fitted` is its mask with those corrections. All masks are `[k, j, i]`.
    """
    if not edited.any():
        return edited
    edited, axis = edited.copy(), view.order[0]
    slices = np.moveaxis(edited, axis, 0)
    filled = np.flatnonzero(np.moveaxis(fitted, axis, 0).any(axis=(1, 2)))
    for own in new:
        numbers = np.rint(view.grid.to_index(own.points)[:, axis]).astype(int).clip(0, len(slices) - 1)
        if own.kind == "drawn":
            slices[numbers[0]] &= own.structure != name
        elif own.kind in END_KINDS:
            beyond = np.s_[numbers[0] + 1 :] if numbers[0] in filled[-1:] else np.s_[: numbers[0]]
            slices[beyond] &= own.structure != name
        else:
            for point, number in zip(own.points, numbers, strict=True):
                voxels = np.insert(np.argwhere(slices[number]), axis, number, axis=1)
                near = np.linalg.norm(view.grid.to_ras(voxels) - point, axis=1) < CLICK_REACH
                edited[tuple(voxels[near].T)] = False
    return edited


def merged(current: Bools, edited: Bools, fitted: Bools, view: View) -> tuple[Bools, Bools]:
    """A new fit with the user's edits laid over it. All masks are `[k, j, i]`.

    Args:
        current: the segment as it is.
        edited: the voxels of it that the user set.
        fitted: the new fit.

    Returns:
        The new segment, and the voxels that still count as edited.
    """
    if not edited.any():
        return fitted, edited
    edited, axis = edited.copy(), view.order[0]
    result = fitted.copy()
    box = bounding_box(edited, 3)
    assert box is not None
    before, after = current[box], np.where(edited[box], current[box], fitted[box])
    # Smoothing leaves single edited voxels all along a boundary. Where the boundary moves away from them,
    # they would stay behind as specks and pinholes that nobody drew.
    for was, now in ((before, after), (~before, ~after)):
        edited[box] &= ~(_specks(now, axis) & ~_specks(was, axis))
    result[box] = np.where(edited[box], before, fitted[box])
    return result, edited


def carried_on(
    saved: Bools, rebuilt: Bools, fitted: Bools, name: str, new: Sequence[Correction], view: View
) -> Bools:
    """The `saved` mask, with what the `new` corrections change between the `rebuilt` fit and `fitted`.

    Another release or model may not rebuild just what was saved. Each piece of the difference stays whole,
    unless the change touches it, so no sliver is left behind. All masks are `[k, j, i]`.
    """
    differing = saved != rebuilt
    if (box := bounding_box(differing, 1)) is None:
        return fitted
    within_slice = _within_slice(view.order[0])
    spoken_for = (differing & ~overruled(differing, fitted, name, new, view))[box]
    touched = ndimage.binary_dilation(fitted[box] != rebuilt[box], within_slice) | spoken_for
    pieces, result = ndimage.label(differing[box], within_slice)[0], fitted.copy()
    np.copyto(result[box], saved[box], where=differing[box] & ~np.isin(pieces, pieces[touched]))
    return result


def _within_slice(axis: int) -> Bools:
    """`(3, 3, 3)`: a voxel and its four neighbours in a slice across `axis`."""
    neighbours = np.zeros((3, 3, 3), bool)
    neighbours.swapaxes(0, axis)[1] = ndimage.generate_binary_structure(2, 1)
    return neighbours


def _specks(mask: Bools, axis: int) -> Bools:
    """The pieces, within each slice across `axis`, that are nowhere three voxels wide."""
    square = np.expand_dims(np.ones((3, 3), bool), axis)
    pieces, count = ndimage.label(mask, _within_slice(axis))
    thin = np.ones(count + 1, bool)
    thin[pieces[ndimage.minimum_filter(mask, footprint=square)]] = False
    return mask & thin[pieces]
