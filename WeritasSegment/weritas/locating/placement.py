"""Where the organ is taken to be."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats


@dataclass(frozen=True, eq=False)
class Placement:
    """The box round all structures, from the locator or the user. View coordinates, mm.

    Attributes:
        centre: `(d,)`.
        extent: `(d,)`, the box's sides.
        rotation: within the slices, radians, anticlockwise on the screen.
        slices: the first and last slice in the view's numbering, if the user set them. They are binding.
    """

    centre: Floats
    extent: Floats
    rotation: float = 0.0
    slices: tuple[int, int] | None = None

    @property
    def box(self) -> Floats:
        """`(2, d)`: the low and the high corner."""
        return np.array([self.centre - self.extent / 2, self.centre + self.extent / 2])
