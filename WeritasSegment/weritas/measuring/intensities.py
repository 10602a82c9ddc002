"""The values of any image within a mask, matched in patient space."""

from itertools import product

import numpy as np

from weritas.arrays import Array, Bools
from weritas.core.scan import Scan
from weritas.geometry.grid import Grid

_MOST_SAMPLES_ALONG_A_VOXEL = 4
_VOXELS_AT_ONCE = 500_000


def intensity_figures(mask: Bools, grid: Grid, image: Scan) -> dict[str, float]:
    """The statistics of `image` in a mask `[k, j, i]` on `grid`, and how much of the mask it covers.

    Each of the image's voxels counts by how much of it the mask holds. No value is interpolated.
    """
    if not mask.any():
        return {}
    values, samples = _values_within(mask, grid, image)
    coverage = {"image_coverage_percent": 100 * len(values) / samples}
    if not len(values):
        return coverage
    low, median, high = np.percentile(values.astype(float), (25, 50, 75)).tolist()
    return {
        "image_mean": float(values.mean(dtype=float)),
        "image_median": median,
        "image_sd": float(values.std(dtype=float)),
        "image_iqr": high - low,
    } | coverage


def _values_within(mask: Bools, grid: Grid, image: Scan) -> tuple[Array, int]:
    """`(n,)`: the image's value at each sample of the mask that lies in it; and the number of all samples."""
    if grid.matches(image.grid):
        return image.voxels[mask], int(np.count_nonzero(mask))
    # A voxel that spans several of the image's is sampled in as many places. A lone slice has no depth.
    spans = np.abs(grid.steps @ np.linalg.inv(image.grid.steps)).max(axis=1)
    counts = np.where(np.array(grid.shape) > 1, np.clip(spans.round(), 1, _MOST_SAMPLES_ALONG_A_VOXEL), 1)
    offsets = list(product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts)))
    voxels, values = np.flatnonzero(mask), []
    for start, offset in product(range(0, len(voxels), _VOXELS_AT_ONCE), offsets):
        indices = np.column_stack(np.unravel_index(voxels[start : start + _VOXELS_AT_ONCE], grid.shape))
        nearest = np.floor(image.grid.to_index(grid.to_ras(indices + offset)) + 0.5).astype(int)
        within = ((nearest >= 0) & (nearest < image.grid.shape)).all(axis=1)
        values.append(image.voxels[tuple(nearest[within].T)])
    return np.concatenate(values), len(voxels) * len(offsets)
