"""Haar-like rectangle features (Viola and Jones, 2004), from the integral image."""

from functools import cache

import numpy as np

from weritas.arrays import Floats, Ints

CELL_SIZES = (2, 4)
"""Sides, in pixels, of the cells that the rectangles are made of."""
_CELLS = 4  # along each side of the square round a point
HAAR_REACH = max(CELL_SIZES) * _CELLS // 2
"""How many pixels the rectangles reach from their point."""


def integral_image(image: Floats) -> Floats:
    """`[row + 1, column + 1]`: the sum of all pixels above and to the left of each pixel corner."""
    return np.pad(image.astype(float), ((1, 0), (1, 0))).cumsum(axis=0).cumsum(axis=1)


@cache
def haar_patterns() -> Floats:
    """`[pattern, cell row, cell column]`: signs on a square of 4 x 4 cells, scaled to unit length.

    They are the two-, three- and four-rectangle features of the whole square, and the two- and
    four-rectangle features of each quarter and of the middle.
    """
    flat, edge, line = np.ones(4), np.array([-1, -1, 1, 1]), np.array([-1, 1, 1, -1])
    patterns = [
        np.outer(*sides) for sides in ((flat, edge), (edge, flat), (flat, line), (line, flat), (edge, edge))
    ]
    for row, column in ((0, 0), (0, 2), (2, 0), (2, 2), (1, 1)):
        for sides in (([1, 1], [-1, 1]), ([-1, 1], [1, 1]), ([-1, 1], [-1, 1])):
            patterns.append(np.pad(np.outer(*sides), ((row, 2 - row), (column, 2 - column))))
    stacked = np.array(patterns, float)
    return stacked / np.linalg.norm(stacked, axis=(1, 2), keepdims=True)


def haar_features(integral: Floats, corners: Ints) -> Floats:
    """`(..., features)`: every pattern at every cell size, as differences of mean intensity.

    Args:
        integral: from `integral_image`.
        corners: `(..., 2)`, row and column of the pixel corner in the middle of each square. They must lie
            at least `HAAR_REACH` inside the image.
    """
    width = integral.shape[1]
    middles = (corners[..., 0] * width + corners[..., 1])[..., None]
    # A rectangle's sum takes its four corners, so a pattern weighs each corner by its mixed difference.
    weights = np.diff(np.diff(np.pad(haar_patterns(), ((0, 0), (1, 1), (1, 1))), axis=1), axis=2)
    features = []
    for size in CELL_SIZES:
        lines = (np.arange(_CELLS + 1) - _CELLS // 2) * size
        sums = integral.take(middles + (lines[:, None] * width + lines).ravel())
        features.append(sums @ weights.reshape(len(weights), -1).T / size**2)
    return np.concatenate(features, axis=-1).astype(np.float32)
