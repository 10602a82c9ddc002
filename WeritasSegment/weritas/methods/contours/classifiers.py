"""KNN-ASM's refinement: a classifier for each landmark votes on the Haar features of a small grid."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weritas.arrays import Bools, Floats, Ints
from weritas.geometry.raster import Raster
from weritas.methods.contours.haar import HAAR_REACH, haar_features, integral_image
from weritas.methods.contours.mahalanobis import contrast_normalised
from weritas.methods.contours.responses import Responses, crop_round, disc, nearest_pixels

_VOTE_SMOOTHING = 0.05  # added to each fraction of the votes, as no vote is certain
_MOST_DEPTH = 64
_LANDMARKS_PER_STEP = 48


def haar_round(
    image: Raster, points: Floats, pixel: Floats | float, offsets: Ints, paper_mode: bool
) -> tuple[Floats, Floats]:
    """Places `(n, c, 2)` that lie `offsets` `(c, 2)` pixels from `points` `(n, 2)`, and their features."""
    crop = crop_round(image, points, pixel, int(np.abs(offsets).max()) + HAAR_REACH + 1)
    integral = Raster(integral_image(crop.values), crop.origin - crop.spacing / 2, crop.spacing)
    corners = nearest_pixels(integral, points, 0)[:, None] + offsets
    features = haar_features(integral.values, corners)
    return integral.origin + corners * crop.spacing, features if paper_mode else contrast_normalised(features)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """k nearest neighbours.

    Attributes:
        samples: `(n, samples, features)`, float16.
        true: `(samples,)`, which of them are of true points and not of near misses.
    """

    samples: Floats
    true: Bools
    k: int

    def __post_init__(self) -> None:
        if not 0 < self.k <= self.samples.shape[1] == len(self.true):
            raise ValueError("the neighbours and their classes do not fit together")

    def votes(self, features: Floats, which: slice = slice(None)) -> Floats:
        """`(n, c)`: the fraction of votes for "true" that the landmarks `which` give `(n, c, features)`."""
        samples, halves = (values[which] for values in self._searchable)
        votes = np.empty(features.shape[:2])
        for landmark, queries in enumerate(features):
            distances = halves[landmark] - queries @ samples[landmark].T
            near = distances <= np.partition(distances, self.k - 1)[:, self.k - 1, None]
            votes[landmark] = np.count_nonzero(near & self.true, axis=1) / np.count_nonzero(near, axis=1)
        return votes

    @cached_property
    def _searchable(self) -> tuple[Floats, Floats]:
        samples = self.samples.astype(np.float32)
        return samples, np.einsum("nsf,nsf->ns", samples, samples) / 2


@dataclass(frozen=True, eq=False)
class Forest:
    """Random forests, with the nodes of all trees in one row.

    Attributes:
        roots: `(n, trees)`.
        children: `(nodes, 2)`, for a feature at most, and above, the threshold. A leaf is its own child.
        features, thresholds: `(nodes,)`.
        probabilities: `(nodes,)`, the fraction of true points among each node's samples.
    """

    roots: Ints
    children: Ints
    features: Ints
    thresholds: Floats
    probabilities: Floats

    def __post_init__(self) -> None:
        nodes, count = np.append(self.roots, self.children), len(self.children)
        lengths = {len(own) for own in (self.features, self.thresholds, self.probabilities)}
        if lengths != {count} or nodes.min() < 0 or nodes.max() >= count:
            raise ValueError("a tree's nodes do not fit together")

    def votes(self, features: Floats, which: slice = slice(None)) -> Floats:
        """`(n, c)`: the fraction of votes for "true" that the landmarks `which` give `(n, c, features)`."""
        landmarks, candidates, width = features.shape
        rows = np.arange(landmarks * candidates).reshape(landmarks, candidates, 1) * width
        nodes = np.repeat(self.roots[which, None], candidates, axis=1)
        for _ in range(_MOST_DEPTH):
            above = features.take(rows + self.features.take(nodes)) > self.thresholds.take(nodes)
            previous, nodes = nodes, self.children.take(2 * nodes + above)
            if np.array_equal(nodes, previous):
                break
        return self.probabilities.take(nodes).mean(axis=2)


@dataclass(frozen=True, eq=False)
class Refiner:
    """Scores the pixels near each point with that landmark's classifier.

    Attributes:
        pixel: mm, for an organ of the usual size.
        radius: of the grid, pixels.
    """

    pixel: float
    radius: int
    paper_mode: bool
    classifier: Neighbours | Forest

    def read(self, image: Raster, points: Floats, zoom: float) -> Generator[None, None, Responses]:
        """Look round `points` `(n, 2)`, for an organ `zoom` times the usual size."""
        places, features = haar_round(image, points, self.pixel * zoom, disc(self.radius), self.paper_mode)
        votes = np.empty(places.shape[:2])
        for first in range(0, len(points), _LANDMARKS_PER_STEP):
            yield
            which = slice(first, first + _LANDMARKS_PER_STEP)
            votes[which] = self.classifier.votes(features[which], which)
        return Responses(
            places, np.log((1 - votes + _VOTE_SMOOTHING) / (votes + _VOTE_SMOOTHING)), self.pixel * zoom
        )
