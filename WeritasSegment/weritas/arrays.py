"""Names for array types. Docstrings give each array's shape, axis order, unit and frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Point = tuple[float, float, float]
