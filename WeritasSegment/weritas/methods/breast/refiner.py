"""Moving a coarse surface onto the skin and the chest wall, by the scan's finer profiles along its normals.

At 3.5 mm the skin cannot be told from the glow that quick sampling puts round it.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weritas.arrays import Bools, Floats
from weritas.geometry.raster import Raster
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network
from weritas.shapes.shape import Shape

ALONG = 1.25 * np.arange(-9, 9)  # mm outwards: where a profile is read
_WIDER = 5  # rings of neighbours, over which a second profile is averaged
_SMOOTHING = 5  # and the moves


@dataclass(frozen=True, eq=False)
class Profiles:
    """Where a surface is read: its `points` and smooth `normals` `(n, 3)`, and its `neighbour_mean`."""

    points: Floats
    normals: Floats
    neighbour_mean: sparse.csr_array

    @classmethod
    def of(cls, surface: Shape) -> "Profiles":
        mean = surface.neighbour_mean().astype(np.float32)
        normals = mean @ surface.normals()
        return cls(surface.points, normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9), mean)

    def sampled(self, image: Raster) -> Floats:
        """`(n, len(ALONG))`."""
        return image.sample(self.points[:, None] + ALONG[:, None] * self.normals[:, None])

    def smoothed(self, values: Floats, rings: int) -> Floats:
        """`(n, ...)`, each averaged with so many rings of its neighbours."""
        for _ in range(rings):
            values = self.neighbour_mean @ values
        return values

    def inputs(self, signal: Raster) -> Floats:
        """`(n, inputs)`: each point's profile, that of its surroundings, and which way it faces."""
        own = self.sampled(signal)
        own = (own + 2 * (self.neighbour_mean @ own)) / 3
        wide = self.smoothed(own, _WIDER)
        level = (own + wide).mean(axis=1, keepdims=True) / 2 + 1e-9
        up, back, aside = self.normals.T
        facing = np.column_stack([up, np.abs(up), back, np.abs(aside)])
        return np.hstack([*(1.5 * np.minimum(p / level, 5) - 1.5 for p in (own, wide)), facing], dtype="f4")


@dataclass(frozen=True, eq=False)
class Refiner:
    """A perceptron that says how far outwards the boundary lies, in mm, and how sure that is."""

    network: Network

    def refined(self, surface: Shape, signal: Raster, free: Bools) -> Generator[None, None, Shape]:
        """With the points that are `free` `(n,)` moved. A sure point takes its unsure neighbours along."""
        profiles = Profiles.of(surface)
        yield
        inputs = profiles.inputs(signal)
        yield
        offsets, errors = laplace_parameters(self.network(inputs))
        moves, weights = profiles.smoothed(np.hstack([offsets / errors, 1 / errors]), _SMOOTHING).T
        points = surface.points + (free * moves / weights)[:, None] * profiles.normals
        return surface.at(points.clip(*signal.bounds))
