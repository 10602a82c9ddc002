"""Masks of a volume that do not reach as far as their structure does."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Bools, Floats
from weritas.core.labels import Slices
from weritas.geometry.overlap import dice
from weritas.shapes.drawn_slices import alone_along, areas_along

# An end's size is a fraction of the largest slice's area, and a mask's aspect is its length over its width.
# A whole prostate may end on a size of 0.78, and its taper then leads to up to 0.63 of its aspect squared.
_BLUNT, _FLAT, _SHORT = 0.5, 0.85, 0.7
_USUAL_ASPECT = 1.05
# On thin slices, a whole hippocampus or ventricle ends under this size, or keeps less of the slice before.
_TIP, _UNTAPERED = 0.4, 0.87
_REPEATED = 0.98  # Dice of two slices that were resampled from one thick one
_SAME_EDGES = 0.35


@dataclass(frozen=True)
class OpenEnd:
    """A mask's last slice, which is blunt though the next slice of the image shows much the same edges.

    Attributes:
        index: of the slice.
        cut: whether the mask is also too short for its width. A long one may be a tube, cut on purpose.
    """

    index: int
    cut: bool


def open_ends(mask: Bools, voxels: Array, spacing: Floats, thin_slices: bool) -> list[OpenEnd]:
    """The ends along axis 0 beyond which a structure seems to go on. One at the scan's edge is none.

    `mask` and `voxels` are `[slice, row, column]`, with at least one slice beyond the mask where the scan has
    one. `spacing` is `(3,)`, mm. On `thin_slices` a true end tapers, so a smaller one counts if it does not.
    """
    areas = areas_along(mask, 0)
    first, last = np.flatnonzero(areas)[[0, -1]].tolist()
    count = last - first + 1
    radius = np.sqrt(areas.max() * spacing[1:].prod() / np.pi)
    aspect = count * spacing[0] / (2 * radius)
    if first == 0 or last == len(mask) - 1:
        aspect = max(aspect, _USUAL_ASPECT)  # The scan cuts it, so its length says nothing.
    # On few slices, even an ellipsoid may end on a large one.
    least = max(_BLUNT, 1 - (1 - 2 / (count + 1)) ** 2)
    sigma = np.maximum(radius / 12 / spacing[1:], 0.7)
    ends = []
    for end, step in ((first, -1), (last, 1)):
        if not 0 <= end + step < len(mask):
            continue
        inward = range(end - step, end - step * count, -step)
        before = next((n for n in inward if dice(mask[n], mask[end]) < _REPEATED), end)
        size, kept = areas[end] / areas.max(), areas[end] / max(areas[before], areas[end])
        cut = size >= least and size * kept >= _SHORT * aspect**2
        untapered = size >= _TIP and kept >= _UNTAPERED and before == end - step
        blunt = cut or size >= max(least, _FLAT) or (thin_slices and untapered)
        if blunt and _edge_correlation(mask[end], voxels[end], voxels[end + step], sigma) > _SAME_EDGES:
            ends.append(OpenEnd(end, bool(cut)))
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
