"""Where in the field of view an organ usually lies, for a locator that has seen too few to know it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.boxes import size_of
from weritas.geometry.raster import Raster

_LEAST_SPREAD = 0.2  # of the organ's size
_WEIGHT = 6.0
_DEGREES_OF_FREEDOM = 3


@dataclass(frozen=True, eq=False)
class PositionPrior:
    """A Student's t distribution of the organ's centre. Its heavy tails let a clear match lie anywhere.

    Attributes:
        offset, spread: `(d,)`, from the middle of the scan, view coordinates, mm.
        weight: in logits. It falls as the patients grow in number.
    """

    offset: Floats
    spread: Floats
    weight: float

    def __post_init__(self) -> None:
        if self.offset.shape != self.spread.shape or not (self.spread > 0).all():
            raise ValueError("a prior of position has no spread")

    @classmethod
    def learn(cls, images: Sequence[Raster], boxes: Floats, patients: int) -> "PositionPrior":
        """From the box `(cases, 2, d)` round the organ in each image."""
        offsets = boxes.mean(axis=1) - [image.bounds.mean(axis=0) for image in images]
        mean, size = offsets.mean(axis=0), np.mean(size_of(np.ptp(boxes, axis=1)))
        # A scan is usually centred on its organ, so a small offset is mostly chance.
        chance = 2 / (patients + 2) * np.exp(-1.5 * (mean / size) ** 2)
        spread = np.hypot(offsets.std(axis=0), _LEAST_SPREAD * size)
        return cls(mean * (1 - chance), spread, _WEIGHT / patients**0.5)

    def centre(self, image: Raster) -> Floats:
        """`(d,)`: the likeliest place."""
        return np.clip(image.bounds.mean(axis=0) + self.offset, *image.bounds)

    def penalty(self, image: Raster, centres: Floats) -> Floats:
        """`(...)`, in logits, for an organ at `centres` `(..., d)`."""
        squares = (((centres - self.centre(image)) / self.spread) ** 2).sum(axis=-1)
        return self.weight * np.log1p(squares / _DEGREES_OF_FREEDOM)
