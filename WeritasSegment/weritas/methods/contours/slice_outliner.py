"""A contour method on single slices."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from weritas.arrays import Floats
from weritas.features.prepared import PreparedImage
from weritas.fitting.outliner import Boundary, Landmarks
from weritas.fitting.steps import Step
from weritas.geometry.boxes import size_of
from weritas.geometry.view import View
from weritas.locating.placement import Placement
from weritas.methods.contours.selection import FeatureChoice
from weritas.methods.contours.slice_model import Contours, Guess, SliceModel
from weritas.shapes.crossings import untangled
from weritas.shapes.curves import closed_curve
from weritas.shapes.model import ShapeModel
from weritas.shapes.procrustes import rotation_by
from weritas.shapes.shape import Shape

_CURVE_POINTS = 64


def in_box(boxed: Floats, placement: Placement) -> Floats:
    """View coordinates within a slice of points `(..., 2)` given as fractions of the box, from its centre."""
    turn = rotation_by(np.array([placement.rotation]))
    return placement.centre[-2:] + (boxed * placement.extent[-2:]) @ turn.T


def zoom_of(placement: Placement, size: float) -> float:
    """How many times the usual `size` within a slice the box is."""
    return float(size_of(placement.extent[-2:]) / size)


def curve_through(points: Floats, error: Floats) -> tuple[Floats, Floats, int]:
    """The smooth curve through a contour `(n, 2)`, its errors, and every how many points a landmark comes.

    A polygon would cut corners, and so lose area.
    """
    steps = -(-_CURVE_POINTS // len(points))
    curve = untangled(Shape.from_contours([closed_curve(points, steps)])).points
    places = np.arange(len(curve)) / steps
    return curve, np.interp(places, np.arange(len(points)), error, period=len(points)), steps


@dataclass(frozen=True, eq=False)
class SliceOutliner:
    """All structures of a slice, in one shape model.

    Attributes:
        boxed: `(n, 2)`, the mean contours as fractions of the box round them, from its centre.
        size: of the usual box, mm.
        start_error: how far the mean in a box that was found lies from the truth, as a fraction of its size.
        landmarks: of each structure.
    """

    model: SliceModel
    boxed: Floats
    size: float
    start_error: float
    landmarks: tuple[Landmarks, ...]

    @property
    def shape_model(self) -> ShapeModel:
        return self.model.shape_model

    def placed_mean(self, view: View, placement: Placement) -> Shape:
        return self.shape_model.mean.at(in_box(self.boxed, placement))

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        zoom = zoom_of(placement, self.size)
        guess = Guess(in_box(self.boxed, placement), self.start_error * self.size * zoom, zoom)
        return self._boundary((yield from self.model.fit(image.raster, guess)))

    def feature_choices(self) -> list[FeatureChoice]:
        return list(self.model.feature_choices())

    def _boundary(self, found: Contours) -> Boundary:
        curves: list[Floats] = []
        errors, marks = [], []
        for structure, landmarks in enumerate(self.landmarks):
            own = self.shape_model.mean.structure_index == structure
            curve, error, steps = curve_through(found.points[own], found.error[own])
            marks.append((structure, sum(map(len, curves)) + landmarks.indices * steps, landmarks.names))
            curves.append(curve)
            errors.append(error)
        return Boundary(Shape.from_contours(curves), np.concatenate(errors), tuple(marks))
