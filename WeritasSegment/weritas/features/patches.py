"""Reading many small turned patches from an image at once."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.raster import Raster

QUANTISATION = 31  # a normalised intensity of 1, as a byte
_MOST_POINTS = 100_000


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
        coded = np.zeros(np.add(part.values.shape, 2), np.int8)
        coded[(slice(1, -1),) * coded.ndim] = np.rint(part.values * QUANTISATION)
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
        return raster.values.take(flat, mode="clip") * np.float32(1 / QUANTISATION)


@dataclass(frozen=True)
class PatchLayout:
    """The points at which a network samples a patch, in training and in use. Lengths are in any one unit.

    Attributes:
        counts, steps: of a centred lattice, along each axis.
        pixel: to which the image is reduced first.
        radii: of an ellipsoid to which the lattice is cut, if any.
    """

    counts: tuple[int, ...]
    steps: tuple[float, ...]
    pixel: float
    radii: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.counts) != len(self.steps) or prod(self.counts) > _MOST_POINTS:
            raise ValueError("a patch has unequal axes, or too many points")
        if min(*self.counts, self.pixel, *self.radii) <= 0:
            raise ValueError("a patch is empty")

    @cached_property
    def offsets(self) -> Floats:
        """`(points, d)`, from the patch's centre."""
        points = lattice(*map(centred, self.counts, self.steps))
        return points[np.linalg.norm(points / self.radii, axis=1) < 1] if self.radii else points

    def source(self, image: Raster, unit: float, box: Floats | None = None) -> PatchSource:
        """The image, or its part in `box` `(2, d)`, ready for patches whose unit is about `unit` mm."""
        return PatchSource.of(image, unit * self.pixel, box)

    def read(
        self,
        source: PatchSource,
        centres: Floats,
        axes: Floats,
        bends: Floats | None = None,
        visible: Floats | None = None,
        offsets: Floats | None = None,
    ) -> Floats:
        """`(patches, points)` at `centres` `(patches, d)`, with the rows of `axes` `(patches, d, d)`, mm.

        The rest is for augmentation: quadratic `bends` `(patches, d(d+1)/2, d)`, a box `(2, d)` outside
        which the image counts as missing, and `offsets` in place of the layout's own.
        """
        maps = np.concatenate([centres[:, None], axes, *([] if bends is None else [bends])], axis=1)
        basis = self._basis if offsets is None else terms(offsets, bending=True)
        return source.read(maps, basis[: maps.shape[1]], visible)

    @cached_property
    def _basis(self) -> Floats:
        return terms(self.offsets, bending=True)
