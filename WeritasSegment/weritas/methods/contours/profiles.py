"""The scorer of the classic active shape model: grey-level profiles along the normals."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weritas.arrays import Floats
from weritas.geometry.raster import Raster
from weritas.methods.contours.mahalanobis import Gaussians, contrast_normalised
from weritas.methods.contours.responses import Reader, Responses, crop_round, tangents
from weritas.shapes.shape import Shape


def profiles_along(crop: Raster, points: Floats, normals: Floats, radius: int, paper_mode: bool) -> Floats:
    """`(n, 2 radius + 1, size)`: the profile centred on each pixel within `radius` along each normal."""
    steps = np.arange(-2 * radius, 2 * radius + 1)[:, None] * crop.spacing
    lines = points[:, None] + steps * normals[:, None]
    if paper_mode:
        derivatives = np.diff(sliding_window_view(crop.sample(lines), 2 * radius + 1, axis=1))
        return derivatives / (np.abs(derivatives).sum(axis=2, keepdims=True) + 1e-6)
    sideways = (tangents(normals) * crop.spacing)[:, None]
    greys = np.mean([crop.sample(lines + side * sideways) for side in (-1, 0, 1)], axis=0)
    windows = sliding_window_view(greys, 2 * radius + 1, axis=1)
    return contrast_normalised(windows - windows.mean(axis=2, keepdims=True))


@dataclass(frozen=True, eq=False)
class ProfileScorer:
    """One level. The cost of a place is the Mahalanobis distance of its profile.

    Attributes:
        pixel: mm, for an organ of the usual size.
        radius: of the profile and of the search, pixels.
        gaussians: one for each landmark.
        gains: `(n,)`, which turn each distance into a negative log-likelihood.
        usual: `(n,)`, the distance at a true landmark.
    """

    pixel: float
    radius: int
    paper_mode: bool
    gaussians: Gaussians
    gains: Floats
    usual: Floats

    def reader(self, image: Raster, shape: Shape, zoom: float) -> Generator[None, None, Reader]:
        """Resample the image near `shape`, for an organ `zoom` times the usual size."""
        pixel = self.pixel * zoom
        crop = crop_round(image, shape.points, pixel, 5 * self.radius)
        yield
        steps = np.arange(-self.radius, self.radius + 1)[:, None] * pixel

        def read(shape: Shape) -> Responses:
            normals = shape.normals()
            profiles = profiles_along(crop, shape.points, normals, self.radius, self.paper_mode)
            costs = self.gains[:, None] * (self.gaussians.distances(profiles) - self.usual[:, None])
            return Responses(shape.points[:, None] + steps * normals[:, None], costs, pixel, normals)

        return read
