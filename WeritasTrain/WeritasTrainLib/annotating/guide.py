"""Where round a structure each landmark belongs, so that point n is the same place on every outline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from weritas.arrays import Floats
from weritas.shapes import (
    STEPS_PER_SEGMENT,
    arc_positions,
    closed_curve,
    equally_spaced,
    matched_positions,
    points_at,
    signed_area,
)

DEFAULT_POINTS = 12
_DENSE_POINTS = 192


@dataclass(frozen=True, eq=False)
class Guide:
    """A model outline.

    Attributes:
        points: `(n, 2)`, (row, column) as on the screen, at any scale.
        names: each point's label.
    """

    points: Floats
    names: tuple[str, ...]

    @classmethod
    def circle(cls, count: int) -> "Guide":
        """For the first outline: from the top, clockwise."""
        angles = 2 * np.pi * np.arange(count) / count
        return cls(np.column_stack([-np.cos(angles), np.sin(angles)]), numbers(count))

    @classmethod
    def typical(cls, guides: Sequence["Guide"]) -> "Guide":
        """The largest of those with the usual number of points."""
        usual = Counter(len(guide.points) for guide in guides).most_common(1)[0][0]
        return max((g for g in guides if len(g.points) == usual), key=lambda g: abs(signed_area(g.points)))

    def laid_on(self, ring: Floats) -> Floats:
        """`(n, 2)`: the guide's landmarks on another closed contour `(m, 2)`, whichever way that runs."""
        own = closed_curve(self.points)
        if signed_area(own) * signed_area(ring) < 0:
            ring = ring[::-1]
        dense_ring, dense_own = (equally_spaced(curve, _DENSE_POINTS) for curve in (ring, own))
        start = matched_positions(dense_ring[None], dense_own)[0, 0]
        return points_at(ring, start + arc_positions(own)[:-1:STEPS_PER_SEGMENT])


def numbers(count: int) -> tuple[str, ...]:
    """Labels for points that have no names of their own."""
    return tuple(str(number + 1) for number in range(count))
