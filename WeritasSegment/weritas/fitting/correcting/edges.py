"""Looking at the image again: a boundary that a correction has moved settles on an edge nearby."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from weritas.arrays import Floats
from weritas.fitting.correcting.depth import slopes
from weritas.geometry.raster import Raster

# Lengths are in reaches.
_ALONG = np.linspace(-0.45, 0.45, 13)  # the normal, within the slice
_BESIDE = np.array([-0.15, 0, 0.15])
_DOUBT = 0.05  # the variance of the boundary's place, for each reach that it has moved
_SHARPNESS = 5.0  # the log odds of an edge at which the image changes by its spread in a tenth of a reach
_SMOOTHING = 0.25


def towards_edges(depth: Raster, moved: Floats, image: Raster, reach: float) -> Floats:
    """What to add to `depth`, mm, to put each slice's contour where the `image` makes it likeliest.

    `moved`, mm on the same lattice, is how far the boundary was carried there without the user's word. The
    farther, the freer it is: to fall back on the edge that it left, or to go on to the next.
    """
    values, spacing = depth.values, depth.spacing
    gradient = slopes(values, spacing)
    gradient[:-2] = 0
    steepness = np.sqrt(np.einsum("d...,d...->...", gradient, gradient))
    on_contour = (np.abs(values) < 0.7 * spacing[-1] * steepness) & (steepness > 0.3) & (moved > 0)
    if not on_contour.any():
        return np.zeros_like(values)
    steep = steepness[on_contour]
    normals = -gradient[:, on_contour].T / steep[:, None]
    feet = np.argwhere(on_contour) * spacing + depth.origin + (values[on_contour] / steep)[:, None] * normals
    tangents = np.column_stack([normals[:, :-2], normals[:, -1], -normals[:, -2]])
    rays = feet + reach * (_ALONG[:, None, None] * normals + _BESIDE[:, None, None, None] * tangents)
    profiles = ndimage.gaussian_filter1d(_near(image, depth).sample(rays).mean(axis=0), 0.7, axis=0)
    edges = np.abs(np.gradient(profiles, 10 * _ALONG, axis=0))
    variance = _DOUBT * np.minimum(moved[on_contour] / reach, 0.4) + 1e-4
    offsets = reach * _ALONG @ softmax(_SHARPNESS * edges - _ALONG[:, None] ** 2 / (2 * variance), axis=0)
    sums = np.zeros_like(values)
    sums[on_contour] = offsets * steep
    sigma = _SMOOTHING * reach * np.array([0.6, 1, 1])[-values.ndim :]
    total, count = (replace(depth, values=own).blurred(sigma) for own in (sums, on_contour))
    return np.where(moved > 0, total / (count + 0.02), 0)


def _near(image: Raster, lattice: Raster) -> Raster:
    """The image's own voxels on a lattice's extent, in float32."""
    part = image.cropped(lattice.bounds)
    return replace(part, values=part.values.astype(np.float32))
