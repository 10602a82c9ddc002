"""How far two masks agree."""

import numpy as np

from weritas.arrays import Bools


def dice(first: Bools, second: Bools) -> float:
    """Of two masks of one shape; 1 if both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0
