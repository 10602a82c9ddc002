"""What goes into a fit, and what it shows on the way."""

from dataclasses import dataclass
from typing import Literal

from weritas.arrays import Floats, Point
from weritas.shapes.shape import Shape

Stage = Literal["prepare", "locate", "search", "refine", "fill"]


@dataclass(frozen=True)
class Start:
    """The user's own placing of the mean shape. Whatever is left out is found automatically.

    Attributes:
        centre: of the shape's bounding box, RAS, mm.
        size: the shape's width from left to right on the screen (along the slices' rows), mm.
        rotation: in the plane of the slices, degrees, anticlockwise on the screen.
        slices: the first and last slice of the organ, as array indices along the scan's slice axis.
    """

    centre: Point | None = None
    size: float | None = None
    rotation: float = 0.0
    slices: tuple[int, int] | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """One moment of a fit.

    Attributes:
        shape: contours or a surface; None while there is nothing to show yet. `Fit.steps` gives it in RAS.
        slice: the array index of the slice that a contour method is working on in a volume.
        level: the resolution, from 0, the coarsest.
        iteration: within the level, from 0.
    """

    stage: Stage
    shape: Shape | None = None
    slice: int | None = None
    level: int = 0
    iteration: int = 0

    @property
    def points(self) -> Floats | None:
        """The shape's points, `(n, 3)`."""
        return None if self.shape is None else self.shape.points
