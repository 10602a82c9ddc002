"""The U-Net of `cascade` on volumes, which sees the whole organ and classifies each voxel.

A patch cannot tell the edge of an inner zone from the organ's own. This network can, but is less exact.
"""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats
from weritas.features.patches import centred, lattice
from weritas.geometry.boxes import size_of
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster
from weritas.nn.network import Layer, Network
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

_MOST_VOXELS = 10_000_000
_HALF_RAY = 8
_OUTSIDE = -8.0


@dataclass(frozen=True)
class Lattice:
    """The voxels that a U-Net reads round an organ.

    Attributes:
        voxels: about how many.
        aspect: the relative sides of one, for a typical organ.
        field: the width of them all, in sides of the organ's box.
        zoom_exponent: how the field follows the organ's size. It does so only partly, as the body does.
    """

    voxels: int
    aspect: tuple[float, float, float]
    field: float = 1.55
    zoom_exponent: float = 0.8

    def __post_init__(self) -> None:
        if not 0 < self.voxels <= _MOST_VOXELS or min(*self.aspect, self.field) <= 0:
            raise ValueError("a lattice is empty or too large")

    def counts(self, extent: Floats, layers: Iterable[Layer]) -> tuple[int, ...]:
        """Its shape for a typical box of the sides `extent` `(3,)`, in whole blocks of those layers."""
        block = np.prod([layer.down for layer in layers], axis=0)
        counts = extent / self.aspect
        counts *= (self.voxels / counts.prod()) ** (1 / 3)
        return tuple(map(int, np.maximum(np.rint(counts / block), 2) * block))

    def sides(self, sides: Floats, extent: Floats) -> Floats:
        """`(3,)`, mm: the field for a box of `sides`, where a typical one has `extent`."""
        zoom = size_of(sides / extent)
        return self.field * extent * zoom**self.zoom_exponent * np.sqrt(sides / extent / zoom)

    def inputs(self, intensities: Floats) -> Floats:
        """`[slice, row, column, 2]`: the intensities, and how near each voxel is to the middle."""
        return np.stack([intensities, _centrality(intensities.shape, self.field)], axis=-1, dtype=np.float32)


@cache
def places(counts: tuple[int, ...]) -> Floats:
    """`[slice, row, column, 3]`: each voxel's centre, in sides of the field from its middle."""
    return lattice(*(centred(count, 1 / count) for count in counts)).reshape(*counts, 3).astype(np.float32)


@cache
def _centrality(counts: tuple[int, ...], field: float) -> Floats:
    return 2 - 4 * field * np.linalg.norm(places(counts), axis=-1)


@dataclass(frozen=True)
class Calibration:
    """How a U-Net's logits become a boundary and its expected error.

    Attributes:
        logit_offset: Dice is highest with a threshold of half the Dice (Lipton and others, 2014).
        error_gain: on the width of the boundary, since the network is overconfident on held-out scans.
        error_floor: in voxels.
    """

    logit_offset: float = 0.2
    error_gain: float = 2.0
    error_floor: float = 0.3


@dataclass(frozen=True, eq=False)
class LogitMap:
    """For each structure, the logit that a place lies within it."""

    logits: tuple[Raster, ...]
    calibration: Calibration = Calibration()

    def propose(self, reach: float, shape: Shape) -> Targets:
        """Where the boundary is expected along each point's normal, within `reach` mm."""
        normals, along = shape.normals(), np.linspace(-reach, reach, 2 * _HALF_RAY + 1)
        rays = shape.points[:, None] + along[:, None] * normals[:, None]
        logits = self.calibration.logit_offset + np.concatenate(
            [own.sample(rays[shape.structure_index == number]) for number, own in enumerate(self.logits)]
        )
        # Only the nearest boundary counts: not a thin structure's far wall, nor the next bend of it.
        logits[:, _HALF_RAY:] = np.minimum.accumulate(logits[:, _HALF_RAY:], axis=1)
        logits[:, _HALF_RAY::-1] = np.maximum.accumulate(logits[:, _HALF_RAY::-1], axis=1)
        inner, outer, step = logits[:, :-1], logits[:, 1:], reach / _HALF_RAY
        offsets = np.clip(inner / (inner - outer + 1e-6), 0, 1).sum(axis=1) * step - reach
        spread = (expit(logits) * expit(-logits)).sum(axis=1) * step
        out_of_reach = np.where(np.abs(offsets) > 0.7 * reach, 0.2 * np.abs(offsets), 0)
        voxel = np.linalg.norm(normals * self.logits[0].spacing, axis=1)
        errors = self.calibration.error_gain * (spread + out_of_reach) + self.calibration.error_floor * voxel
        return Targets.along(shape.points + offsets[:, None] * normals, normals, errors)


@dataclass(frozen=True, eq=False)
class Segmenter:
    """A trained U-Net, and how it is read.

    Attributes:
        extent: `(3,)`, the sides of a typical box round the structures, mm.
        mirror: for test-time augmentation, where that is valid and worth its time.
    """

    network: Network
    lattice: Lattice
    extent: Floats
    mirror: Mirror | None
    calibration: Calibration = Calibration()

    def predict(self, image: Raster, box: Floats, flip: bool = True) -> Generator[None, None, LogitMap]:
        """The logits round `box` `(2, 3)`. With `flip` and a `mirror`, the mean of both ways round."""
        counts = self.lattice.counts(self.extent, self.network.layers)
        spacing = self.lattice.sides(np.ptp(box, axis=0), self.extent) / counts
        origin = box.mean(axis=0) - spacing * (np.array(counts) - 1) / 2
        inputs = self.lattice.inputs(image.on_lattice(origin, spacing, counts).values)
        logits = yield from self.network.steps(inputs)
        if self.mirror and flip:
            mirrored = yield from self.network.steps(np.flip(inputs, self.mirror.axis))
            logits = (logits + np.flip(mirrored, self.mirror.axis)[..., list(self.mirror.partners)]) / 2
        padded = (np.pad(own, 1, constant_values=_OUTSIDE) for own in np.moveaxis(logits, -1, 0))
        return LogitMap(tuple(Raster(own, origin - spacing, spacing) for own in padded), self.calibration)
