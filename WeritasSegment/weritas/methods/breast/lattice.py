"""What the breast's networks read, and how they are run on a lattice of any size."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats
from weritas.geometry.raster import Raster
from weritas.nn.network import Network

INPUTS = 2
BLOCK = 8  # voxels that the networks' coarsest level takes for one
SHADING_BLUR = 20.0  # mm
_NEAR_ENOUGH = (0.85, 1.27)  # of a network's spacing: such voxels are read as they are, and stay sharp


def network_inputs(signal: Raster, shading_blur: float = SHADING_BLUR) -> Floats:
    """`[slice, row, column, INPUTS]`: brightness against all tissue, and against the tissue nearby.

    `signal` is 0 where there is none. Tissue's level is a mean weighted by the signal, so air counts little.
    """
    values = np.maximum(signal.values, 0, dtype=np.float32)
    values *= values.sum(dtype=float) / (np.square(values).sum(dtype=float) + 1e-30)
    np.minimum(values, 6, out=values)
    squares, plain = (replace(signal, values=own).blurred(shading_blur) for own in (values**2, values))
    nearby = squares / (plain + 1e-3) + 0.05
    return np.stack([0.4 + 1.3 * np.sqrt(values), 2 * np.log(values / nearby + 0.25)], axis=-1)


def padded(values: Floats) -> Floats:
    """`[slice, row, column, channel]`, with zeros after each of the first three axes up to whole blocks."""
    return np.pad(values, [*((0, -size % BLOCK) for size in values.shape[:3]), (0, 0)])


@dataclass(frozen=True, eq=False)
class LatticeSegmenter:
    """A U-Net with one output, and the `spacing` of the voxels that it learned from, mm."""

    network: Network
    spacing: float
    shading_blur: float = SHADING_BLUR

    def lattice(self, signal: Raster, *, exact: bool) -> Raster:
        """An axial volume at the network's spacing; or, unless `exact`, at its own where that is near."""
        ratios = signal.spacing / self.spacing
        kept = (ratios > _NEAR_ENOUGH[0]) & (ratios < _NEAR_ENOUGH[1]) & (not exact)
        return signal.in_whole_voxels(np.where(kept, signal.spacing, self.spacing))

    def probabilities(self, lattice: Raster) -> Generator[None, None, Raster]:
        """Of each voxel of a `lattice`. Yields after each layer."""
        for _, values in self.network.activations(padded(network_inputs(lattice, self.shading_blur))):
            logits = values[..., 0]
            yield
        return replace(lattice, values=expit(logits[tuple(map(slice, lattice.values.shape))].clip(-15, 15)))
