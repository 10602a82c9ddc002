"""Structures that most slices show as two pieces, such as a ventricle's front and back horns."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats
from weritas.locating.placement import Placement
from weritas.methods.contours.slice_outliner import in_box


@dataclass(frozen=True)
class Branch:
    """What one contour follows through the slices: a structure, or its part on one side of a cut.

    Attributes:
        structure: its index.
        side: -1 before the cut, 1 after it, and 0 for the whole structure.
        axis: that the cut runs across: 0 for the rows, 1 for the columns.
        cut: as a fraction of the box round all structures, from its centre.
    """

    structure: int
    side: int = 0
    axis: int = 0
    cut: float = 0.0

    def trimmed(self, points: Floats, placement: Placement) -> Floats:
        """Points `(..., 2)` in a slice, with those beyond the cut moved onto it, where the branches meet."""
        along = np.eye(2)[self.axis]
        on_cut, ahead = in_box(np.outer([self.cut, self.cut + 1], along), placement)
        inwards = self.side * (ahead - on_cut) / np.linalg.norm(ahead - on_cut)
        return points + np.maximum((on_cut - points) @ inwards, 0)[..., None] * inwards
