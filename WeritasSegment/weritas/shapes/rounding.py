"""A rounder mean shape, since the dents and corners of one patient's organ are mostly that patient's own."""

import numpy as np

from weritas.geometry.boxes import box_round, size_of
from weritas.shapes.shape import Shape

_SPHERICITIES = (0.72, 0.82)  # A hippocampus has about 0.6, and a prostate 0.8 to 0.9.
_TOWARDS_ELLIPSOID = 0.6
_TOWARDS_BALL = 0.3


def compactness(surface: Shape) -> float:
    """Of one structure: 1 if an ellipsoid resembles it, and 0 if it is too thin or bent for that."""
    sphericity = (36 * np.pi * surface.volume() ** 2) ** (1 / 3) / surface.vertex_areas().sum()
    return float(np.interp(sphericity, _SPHERICITIES, [0, 1]))


def rounded(surface: Shape, strength: float) -> Shape:
    """Each compact structure drawn towards the ellipsoid in its box, with a `strength` from 0 to 1."""
    parts = []
    for part in surface.parts():
        box = box_round(part.points)
        sides, offsets = np.ptp(box, axis=0), part.points - box.mean(axis=0)
        radii = np.linalg.norm(offsets / sides, axis=1, keepdims=True)
        factors = (radii.mean() / radii) ** _TOWARDS_ELLIPSOID * (size_of(sides) / sides) ** _TOWARDS_BALL
        parts.append(part.points + offsets * (factors ** (strength * compactness(part)) - 1))
    return surface.at(np.concatenate(parts))
