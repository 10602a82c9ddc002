"""Values on a regular lattice in view coordinates, and resampling them."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, floor, prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from weritas.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Raster:
    """An image whose axes are the view's.

    Attributes:
        values: `[slice, row, column]` or `[row, column]`.
        origin: `(d,)`, the first voxel's centre, view coordinates, mm.
        spacing: `(d,)`, mm.
    """

    values: Array
    origin: Floats
    spacing: Floats

    @property
    def bounds(self) -> Floats:
        """`(2, d)`: the low and high outer faces of the voxels."""
        low = self.origin - self.spacing / 2
        return np.array([low, low + self.spacing * self.values.shape])

    @property
    def first_slice(self) -> int:
        """The view's number of the first slice, in a part of a volume that has the scan's own slices."""
        return round(float(self.origin[0] / self.spacing[0]))

    def to_index(self, points: Floats) -> Floats:
        """Fractional indices `(..., d)` of points `(..., d)`."""
        return (points - self.origin) / self.spacing

    def centres(self) -> Floats:
        """`[..., d]`: where each voxel lies, mm."""
        return np.moveaxis(np.indices(self.values.shape), 0, -1) * self.spacing + self.origin

    def sample(self, points: Floats) -> Floats:
        """Linearly interpolated values `(...)` at points `(..., d)`. Beyond the edge, the edge's value."""
        indices = np.moveaxis(self.to_index(points), -1, 0)
        return ndimage.map_coordinates(self.values, indices, order=1, mode="nearest")

    def slice(self, index: int) -> "Raster":
        """One slice of a volume. It shares memory."""
        return Raster(self.values[index], self.origin[1:], self.spacing[1:])

    def part(self, box: Sequence[builtins.slice]) -> "Raster":
        """The voxels in a box of indices. It shares memory."""
        starts = np.array([side.start for side in box])
        return Raster(self.values[tuple(box)], self.origin + starts * self.spacing, self.spacing)

    def cropped(self, box: Floats) -> "Raster":
        """The voxels within `box` `(2, d)`, mm, and at least one. It shares memory."""
        return self.part(self.box_of(box))

    def box_of(self, box: Floats) -> tuple[builtins.slice, ...]:
        """The indices of the voxels that `cropped` takes."""
        first, last = np.rint(self.to_index(box)).astype(int).clip(0, np.array(self.values.shape) - 1)
        return tuple(map(builtins.slice, first, last + 1))

    def extended(self, voxels: int) -> "Raster":
        """With the edge's values repeated for so many voxels on every side."""
        return Raster(np.pad(self.values, voxels, "edge"), self.origin - voxels * self.spacing, self.spacing)

    def blurred(self, sigma: Floats | float) -> Floats:
        """The values in float32, under a Gaussian of `sigma` mm along each axis. Edges do not fade."""
        widths = np.maximum(sigma / self.spacing, 1e-3)
        return along_each_axis(self.values, list(map(_gaussian, self.values.shape, widths)))

    def resampled(self, spacing: Floats | float, box: Floats | None = None) -> "Raster":
        """In float32 at another spacing, averaged where that is coarser, and zero outside this raster.

        The new lattice hangs on this one's centre, so `box` `(2, d)` only chooses which part of it is
        made. Along an axis whose spacing stays, the voxels stay where they are.
        """
        steps = np.broadcast_to(np.asarray(spacing, float), self.spacing.shape)
        low, high = self.bounds if box is None else box
        anchor = np.where(np.abs(steps / self.spacing - 1) < 1e-5, self.origin, self.bounds.mean(axis=0))
        first = np.ceil((low - anchor) / steps - 1e-6)
        counts = np.maximum(np.floor((high - anchor) / steps + 1e-6) - first + 1, 1).astype(int)
        return self.on_lattice(anchor + first * steps, steps, tuple(counts))

    def in_whole_voxels(self, spacing: Floats | float) -> "Raster":
        """As `resampled`, without any voxel that would hang over the edge, and be darker for it."""
        steps = np.broadcast_to(np.asarray(spacing, float), self.spacing.shape)
        counts = np.maximum((np.ptp(self.bounds, axis=0) / steps + 1e-6).astype(int), 1)
        return self.on_lattice(self.bounds.mean(axis=0) - (counts - 1) / 2 * steps, steps, tuple(counts))

    def on_lattice(self, origin: Floats, spacing: Floats, shape: Sequence[int]) -> "Raster":
        """As `resampled`, on the given lattice."""
        starts, widths = self.to_index(origin).tolist(), (spacing / self.spacing).tolist()
        window, matrices = zip(*map(_tents, starts, widths, shape, self.values.shape), strict=True)
        return Raster(along_each_axis(self.values[window], matrices), origin, spacing)


@lru_cache(64)
def _gaussian(size: int, width: float) -> Floats:
    """`(size, size)`: each row averages round its own index, with a standard deviation of `width`."""
    distances = np.abs(np.arange(1 - size, size)) / width
    # Tails so small that float32 holds them as denormals would be slow to multiply.
    bell = np.where(distances < 5, np.exp(-(np.minimum(distances, 5) ** 2) / 2), 0)
    sums = np.cumsum(np.append(0, bell))
    rows = sliding_window_view(bell.astype(np.float32), size)
    return rows[::-1] / (sums[size:] - sums[:size]).astype(np.float32)[::-1, None]


def _tents(start: float, width: float, count: int, size: int) -> tuple[slice, Floats]:
    """The part of an axis of `size` voxels that `count` samples need, and their weights `(count, part)`.

    The samples begin at the index `start`, and are `width` apart.
    """
    centres, reach = start + width * np.arange(count), max(width, 1.0)
    first = min(max(floor(centres[0] - reach), 0), size - 1)
    stop = min(max(ceil(centres[-1] + reach), first + 1), size)
    tents = np.abs((centres - first).astype(np.float32)[:, None] - np.arange(stop - first, dtype=np.float32))
    tents = np.maximum(reach - tents, 0, out=tents)
    inside = np.minimum(np.maximum((size / 2 - np.abs(centres - (size - 1) / 2)) / width + 0.5, 0), 1)
    tents *= (inside / np.maximum(tents.sum(axis=1), 1e-12)).astype(np.float32)[:, None]
    return slice(first, stop), tents


def along_each_axis(values: Array, matrices: Sequence[Floats]) -> Floats:
    """Multiply each axis of `values` by its own matrix `(new, old)`, in float32."""
    result = np.asarray(values, np.float32)
    for axis in sorted(range(len(matrices)), key=lambda axis: len(matrices[axis]) / matrices[axis].shape[1]):
        matrix = np.ascontiguousarray(matrices[axis], np.float32)
        before, after = result.shape[:axis], result.shape[axis + 1 :]
        if after:
            result = matrix @ result.reshape(-1, result.shape[axis], prod(after))
        else:
            result = result.reshape(-1, result.shape[axis]) @ matrix.T
        result = result.reshape(*before, len(matrix), *after)
    return result
