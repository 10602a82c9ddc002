"""The scorer of `weritas`, `mantra` and `intensity`: discs of texture round each landmark."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cache

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.texture import BORDER, FEATURE_NAMES, feature_maps
from weritas.geometry.raster import Raster
from weritas.methods.contours.mahalanobis import Gaussians, contrast_normalised
from weritas.methods.contours.responses import Reader, Responses, crop_round, disc, nearest_pixels
from weritas.shapes.shape import Shape

_WAVES = 6  # half-waves across a disc, in its finest patterns
_DRIFT = 2  # pixels that a point may move before its surroundings are scored afresh


@cache
def disc_basis(radius: int) -> Floats:
    """`(pixels, patterns)`: the smoothest patterns of a disc, orthonormal and of zero mean.

    Neighbouring pixels of a texture map are much alike, so these hold nearly all of a disc but its noise.
    """
    pixels = disc(radius)
    orders = disc(_WAVES)
    orders = orders[(orders >= 0).all(axis=1) & (orders.sum(axis=1) <= min(_WAVES, radius + 1))]
    orders = orders[np.argsort(orders.sum(axis=1), kind="stable")]
    waves = np.cos(np.pi * orders * (pixels[:, None] + radius + 0.5) / (2 * radius + 1)).prod(axis=2)
    basis, triangle = np.linalg.qr(waves)
    # Signs are fixed so that stored models mean the same with every linear algebra library.
    return (basis * np.sign(np.diag(triangle)))[:, 1 : len(pixels) - 1].astype(np.float32)


def disc_descriptors(discs: Floats, radius: int, paper_mode: bool) -> Floats:
    """Discs `(..., pixels)` as the scorer compares them."""
    if paper_mode:
        return discs
    basis = disc_basis(radius)
    return contrast_normalised((discs.reshape(-1, len(basis)) @ basis).reshape(*discs.shape[:-1], -1))


def texture_round(
    image: Raster, points: Floats, pixel: Floats | float, margin: int, features: Ints
) -> Raster:
    """Maps `[feature, row, column]` over the box of `points` and `margin` more pixels of `pixel` mm."""
    crop = crop_round(image, points, pixel, margin + BORDER)
    return Raster(feature_maps(crop.values, features), crop.origin + BORDER * crop.spacing, crop.spacing)


@dataclass(frozen=True, eq=False)
class DiscScorer:
    """One level. The cost of a place is a weighted sum of its discs' Mahalanobis distances.

    Attributes:
        pixel: mm, for an organ of the usual size.
        radius: of the discs and of the search, pixels.
        features: `(n, m)`, indices into `FEATURE_NAMES`, in the order picked.
        gaussians: `(n, m)` of them.
        weights: `(n, m)`, the paper's alpha.
        gains: `(n,)`, which turn each weighted sum into a negative log-likelihood.
        usual: `(n,)`, the sum at a true landmark.
        correlations: `(n, m)`, of the sum with the distance to the truth, after each pick.
        trials: `(n, 2)`, the most and the least helpful candidate for the second pick.
        trial_moments: `(n, 2, 5)`, their `Trial.moments`.
    """

    pixel: float
    radius: int
    paper_mode: bool
    features: Ints
    gaussians: Gaussians
    weights: Floats
    gains: Floats
    usual: Floats
    correlations: Floats
    trials: Ints
    trial_moments: Floats

    def __post_init__(self) -> None:
        if not self.features.shape == self.weights.shape == self.gaussians.means.shape[:2]:
            raise ValueError("the texture features and their statistics do not fit together")
        if not np.isin(np.append(self.features, self.trials), range(len(FEATURE_NAMES))).all():
            raise ValueError("a texture feature is unknown")

    def reader(self, image: Raster, shape: Shape, zoom: float) -> Generator[None, None, Reader]:
        """Compute the chosen features near `shape`, for an organ `zoom` times the usual size."""
        used, rows = np.unique(self.features, return_inverse=True)
        # In paper mode, the search is not held near its start, so it needs room to wander.
        slack = 3 * self.radius if self.paper_mode else _DRIFT
        maps = texture_round(image, shape.points, self.pixel * zoom, 2 * self.radius + slack, used)
        yield
        _, height, width = maps.values.shape
        planes = rows.reshape(self.features.shape) * height * width
        offsets = disc(self.radius)
        steps = offsets @ [width, 1]
        centres = np.full((len(planes), 2), -width)
        costs = np.empty((len(planes), len(offsets)))

        def read(shape: Shape) -> Responses:
            pixels = nearest_pixels(maps, shape.points, 2 * self.radius)
            moved = np.flatnonzero(np.abs(pixels - centres).max(axis=1) > (0 if self.paper_mode else _DRIFT))
            if len(moved):
                centres[moved] = pixels[moved]
                middles = planes[moved] + (centres[moved] @ [width, 1])[:, None]
                discs = maps.values.take(middles[..., None, None] + (steps[:, None] + steps))
                distances = self.gaussians.distances(
                    disc_descriptors(discs, self.radius, self.paper_mode), moved
                )
                sums = np.einsum("nm,nmc->nc", self.weights[moved], distances)
                costs[moved] = self.gains[moved, None] * (sums - self.usual[moved, None])
            places = maps.origin + (centres[:, None] + offsets) * maps.spacing
            return Responses(places, costs.copy(), self.pixel * zoom)

        return read
