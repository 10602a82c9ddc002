"""All the landmarks of one scan, and what the user can do with them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.core import Outline
from weritas.errors import WeritasError
from weritas.geometry import View
from weritas.shapes import carried_to_slice, on_slices, signed_area
from WeritasLib.markups import Markups, placed_points, referred_to
from WeritasLib.volumes import Volume, grid_of

from WeritasTrainLib.annotating.conventions import labels_of
from WeritasTrainLib.annotating.curves import Curve, on_slice
from WeritasTrainLib.annotating.ownership import note_use, other_scan_of

_CURVE = "curve"
# A first or last outline this large, against the largest, suggests that the structure goes on.
_ABRUPT_END = 0.75


class LandmarkCurves:
    """The curves that a node of the scene, `owner`, refers to. Slices are array indices."""

    def __init__(self, owner: slicer.vtkMRMLNode, volume: Volume) -> None:
        self._owner, self.volume = owner, volume

    @cached_property
    def view(self) -> View:
        return View.of(grid_of(self.volume))

    def curves(self, structure: str | None = None) -> list[Curve]:
        """The oldest first."""
        curves = [Curve(node, self.volume, self.view) for node in referred_to(self._owner, _CURVE)]
        return [curve for curve in curves if structure in (None, curve.structure)]

    def at(self, structure: str, index: int | None) -> Curve | None:
        """The structure's curve on a slice."""
        return next((c for c in self.curves(structure) if index is not None and c.slice == index), None)

    def slices(self, structure: str) -> list[int]:
        """Those on which the structure's outline is complete, in order."""
        slices = {curve.slice for curve in self.curves(structure) if curve.complete}
        return sorted(index for index in slices if index is not None)

    def outlines(self) -> list[Outline]:
        """The complete ones."""
        return [curve.outline for curve in self.curves() if curve.complete]

    def new_curve(self, structure: str, labels: Sequence[str]) -> Curve:
        """An outline whose points are still to be placed."""
        present = list(dict.fromkeys([*(curve.structure for curve in self.curves()), structure]))
        curve = Curve.create(self.volume, self.view, structure, present.index(structure), labels)
        self._owner.AddNodeReferenceID(_CURVE, curve.node.GetID())
        return curve

    def add(self, outlines: Sequence[Outline]) -> None:
        """Show finished outlines, given in the volume's own frame, as curves that can be adjusted."""
        for outline in outlines:
            self.new_curve(outline.structure, labels_of(outline)).set_points(outline.points)

    def take(self, nodes: Sequence[Markups], structure: str) -> None:
        """Copy the user's own point lists or closed curves. One list may span several slices."""
        for node in nodes:
            if other := other_scan_of(node, self.volume):
                text = _("'{name}' outlines the scan '{other}'.")
                raise WeritasError(text.format(name=node.GetName(), other=other.GetName()))
        outlines = on_slices([outline_from(node, self.volume, structure) for node in nodes], self.view.grid)
        self.add(outlines)
        for node in nodes:
            note_use(node, self.volume)

    def clear(self) -> None:
        for curve in self.curves():
            curve.remove()

    def copy(self, curve: Curve, index: int) -> None:
        """Start the outline of another slice from this one, fitted to the image there."""
        outline = curve.outline
        points = carried_to_slice(outline.points, index, slicer.util.arrayFromVolume(self.volume), self.view)
        self.add([Outline(outline.structure, points, outline.names)])

    def fill_in(self, structure: str, index: int) -> None:
        """Start the outline of a slice from those on either side of it, or else from the nearest."""
        drawn = {c.slice: c for c in self.curves(structure) if c.complete and c.slice is not None}
        nearest = drawn[min(drawn, key=lambda number: abs(number - index))]
        low = max((number for number in drawn if number < index), default=None)
        high = min((number for number in drawn if number > index), default=None)
        if low is None or high is None or len(drawn[low].placed) != len(drawn[high].placed):
            self.copy(nearest, index)
            return
        points = drawn[low].points + (drawn[high].points - drawn[low].points) * (index - low) / (high - low)
        self.add([Outline(structure, on_slice(points, index, self.view), nearest.outline.names)])

    def check_placed_point(self, curve: Curve, number: int) -> str:
        """Keep a point that was just placed, or take it back and say why."""
        if not curve.placed[number]:
            return ""
        view = self.view
        voxels = view.grid.to_index(curve.points)
        own = sum(curve.placed[:number])
        index = round(float(voxels[own, view.order[0]]))
        earlier = np.delete(voxels, own, axis=0)[:, view.order[0]]
        taken = any(c != curve and c.slice == index for c in self.curves(curve.structure))
        problem = ""
        if not 0 <= index < view.grid.shape[view.order[0]]:
            problem = _("That point is outside the scan.")
        elif len(earlier) and index != round(float(earlier[0])):
            problem = _("All points of an outline go on one slice. This one was begun on slice {slice}.")
            index = round(float(earlier[0]))
        elif taken and not len(earlier):
            problem = _("Slice {slice} has its outline already. Drag its points, or scroll to another slice.")
        if problem:
            curve.take_back(number)
        else:
            curve.flatten(index)
        return problem.format(slice=index)

    def snap_to_slice(self, curve: Curve) -> None:
        """Put a point back on its outline's slice after it was dragged, perhaps in another view."""
        # With more than one point off, it was drawn at an angle to the slices.
        if curve.slice is not None and len(curve.points_off_slice(curve.slice)) <= 1:
            curve.flatten(curve.slice)

    def obstacle_to_saving(self, structures: Sequence[str]) -> str:
        """What keeps the landmarks from being a case, in a sentence; empty if nothing does."""
        for curve in self.curves():
            if any(curve.placed) and not curve.complete:
                text = _("The outline of {structure} on slice {slice} is unfinished. Finish or remove it.")
                return text.format(structure=curve.structure, slice=curve.slice)
        outlines = self.outlines()
        for outline in outlines:
            if outline.structure not in structures:
                text = _("This scan has landmarks of {structure}, which this training set does not outline.")
                return text.format(structure=outline.structure)
        for structure in structures:
            slices = self.slices(structure)
            if not slices:
                return _("Place the landmarks of {structure} first.").format(structure=structure)
            # One outline alone would make every other slice count as empty.
            count = sum(outline.structure == structure for outline in outlines)
            if self.view.dimensions == 3 and count < (2 if slices[-1] - slices[0] == 1 else 3):
                text = _("Outline the first and the last slice of {structure}, and at least one between.")
                return text.format(structure=structure)
        return ""

    def abrupt_ends(self, structure: str) -> list[int]:
        """Its first or last slice, where the outline is so large that the structure probably goes on."""
        view = self.view
        curves = [curve for curve in self.curves(structure) if curve.complete]
        if any(curve.points_off_slice(curve.slice or 0) for curve in curves):
            return []  # The user's own markups, drawn in another plane than the scan's.
        areas = {curve.slice: abs(signed_area(view.from_ras(curve.points)[:, -2:])) for curve in curves}
        slices = self.slices(structure)
        inner = [
            n for n in dict.fromkeys(slices[:1] + slices[-1:]) if 0 < n < view.grid.shape[view.order[0]] - 1
        ]
        return [index for index in inner if areas[index] > _ABRUPT_END * max(areas.values())]


def outline_from(node: Markups, volume: Volume, structure: str) -> Outline:
    """A point list or closed curve, in the volume's own frame."""
    count = node.GetNumberOfControlPoints()
    if node.GetNumberOfDefinedControlPoints() < count:
        # Leaving it out would give every later point the number of another landmark.
        raise WeritasError(_("'{name}' has points that were never placed.").format(name=node.GetName()))
    labels = tuple(node.GetNthControlPointLabel(number) for number in range(count))
    return Outline(structure, placed_points(node, volume), labels)
