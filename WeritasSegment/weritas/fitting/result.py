"""What a fit gives back."""

from dataclasses import dataclass
from functools import cached_property

from weritas.arrays import Floats, Ints
from weritas.core.cases import Outline
from weritas.core.labels import Labels
from weritas.geometry.view import Plane
from weritas.measuring.measurements import Measurements, measure
from weritas.shapes.shape import Shape

LOW_CONFIDENCE = 0.88  # the Dice that a result expects of itself, below which it is doubtful
DOUBTFUL_BELOW = 0.5  # of a boundary point's confidence


@dataclass(frozen=True)
class DoubtfulSlice:
    """A slice worth checking.

    Attributes:
        index: its array index along the scan's slice axis.
        position: the most doubtful boundary point in it, RAS, mm.
    """

    index: int
    position: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Result:
    """An outlined scan.

    Attributes:
        shape: closed surfaces, or closed contours for a single slice; RAS, mm.
        labels: the filled shape, on the scan's own grid.
        plane: in which the slices are counted.
        point_confidence: `(n,)`, from 0 to 1, for each point of `shape`. Below 0.5 is doubtful.
        confidence: from 0 to 1, for the whole result.
        slices_to_check: the most doubtful first. Empty for a single slice.
        cut_off: the names of the structures that reach the edge of the scan.
        points: `(p, 3)`, RAS, mm: the user's corrections.
        landmarks: the fitted landmarks, an outline for each structure on each slice.
        notes: sentences for the user.
    """

    shape: Shape
    labels: Labels
    plane: Plane
    point_confidence: Floats
    confidence: float
    slices_to_check: tuple[DoubtfulSlice, ...]
    cut_off: tuple[str, ...]
    points: Floats
    landmarks: tuple[Outline, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def mask(self) -> Ints:
        """`[k, j, i]` of label values, 0 outside."""
        return self.labels.label_map()

    @cached_property
    def measurements(self) -> tuple[Measurements, ...]:
        """One for each structure."""
        return measure(self.labels)
