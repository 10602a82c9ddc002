"""Statistics of the texture round a box, from a difference-of-Gaussians pyramid within the slices."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.raster import Raster


@dataclass(frozen=True)
class TextureStatistics:
    """Each pair gives the value across the slices, and then that within them.

    Attributes:
        reach: of the region from the box's centre, in sides of the box.
        samples: for each organ size.
        blurs: the Gaussians' standard deviations are the organ's size over each of these.
        quantiles, floor: of each band's magnitude; and what is added before taking their logarithm.
    """

    reach: tuple[float, float] = (0.5, 0.8)
    samples: tuple[float, float] = (12, 32)
    blurs: tuple[float, ...] = (48, 24, 12, 6)
    quantiles: tuple[float, ...] = (0.3, 0.9)
    floor: float = 1e-3

    def of(self, image: Raster, box: Floats, size: float) -> Floats:
        """`(statistics,)`: each band's log quantiles and skew, round `box` `(2, d)`, for that organ size."""
        within_slice = np.arange(box.shape[1]) >= box.shape[1] - 2
        reach = np.ptp(box, axis=0) * np.take(self.reach, within_slice)
        around = np.clip([box.mean(axis=0) - reach, box.mean(axis=0) + reach], *image.bounds)
        part = image.resampled(size / np.take(self.samples, within_slice), around)
        statistics = []
        for finer, coarser in pairwise(part.blurred(within_slice * size / n) for n in self.blurs):
            band = finer - coarser
            magnitude = np.abs(band)
            skew = (band * magnitude).mean() / ((magnitude**2).mean() + 1e-9)
            statistics += [*np.log(np.quantile(magnitude, self.quantiles) + self.floor), skew]
        return np.array(statistics)
