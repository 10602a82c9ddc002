"""Masks of a volume that do not reach as far as their structure does."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Bools, Floats
from weritas.core.labels import Slices
from weritas.shapes.drawn_slices import alone_along, areas_along

# A whole prostate's last slice has up to 0.78 of its largest, and up to 0.75 of its length over its width.
_BLUNT, _FLAT = 0.5, 0.85
_SAME_EDGES = 0.35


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


def guessed_share(mask: Bools, slices: Slices) -> float:
    """How much of a filled mask lies beyond the outermost of its drawn `slices`. None does if they cross."""
    axes, numbers = zip(*slices, strict=True)
    if len(set(axes)) > 1:
        return 0
    areas = areas_along(mask, axes[0])
    return float(1 - areas[min(numbers) : max(numbers) + 1].sum() / areas.sum())


def is_scattered(mask: Bools, slices: Slices) -> bool:
    """Whether the outlines on parallel `slices` lie so far apart that none covers any of the next."""
    sections = [mask.take(index, axis) for axis, index in sorted(slices)]
    parallel = len({axis for axis, _ in slices}) == 1
    return parallel and not any((low & high).any() for low, high in pairwise(sections))


def is_slanted_sheet(mask: Bools, axis: int) -> bool:
    """Whether nearly all of a mask is one voxel thick along an axis, though it lies on several slices."""
    several = np.count_nonzero(areas_along(mask, axis)) > 2
    return bool(several and np.count_nonzero(alone_along(mask, axis)) > 0.95 * np.count_nonzero(mask))


def _edge_correlation(mask: Bools, own: Array, other: Array, sigma: Floats) -> float:
    """The cosine between two slices' smoothed gradients, in a band along the boundary of `mask`."""
    width = 2 * (2 * sigma).astype(int) + 1
    band = ndimage.maximum_filter(mask, width) & ~ndimage.minimum_filter(mask, width)
    first, second = (
        np.array(np.gradient(ndimage.gaussian_filter(pixels.astype(float), sigma)))[:, band].ravel()
        for pixels in (own, other)
    )
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
