"""Reading a whole warped lattice from an image, as each of a U-Net's examples needs."""

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.raster import Raster


def interpolated(raster: Raster, points: Floats) -> Floats:
    """As `Raster.sample`, for float32 points `(d, ...)` with the axis first, and three times as quick.

    It gives float32 `(...)`, whatever the raster holds.
    """
    voxels = raster.values.ravel()
    lowest, fractions, strides = np.zeros(points.shape[1:], np.intp), list[Floats](), list[int]()
    lattice = zip(raster.origin.tolist(), raster.spacing.tolist(), raster.values.shape, strict=True)
    for along, (origin, spacing, size) in zip(points, lattice, strict=True):
        index = ((along - origin) * (1 / spacing)).clip(0, size - 1)
        below = np.minimum(np.floor(index), max(size - 2, 0))
        fractions.append(index - below)
        lowest *= size
        lowest += below.astype(np.intp)
        strides = [*(stride * size for stride in strides), int(size > 1)]

    def blended(axis: int, offset: int) -> Floats:
        if axis == len(strides):
            return voxels[offset:].take(lowest, mode="clip").astype(np.float32, copy=False)
        low, high = blended(axis + 1, offset), blended(axis + 1, offset + strides[axis])
        high -= low
        high *= fractions[axis]
        return np.add(low, high, out=low)

    return blended(0, 0)
