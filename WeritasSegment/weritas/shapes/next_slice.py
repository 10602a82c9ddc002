"""Carrying an outline's landmarks to another slice, where they follow the image."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import softmax

from weritas.arrays import Array, Floats
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.curves import STEPS_PER_SEGMENT, arc_positions, closed_curve, equally_spaced, signed_area
from weritas.shapes.shape import Shape

_RAYS = 64
# Lengths are in widths: the square root of the outline's area.
_STEP = 0.02
_PROFILE = np.arange(-10, 11) * _STEP
_SHIFTS = np.arange(-15, 16) * _STEP
_USUAL_SHIFT = 0.05
_SHARPNESS = 8.0


def carried_to_slice(points: Floats, index: int, voxels: Array, view: View) -> Floats:
    """Landmarks `(n, 3)`, RAS, mm, from their slice of the `view` on the one with that array index.

    They go slice by slice through `voxels` `[k, j, i]`, each along the outline's normal, so they keep
    their order and their places round it.
    """
    local, upright = view.from_ras(points), view.upright(voxels)
    first, last = round(float(local[:, 0].mean() / view.spacing[0])), view.stored_slice(index)
    step, ring = 1 if last > first else -1, local[:, 1:]
    for number in range(first, last, step):
        here, there = (
            Raster(np.nan_to_num(upright[n].astype(np.float32)), np.zeros(2), view.spacing[1:])
            for n in np.clip([number, number + step], 0, len(upright) - 1)
        )
        ring = ring + _shifts(ring, here, there)
    return view.to_ras(np.insert(ring, 0, last * view.spacing[0], axis=1))


def _shifts(landmarks: Floats, here: Raster, there: Raster) -> Floats:
    """`(n, 2)`, mm: to where the intensities across the outline are as they were on its own slice."""
    curve = closed_curve(landmarks)
    ring = equally_spaced(curve, _RAYS)
    across = Shape.from_contours([ring]).normals() * np.sqrt(abs(signed_area(ring)))
    ray = _SHIFTS[0] + _PROFILE[0] + _STEP * np.arange(len(_SHIFTS) + len(_PROFILE) - 1)
    own, found = (
        image.sample(ring[:, None] + across[:, None] * along[:, None])
        for image, along in ((here, _PROFILE), (there, ray))
    )
    differences = sliding_window_view(found, len(_PROFILE), axis=1) - own[:, None]
    weights = softmax(-2 * (_PROFILE / _PROFILE[-1]) ** 2)
    # Brightness drifts from slice to slice, but it also tells tissues apart. So half of it counts.
    differences -= 0.5 * (differences @ weights)[..., None]
    costs = ndimage.gaussian_filter1d(differences**2 @ weights, 2, axis=0, mode="wrap")
    costs /= costs.min(axis=1).mean() + 0.02 * own.var() + 1e-12
    shifts = softmax(-_SHARPNESS * costs - (_SHIFTS / _USUAL_SHIFT) ** 2 / 2, axis=1) @ _SHIFTS
    moves = ndimage.gaussian_filter1d(shifts, 1.5, mode="wrap")[:, None] * across
    places = arc_positions(curve)[:-1:STEPS_PER_SEGMENT]
    return np.column_stack([np.interp(places, np.arange(_RAYS) / _RAYS, axis, period=1) for axis in moves.T])
