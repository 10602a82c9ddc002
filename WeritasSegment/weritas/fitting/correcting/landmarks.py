"""Keeping fitted landmarks on an outline that was corrected."""

from dataclasses import replace

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.core.cases import Outline
from weritas.fitting.result import Result
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.shape import Shape
from weritas.shapes.surface_nets import surface_nets


def landmarks_on(uncorrected: Result, corrected: Result, view: View) -> tuple[Outline, ...]:
    """A landmark that the boundary has left goes to the nearest place on it. A removed slice has none."""
    labels = corrected.labels
    names, pixel, outlines = [own.name for own in labels.structures], view.spacing[-2:], []
    for outline in uncorrected.landmarks:
        points, index = view.from_ras(outline.points), names.index(outline.structure)
        if outline.on_surface:
            outlines += _on_surface(outline, corrected.shape.parts()[index])
            continue
        number = (round(points[0, 0] / view.spacing[0]),) if view.dimensions == 3 else ()
        before, after = (view.upright(own.masks[index])[number] for own in (uncorrected.labels, labels))
        if np.array_equal(before, after):
            outlines.append(outline)
        elif after.any():
            contour = surface_nets(Raster(after, np.zeros(2), pixel), 0.5).points
            distances, nearest = _nearest(contour, points[:, -2:])
            left = distances > pixel.max()
            points[left, -2:] = contour[nearest[left]]
            outlines.append(replace(outline, points=view.to_ras(points)))
    return tuple(outlines)


def _on_surface(outline: Outline, surface: Shape) -> list[Outline]:
    """None if the structure is gone."""
    if not len(surface.faces):
        return []
    distances, nearest = _nearest(surface.points, outline.points)
    # A point on the surface may lie this far from the nearest of its corners.
    left = distances > np.sqrt(surface.vertex_areas().mean())
    return [replace(outline, points=np.where(left[:, None], surface.points[nearest], outline.points))]


def _nearest(among: Floats, points: Floats) -> tuple[Floats, Ints]:
    """For each of `points` `(p, d)`, the distance and index of the nearest of `among` `(n, d)`."""
    from scipy.spatial import KDTree

    distances, indices = KDTree(among).query(points)
    return distances, indices
