"""A contour method on volumes: each structure is followed from slice to slice."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.prepared import PreparedImage
from weritas.fitting.outliner import Boundary
from weritas.fitting.steps import Step
from weritas.geometry.view import View
from weritas.locating.placement import Placement
from weritas.methods.contours.branches import Branch
from weritas.methods.contours.selection import FeatureChoice
from weritas.methods.contours.slice_model import Contours
from weritas.methods.contours.slice_outliner import curve_through, in_box
from weritas.methods.contours.track import Track
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape
from weritas.shapes.stacks import surface_through
from weritas.stepping import mapped


@dataclass(frozen=True, eq=False)
class StackOutliner:
    """A track for each structure or branch, since they begin and end on different slices.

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
            rings = track.branch.trimmed(in_box(track.boxed, placement), placement)
            parts.append(surface_through(rings, heights, thickness))
        return self._joined(parts)

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        thickness = float(image.view.spacing[0])
        spans = self._spans(image.view, placement)
        parts: list[Shape] = []
        errors, marks = [], []
        for track, span in zip(self.tracks, spans, strict=True):
            structure, landmarks = track.branch.structure, track.landmarks
            # The user's first and last slice bind the structures that reach furthest.
            bound = (span == [spans.min(), spans.max()]) & (placement.slices is not None)
            found = yield from mapped(
                track.follow(image, placement, span, bound), partial(_of_structure, structure)
            )
            yield Step("fill")
            part, error, rings = _surface(found, track.branch, placement, thickness)
            first = sum(len(earlier.points) for earlier in parts)
            marks += [(structure, first + ring[landmarks.indices], landmarks.names) for ring in rings]
            parts.append(part)
            errors.append(error)
            yield Step("fill")
        return Boundary(self._joined(parts), np.concatenate(errors), tuple(marks))

    def feature_choices(self) -> list[FeatureChoice]:
        """Of the middle sections. Landmarks are numbered on through the structures, as in `shape_model`."""
        choices, first = [], 0
        for track in self.tracks:
            choices += [
                replace(c, landmark=first + c.landmark) for c in track.section_at(0.5).feature_choices()
            ]
            first += len(track.boxed[0])
        return choices

    def _joined(self, parts: Sequence[Shape]) -> Shape:
        shape, owners = Shape.joined(parts), np.array([track.branch.structure for track in self.tracks])
        return replace(shape, structure_index=owners[shape.structure_index])

    def _spans(self, view: View, placement: Placement) -> Floats:
        """`(tracks, 2)`: the heights at which each is expected to begin and end, mm."""
        if placement.slices is None:
            low, high = placement.centre[0] + placement.extent[0] * np.array([-0.5, 0.5])
        else:
            low, high = (np.sort(placement.slices) + np.array([-0.5, 0.5])) * view.spacing[0]
        fractions = np.array([track.span for track in self.tracks])
        return low + (high - low) * (fractions - fractions.min()) / np.ptp(fractions)


def _of_structure(structure: int, step: Step) -> Step:
    if step.shape is None:
        return step
    return replace(step, shape=replace(step.shape, structure_index=step.shape.structure_index + structure))


def _surface(
    found: dict[int, Contours], branch: Branch, placement: Placement, thickness: float
) -> tuple[Shape, Floats, Ints]:
    """The closed surface, each point's error, and the indices `(slices, n)` of the contours' own points."""
    numbers = sorted(found)
    curves, errors, steps = zip(
        *(curve_through(found[n].points, found[n].error) for n in numbers), strict=True
    )
    rings = branch.trimmed(np.array(curves), placement)
    surface = surface_through(rings, np.array(numbers) * thickness, thickness)
    on_rings = np.concatenate(errors)
    # Where the organ ends is known to a slice at best.
    on_caps = np.hypot(np.mean([errors[0], errors[-1]]), thickness / 2)
    error = np.append(on_rings, np.full(len(surface.points) - len(on_rings), on_caps))
    return surface, error, np.arange(0, len(on_rings), steps[0]).reshape(len(numbers), -1)
