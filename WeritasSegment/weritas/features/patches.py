"""Reading many small turned patches from an image at once."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.raster import Raster

STEPS_PER_UNIT = 31


def lattice(*axes: Floats) -> Floats:
    """`(points, d)`: every combination of the positions along each axis."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def centred(count: int, step: float = 1.0) -> Floats:
    """`count` positions, `step` apart, round zero."""
    return (np.arange(count) - (count - 1) / 2) * step


def terms(offsets: Floats, bending: bool = False) -> Floats:
    """`(terms, points)`: 1, each coordinate of `offsets` `(points, d)`, and for bending their products."""
    rows = [np.ones(len(offsets)), *offsets.T]
    if bending:
        rows += [a * b for a, b in combinations_with_replacement(offsets.T, 2)]
    return np.array(rows, np.float32)


@dataclass(frozen=True, eq=False)
class PatchSource:
    """A normalised image as bytes with a border of zeros, which is small enough to stay in the cache."""

    raster: Raster

    @classmethod
    def of(cls, image: Raster, spacing: float, box: Floats | None = None) -> "PatchSource":
        """From the part of `image` within `box` `(2, d)`, at `spacing` mm."""
        if box is not None:
            box = np.clip(box, *image.bounds)
        part = image.resampled(spacing, box)
        coded = np.pad(np.rint(part.values * STEPS_PER_UNIT).astype(np.int8), 1)
        return cls(Raster(coded, part.origin - part.spacing, part.spacing))

    def read(self, maps: Floats, basis: Floats, visible: Floats | None = None) -> Floats:
        """`(patches, points)`, float32: the nearest voxel at each point of each patch, 0 outside the image.

        Args:
            maps: `(patches, terms, d)`, mm. A patch's points are its map's rows weighted by `basis`, so the
                rows are its centre in view coordinates, its axes, and any bends.
            basis: `(terms, points)`, from `terms`.
            visible: `(2, d)`, a box outside which the image counts as missing.
        """
        raster = self.raster
        scaled = maps / raster.spacing
        scaled[:, 0] = raster.to_index(maps[:, 0]) + 0.5
        flat = np.zeros((len(maps), basis.shape[1]), np.int32)
        hidden = []
        for axis, size in enumerate(raster.values.shape):
            position = scaled[:, :, axis].astype(np.float32) @ basis
            if visible is not None and np.isfinite(visible[:, axis]).any():
                low, high = (raster.to_index(visible)[:, axis] + 0.5).astype(np.float32)
                hidden.append((position < low) | (position > high))
            flat *= size
            flat += position.clip(np.float32(0), np.float32(size - 1), out=position).astype(np.int32)
        for outside in hidden:
            flat[outside] = 0
        return raster.values.take(flat, mode="clip") * np.float32(1 / STEPS_PER_UNIT)
