"""Masks of a volume that cover only some of the slices that their structure lies on."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Bools, Floats
from weritas.geometry.overlap import dice

# A whole prostate's last slice has up to 0.78 of its largest, and up to 0.75 of its length over its width.
_BLUNT, _FLAT = 0.5, 0.85
_SAME_EDGES = 0.35
_SLIVER = 0.15


@dataclass(frozen=True)
class OpenEnd:
    """A mask's last slice, which is large though the next slice of the image shows much the same edges.

    Attributes:
        index: of the slice.
        cut: whether the mask is also too short for its width. A long one may be a tube, cut on purpose.
    """

    index: int
    cut: bool


def open_ends(mask: Bools, voxels: Array, spacing: Floats) -> list[OpenEnd]:
    """The ends along axis 0 beyond which a structure seems to go on. One at the scan's edge is none.

    `mask` and `voxels` are `[slice, row, column]`, with at least one slice beyond the mask where the scan has
    one. `spacing` is `(3,)`, mm.
    """
    areas = np.count_nonzero(mask, axis=(1, 2))
    first, last = np.flatnonzero(areas)[[0, -1]].tolist()
    count = last - first + 1
    radius = np.sqrt(areas.max() * spacing[1:].prod() / np.pi)
    aspect = count * spacing[0] / (2 * radius)
    if first == 0 or last == len(mask) - 1:
        aspect = max(aspect, 1)  # The scan cuts it, so its length says nothing.
    # On few slices, even an ellipsoid may end on a large one.
    least = max(_BLUNT, 1 - (1 - 2 / (count + 1)) ** 2)
    ends = []
    for end, beyond in ((first, first - 1), (last, last + 1)):
        size = areas[end] / areas.max()
        if 0 <= beyond < len(mask) and size >= max(least, _FLAT * min(aspect, 1)):
            sigma = np.maximum(radius / 12 / spacing[1:], 0.7)
            if _edge_correlation(mask[end], voxels[end], voxels[beyond], sigma) > _SAME_EDGES:
                ends.append(OpenEnd(end, bool(size >= _FLAT * aspect)))
    return ends


def skips_slices(mask: Bools, spacing: Floats) -> bool:
    """Whether, along axis 0, much the same outline goes on after an empty slice, or all are slivers apart."""
    areas = np.count_nonzero(mask, axis=(1, 2))
    drawn = np.flatnonzero(areas)
    runs = np.split(drawn, np.flatnonzero(np.diff(drawn) > 1) + 1)
    if len(runs) == 1:
        return False
    if all(len(run) * spacing[0] < _SLIVER * np.sqrt(areas[run].max() * spacing[1:].prod()) for run in runs):
        return True
    return max(areas[run].sum() for run in runs) < 0.8 * areas.sum() and any(
        dice(mask[low[-1]], mask[high[0]]) > 0.5 for low, high in pairwise(runs)
    )


def _edge_correlation(mask: Bools, own: Array, other: Array, sigma: Floats) -> float:
    """The cosine between two slices' smoothed gradients, in a band along the boundary of `mask`."""
    width = 2 * (2 * sigma).astype(int) + 1
    band = ndimage.maximum_filter(mask, width) & ~ndimage.minimum_filter(mask, width)
    first, second = (
        np.array(np.gradient(ndimage.gaussian_filter(pixels.astype(float), sigma)))[:, band].ravel()
        for pixels in (own, other)
    )
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
