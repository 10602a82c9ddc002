"""Made-up scans that hold no organ, from which the locator learns that not every blob or edge is one."""

import numpy as np

from weritas.arrays import Floats
from weritas.core.scan import Scan
from weritas.features.prepared import Scales, prepare
from weritas.geometry.grid import Grid
from weritas.geometry.raster import Raster
from weritas.stepping import finish

_VOXELS_PER_SIZE = 12


def decoy(random: np.random.Generator, dimensions: int, size: float) -> Raster:
    """A normalised image of nested random tissues in noisy air, several times `size` mm wide."""
    shape = (56, 80, 80) if dimensions == 3 else (1, 240, 240)

    def field(width: float) -> Floats:
        noise = Raster(random.standard_normal(shape, np.float32), np.zeros(3), np.ones(3))
        values = noise.blurred(width * _VOXELS_PER_SIZE * np.exp(random.normal(0, 0.25, 3)))
        return (values - values.mean()) / values.std()

    body = field(0.55) + random.uniform(0, 0.8)
    logs = random.normal(0, 0.5) * (body < 0.15) + random.uniform(0, 0.25) * field(0.06)
    for width in (0.4, 0.25, 0.13):
        logs = logs + random.normal(0, 0.6) * (field(width) > random.uniform(0, 1.5))
    signal = np.exp(logs) * (body > 0)
    voxels = np.hypot(signal, random.choice([0, 0.03, 0.1]) * random.standard_normal(shape))
    pixel = size / _VOXELS_PER_SIZE
    scan = Scan(voxels, Grid(shape, np.diag([pixel, pixel, pixel, 1])))
    return finish(prepare(scan, "axial", Scales(size, size, pixel))).raster
