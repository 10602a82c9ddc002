"""Values on a regular lattice in view coordinates, and resampling them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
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

    def to_index(self, points: Floats) -> Floats:
        """Fractional indices `(..., d)` of points `(..., d)`."""
        return (points - self.origin) / self.spacing

    def sample(self, points: Floats) -> Floats:
        """Linearly interpolated values `(...)` at points `(..., d)`. Beyond the edge, the edge's value."""
        indices = np.moveaxis(self.to_index(points), -1, 0)
        return ndimage.map_coordinates(self.values, indices, order=1, mode="nearest")

    def slice(self, index: int) -> "Raster":
        """One slice of a volume. It shares memory."""
        return Raster(self.values[index], self.origin[1:], self.spacing[1:])

    def blurred(self, sigma: Floats | float) -> Floats:
        """The values in float32, under a Gaussian of `sigma` mm along each axis. Edges do not fade."""
        kernels = []
        for size, width in zip(self.values.shape, np.maximum(sigma / self.spacing, 1e-3), strict=True):
            distances = np.abs(np.arange(size)[:, None] - np.arange(size)) / width
            # Tails so small that float32 holds them as denormals would be slow to multiply.
            kernel = np.where(distances < 5, np.exp(-(np.minimum(distances, 5) ** 2) / 2), 0)
            kernels.append(kernel / kernel.sum(axis=1, keepdims=True))
        return along_each_axis(self.values, kernels)

    def resampled(self, spacing: Floats | float, box: Floats | None = None) -> "Raster":
        """In float32 at another spacing, averaged where that is coarser, and zero outside this raster.

        The new lattice hangs on this one's centre, so `box` `(2, d)` only chooses which part of it is
        made. Along an axis whose spacing stays, the voxels stay where they are.
        """
        steps = np.broadcast_to(np.asarray(spacing, float), self.spacing.shape)
        low, high = self.bounds if box is None else box
        anchor = np.where(np.isclose(steps, self.spacing), self.origin, self.bounds.mean(axis=0))
        first = np.ceil((low - anchor) / steps - 1e-6)
        counts = np.maximum(np.floor((high - anchor) / steps + 1e-6) - first + 1, 1).astype(int)
        return self.on_lattice(anchor + first * steps, steps, tuple(counts))

    def on_lattice(self, origin: Floats, spacing: Floats, shape: Sequence[int]) -> "Raster":
        """As `resampled`, on the given lattice."""
        positions, widths = self.to_index(origin), spacing / self.spacing
        matrices, window = [], []
        for start, width, count, size in zip(positions, widths, shape, self.values.shape, strict=True):
            centres = start + width * np.arange(count)
            reach = max(width, 1.0)
            first = int(np.clip(np.floor(centres[0] - reach), 0, size - 1))
            stop = int(np.clip(np.ceil(centres[-1] + reach), first + 1, size))
            window.append(slice(first, stop))
            tent = np.maximum(1 - np.abs(centres[:, None] - np.arange(first, stop)) / reach, 0)
            inside = np.clip((size / 2 - np.abs(centres - (size - 1) / 2)) / width + 0.5, 0, 1)
            matrices.append(tent * (inside / np.maximum(tent.sum(axis=1), 1e-12))[:, None])
        return Raster(along_each_axis(self.values[tuple(window)], matrices), origin, spacing)


def along_each_axis(values: Array, matrices: Sequence[Floats]) -> Floats:
    """Multiply each axis of `values` by its own matrix `(new, old)`, in float32."""
    result = np.asarray(values, np.float32)
    for axis in np.argsort([len(m) / m.shape[1] for m in matrices], kind="stable"):
        matrix = matrices[axis].astype(np.float32)
        before, after = result.shape[:axis], result.shape[axis + 1 :]
        if after:
            result = matrix @ result.reshape(-1, result.shape[axis], int(np.prod(after)))
        else:
            result = result.reshape(-1, result.shape[axis]) @ matrix.T
        result = result.reshape(*before, len(matrix), *after)
    return result
