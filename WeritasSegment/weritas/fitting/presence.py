"""Telling a scan that holds the organ from one that does not."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.raster import Raster

_SAMPLES = {2: 32, 3: 16}
_FIELD = 1.8  # in sides of the organ's box


def surroundings(image: Raster, box: Floats) -> Floats:
    """A coarse picture of the box `(2, d)` and what lies round it, the same size whatever the box's."""
    count = _SAMPLES[box.shape[1]]
    spacing = np.ptp(box, axis=0) * _FIELD / count
    return image.on_lattice(
        box.mean(axis=0) - spacing * (count - 1) / 2, spacing, (count,) * len(spacing)
    ).values


def likeness(picture: Floats, typical: Floats) -> float:
    """The correlation of two pictures of `surroundings`, where the first lies within its scan."""
    seen = picture != 0
    if seen.sum() < 2:
        return 0.0
    first, second = (values[seen] - values[seen].mean() for values in (picture, typical))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


@dataclass(frozen=True, eq=False)
class Presence:
    """What the organ and its surroundings look like on average, and how unlike that a scan may be."""

    typical: Floats
    least: float

    def holds(self, image: Raster, box: Floats) -> bool:
        """Whether the box `(2, d)`, in view coordinates, holds the organ."""
        return likeness(surroundings(image, box), self.typical) >= self.least
