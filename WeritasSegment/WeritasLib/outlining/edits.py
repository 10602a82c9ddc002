"""Carry what the user painted or erased in Segment Editor through a correction click."""

import numpy as np
from scipy import ndimage
from weritas.arrays import Bools, Floats
from weritas.geometry import View, bounding_box

# On its own slice, a click overrules earlier edits this near (mm), or the boundary could not reach it.
CLICK_REACH = 4.0


def merged(current: Bools, edited: Bools, fitted: Bools, clicks: Floats, view: View) -> tuple[Bools, Bools]:
    """A new fit with the user's edits laid over it. All masks are `[k, j, i]`.

    Args:
        current: the segment as it is.
        edited: the voxels of it that the user set.
        fitted: the new fit.
        clicks: `(p, 3)`, RAS, mm: the points that have just been placed or moved.

    Returns:
        The new segment, and the voxels that still count as edited.
    """
    if not edited.any():
        return fitted, edited
    edited = edited.copy()
    axis = view.order[0]
    voxels = np.transpose(np.unravel_index(np.flatnonzero(edited), edited.shape))
    for click in clicks:
        on_slice = voxels[voxels[:, axis] == round(view.grid.to_index(click)[axis])]
        near = np.linalg.norm(view.grid.to_ras(on_slice) - click, axis=1) < CLICK_REACH
        edited[tuple(on_slice[near].T)] = False

    result = fitted.copy()
    box = bounding_box(edited, 3)
    if box is None:
        return result, edited
    before, after = current[box], np.where(edited[box], current[box], fitted[box])
    # Smoothing leaves single edited voxels all along a boundary. Where the boundary moves away from them,
    # they would stay behind as specks and pinholes that nobody drew.
    for was, now in ((before, after), (~before, ~after)):
        edited[box] &= ~(_specks(now, axis) & ~_specks(was, axis))
    result[box] = np.where(edited[box], before, fitted[box])
    return result, edited


def _specks(mask: Bools, axis: int) -> Bools:
    """The pieces, within each slice across `axis`, that are nowhere three voxels wide."""
    square = np.expand_dims(np.ones((3, 3), bool), axis)
    neighbours = np.zeros((3, 3, 3), bool)
    neighbours.swapaxes(0, axis)[1] = ndimage.generate_binary_structure(2, 1)
    pieces, count = ndimage.label(mask, neighbours)
    thin = np.ones(count + 1, bool)
    thin[pieces[ndimage.minimum_filter(mask, footprint=square)]] = False
    return mask & thin[pieces]
