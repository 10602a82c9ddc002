"""A contour method on volumes: each structure is followed from slice to slice."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Floats
from weritas.features.prepared import PreparedImage
from weritas.features.selection import FeatureChoice
from weritas.fitting.outliner import Boundary, Placement
from weritas.fitting.slice_model import Contours
from weritas.fitting.slice_outliner import curve_through, in_box
from weritas.fitting.steps import Step
from weritas.fitting.track import Track
from weritas.geometry.view import View
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape
from weritas.shapes.stacks import surface_through
from weritas.stepping import mapped


@dataclass(frozen=True, eq=False)
class StackOutliner:
    """One track for each structure, since they begin and end on different slices.

    Attributes:
        shape_model: of the structures' middle contours together, for showing.
    """

    tracks: tuple[Track, ...]
    shape_model: ShapeModel

    def placed_mean(self, view: View, placement: Placement) -> Shape:
        parts = []
        for track, (low, high) in zip(self.tracks, self._spans(view, placement), strict=True):
            thickness = (high - low) / len(track.boxed)
            heights = low + (np.arange(len(track.boxed)) + 0.5) * thickness
            parts.append(surface_through(in_box(track.boxed, placement), heights, thickness))
        return Shape.joined(parts)

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        thickness = float(image.view.spacing[0])
        spans = self._spans(image.view, placement)
        parts: list[Shape] = []
        errors, marks = [], []
        for structure, track in enumerate(self.tracks):
            # The user's first and last slice bind the structures that reach furthest.
            bound = (spans[structure] == [spans.min(), spans.max()]) & (placement.slices is not None)
            work = track.follow(image, placement, spans[structure], bound)
            found = yield from mapped(work, lambda step, owner=structure: _owned(step, owner))
            yield Step("fill")
            part, error, steps = _surface(found, thickness)
            around = len(track.boxed[0]) * steps
            firsts = sum(len(earlier.points) for earlier in parts) + around * np.arange(len(found))
            marks += [
                (structure, first + track.landmarks.indices * steps, track.landmarks.names)
                for first in firsts
            ]
            parts.append(part)
            errors.append(error)
        return Boundary(Shape.joined(parts), np.concatenate(errors), tuple(marks))

    def feature_choices(self) -> list[FeatureChoice]:
        """Of the middle zones. Landmarks are numbered on through the structures, as in `shape_model`."""
        choices, first = [], 0
        for track in self.tracks:
            choices += [replace(c, landmark=first + c.landmark) for c in track.zone_at(0.5).feature_choices()]
            first += len(track.boxed[0])
        return choices

    def _spans(self, view: View, placement: Placement) -> Floats:
        """`(structures, 2)`: the heights at which each is expected to begin and end, mm."""
        if placement.slices is None:
            low, high = placement.centre[0] + placement.extent[0] * np.array([-0.5, 0.5])
        else:
            low, high = (np.sort(placement.slices) + np.array([-0.5, 0.5])) * view.spacing[0]
        shares = np.array([track.span for track in self.tracks])
        return low + (high - low) * (shares - shares.min()) / np.ptp(shares)


def _owned(step: Step, owner: int) -> Step:
    return (
        step
        if step.shape is None
        else replace(step, shape=replace(step.shape, owner=step.shape.owner + owner))
    )


def _surface(found: dict[int, Contours], thickness: float) -> tuple[Shape, Floats, int]:
    """The closed surface, each point's error, and every how many points of a ring a landmark comes."""
    numbers = sorted(found)
    curves, errors, steps = zip(
        *(curve_through(found[n].points, found[n].error) for n in numbers), strict=True
    )
    surface = surface_through(np.array(curves), np.array(numbers) * thickness, thickness)
    on_rings = np.concatenate(errors)
    # Where the organ ends is known to a slice at best.
    on_caps = np.hypot(np.mean([errors[0], errors[-1]]), thickness / 2)
    return surface, np.append(on_rings, np.full(len(surface.points) - len(on_rings), on_caps)), steps[0]
