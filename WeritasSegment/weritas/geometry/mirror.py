"""Left-right symmetry."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats


@dataclass(frozen=True)
class Mirror:
    """Says that a scan mirrored from left to right is as likely as the scan itself.

    Attributes:
        axis: the view axis that is reversed.
        partners: the index of the structure that each structure becomes.
    """

    axis: int
    partners: tuple[int, ...]

    def signs(self, dimensions: int) -> Floats:
        """`(dimensions,)`: multiplying a vector in view coordinates by it mirrors the vector."""
        return np.where(np.arange(dimensions) == self.axis, -1.0, 1.0)
