"""Deciding on which slice a structure ends."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats

INDEPENDENT = 0.12
"""Slices nearer than this fraction of the structure's length tell much the same, and share one vote."""


@dataclass(frozen=True)
class End:
    """What a slice's contour says about whether the structure is still there.

    Attributes:
        threshold: the match, less that of the clearest slice, at which it is as likely there as not.
        slope: log-odds for each unit of match above that; 0 if the match tells nothing.
        error: how far from where it is expected the end usually lies, as a fraction of the length.
    """

    threshold: float
    slope: float
    error: float

    def slices_held(self, matches: Floats, first: float, step: float) -> int:
        """The most probable number, at least one, of a run of slices that hold the structure.

        Args:
            matches: `(slices,)`, from the clearest slice outwards.
            first: how far the clearest slice lies inside the expected end, as a fraction of the length.
            step: the distance between slices, as a fraction of the length.
        """
        odds = np.clip(self.slope * (matches - matches[0] - self.threshold), -4, 4)
        overshoot = (np.arange(len(matches)) + 0.5) * step - first
        evidence = np.cumsum(odds) * min(step / INDEPENDENT, 1)
        return int(np.argmax(evidence - (overshoot / self.error) ** 2 / 2)) + 1
