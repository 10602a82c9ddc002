"""Keeping a narrow tip of a surface in its mask."""

import numpy as np

from weritas.arrays import Bools, Floats

_NEAR_ENOUGH = 0.75  # of the longest side of a voxel


def carry_boundary_to(mask: Bools, point: Floats, spacing: Floats, reach: float) -> None:
    """Change `mask` so that its boundary comes within a voxel of `point`, if it lies within `reach` mm.

    A spike or cleft can pass between the centres of thick voxels. It is then drawn one voxel wide.

    Args:
        point: `(d,)`, mm from the first voxel's centre, in the mask's axis order, as is `spacing`.
    """
    own = np.rint(point / spacing).astype(int)
    if (own < -1).any() or (own > mask.shape).any():
        return
    enough = _NEAR_ENOUGH * spacing.max()
    for distance in (enough, reach):
        margin = np.ceil(distance / spacing).astype(int) + 1
        low, high = np.maximum(own - margin, 0), np.minimum(own + margin + 1, mask.shape)
        window = mask[tuple(map(slice, low, high))]
        # Beyond the scan is outside, so a cut-off organ has a boundary there.
        padded = np.pad(window, np.column_stack([low == 0, high == mask.shape]).astype(int))
        first = low - (low == 0)
        within = padded[tuple(own - first)]
        others = (np.argwhere(padded != within) + first) * spacing - point
        gaps = np.linalg.norm(np.maximum(np.abs(others) - spacing / 2, 0), axis=1)
        if gaps.min(initial=np.inf) <= enough:
            return
    if len(others):
        root, radius = others[gaps.argmin()], np.linalg.norm(spacing) / 2
        length = np.linalg.norm(root)
        offsets = (np.moveaxis(np.indices(window.shape), 0, -1) + low) * spacing - point
        along = np.clip(offsets @ root / length, radius, length)
        window[np.linalg.norm(offsets - along[..., None] * root / length, axis=-1) <= radius] = not within
