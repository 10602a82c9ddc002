"""From the costs of the places round each point to one target for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

_LEAST_ERROR = 0.4  # pixels


@dataclass(frozen=True, eq=False)
class Responses:
    """What a scorer makes of the places near each point.

    Attributes:
        places: `(n, candidates, 2)`, view coordinates, mm.
        costs: `(n, candidates)`, negative log-likelihoods of being the landmark; about 0 at a true one.
        pixel: the distance between neighbouring places, mm.
        normals: `(n, 2)`, if the places lie on lines along them and so tell nothing sideways.
    """

    places: Floats
    costs: Floats
    pixel: float
    normals: Floats | None = None

    def cheapest(self, points: Floats) -> Targets:
        """The papers' choice: the place of least cost; of equals, the nearest to `points` `(n, 2)`."""
        best = np.lexsort((self._squares(points), self.costs))[:, 0]
        return Targets.round(self.places[np.arange(len(best)), best], self.pixel)

    def expected(self, points: Floats, reach: float) -> Targets:
        """A soft minimum, for landmarks about `reach` pixels from `points`. Its spread is its error."""
        weights, _ = self._softmax(points, reach)
        mean = np.einsum("nc,ncd->nd", weights, self.places)
        offsets = self.places - mean[:, None]
        spread = (offsets * weights[..., None]).transpose(0, 2, 1) @ offsets
        if self.normals is not None:
            sideways = tangents(self.normals) * reach * self.pixel
            spread += sideways[:, :, None] * sideways[:, None]
        return Targets(mean, np.linalg.inv(spread + (_LEAST_ERROR * self.pixel) ** 2 * np.eye(2)))

    def match(self, points: Floats) -> Floats:
        """`(n,)`: the log-likelihood of a boundary within about a pixel of each point."""
        return self._softmax(points, 1.0)[1]

    def _squares(self, points: Floats) -> Floats:
        return ((self.places - points[:, None]) ** 2).sum(axis=2) / self.pixel**2

    def _softmax(self, points: Floats, reach: float) -> tuple[Floats, Floats]:
        logs = -self.costs - self._squares(points) / (2 * reach**2)
        peaks = logs.max(axis=1)
        weights = np.exp(logs - peaks[:, None])
        totals = weights.sum(axis=1)
        return weights / totals[:, None], peaks + np.log(totals)


Reader = Callable[[Shape], Responses]
"""A scorer at work on one slice."""


def tangents(normals: Floats) -> Floats:
    """`(n, 2)`: the directions along a contour, from its `normals` `(n, 2)`."""
    return normals[:, ::-1] * [1, -1]


@cache
def disc(radius: int) -> Ints:
    """`(pixels, 2)`: the row and column offsets within `radius`."""
    square = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    return square[(square**2).sum(axis=1) <= radius**2]


def crop_round(image: Raster, points: Floats, pixel: Floats | float, margin: int) -> Raster:
    """A slice at `pixel` mm, over the box of `points` `(n, 2)` and `margin` more pixels on every side."""
    spacing = np.broadcast_to(pixel, 2).astype(float)
    low, high = box_round(points)
    counts = np.ceil((high - low) / spacing).astype(int) + 2 * margin + 1
    return image.on_lattice((low + high - (counts - 1) * spacing) / 2, spacing, tuple(counts))


def nearest_pixels(crop: Raster, points: Floats, margin: int) -> Ints:
    """`(..., 2)`: the crop's pixel at each of the points `(..., 2)`, kept `margin` inside its edges."""
    last = np.array(crop.values.shape[-2:]) - 1
    return np.clip(np.rint(crop.to_index(points)).astype(int), margin, last - margin)
