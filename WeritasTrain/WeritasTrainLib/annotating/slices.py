"""Outlines that the user draws freely, on a few slices in any of the three planes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.geometry import Plane, View
from WeritasLib.markups import Markups, is_placing, placed_points, referred_to, start_placing
from WeritasLib.volumes import Volume, grid_of

from WeritasTrainLib.annotating.curves import Curve

_CURVE = "drawn curve"
_PLANES: tuple[Plane, ...] = ("axial", "coronal", "sagittal")
_LEAST_POINTS = 3
_LEAST_SLICES = 3


class DrawnSlices:
    """The curves that a node of the scene, `owner`, refers to. Each has the view of its own plane."""

    def __init__(self, owner: slicer.vtkMRMLNode, volume: Volume) -> None:
        self._owner, self.volume = owner, volume

    def curves(self, structure: str | None = None) -> list[Curve]:
        """The oldest first."""
        nodes = referred_to(self._owner, _CURVE)
        views = self._views() if nodes else []
        curves = [Curve(node, self.volume, self._flattest(node, views)) for node in nodes]
        return [curve for curve in curves if structure in (None, curve.structure)]

    def finished(self, structure: str | None = None) -> list[Curve]:
        return [
            c for c in self.curves(structure) if len(c.points) >= _LEAST_POINTS and not is_placing(c.node)
        ]

    def being_drawn(self) -> Curve | None:
        return next((curve for curve in self.curves() if is_placing(curve.node)), None)

    def begin(self, structure: str) -> Curve:
        """Let clicks in the views draw an outline, until a right click."""
        present = list(dict.fromkeys([*(curve.structure for curve in self.curves()), structure]))
        curve = Curve.create(self.volume, self._views()[0], structure, present.index(structure), ())
        curve.node.SetFixedNumberOfControlPoints(False)
        curve.node.GetDisplayNode().SetPointLabelsVisibility(False)
        curve.node.GetDisplayNode().SetGlyphScale(1.5)
        self._owner.AddNodeReferenceID(_CURVE, curve.node.GetID())
        start_placing(curve.node, several=True)
        return curve

    def undo(self) -> None:
        """Take back the last point of the outline that is being drawn, or else the last outline."""
        curve = self.being_drawn()
        if curve is not None and any(curve.placed):
            curve.node.RemoveNthControlPoint(int(np.flatnonzero(curve.placed)[-1]))
        elif curves := self.curves():
            curves[-1].remove()

    def clear(self) -> None:
        for curve in self.curves():
            curve.remove()

    def settle(self, curve: Curve) -> str:
        """Lay an outline that was just drawn or dragged on its slice; or remove it, and say why."""
        index, count = curve.slice, len(curve.points)
        problem = ""
        if index is None or count < _LEAST_POINTS:
            problem = _("An outline needs at least three points.") if count else ""
        elif not 0 <= index < curve.view.grid.shape[curve.view.order[0]]:
            problem = _("That outline was outside the scan.")
        elif 2 * len(curve.points_off_slice(index)) >= count:
            problem = _("Draw each outline on one slice of the scan.")
        else:
            curve.flatten(index)
            return ""
        curve.remove()
        return problem

    def slices(self, structure: str) -> set[tuple[Plane, int]]:
        """The plane and the array index of each that the structure is drawn on."""
        return {(curve.view.plane, curve.slice or 0) for curve in self.finished(structure)}

    def summary(self, structure: str) -> str:
        """Such as "3 axial, 1 sagittal"."""
        counts = Counter(plane for plane, _index in self.slices(structure))
        words = {"axial": _("axial"), "coronal": _("coronal"), "sagittal": _("sagittal")}
        return ", ".join(f"{counts[plane]} {words[plane]}" for plane in _PLANES if counts[plane])

    def obstacle_to_saving(self, structure: str) -> str:
        """What keeps the outlines from standing for the whole structure, in a sentence; or else empty."""
        slices, solid = sorted(self.slices(structure)), grid_of(self.volume).dimensions == 3
        if not slices:
            return _("Draw {structure} first.").format(structure=structure)
        two_in_a_row = slices[1:] == [(slices[0][0], slices[0][1] + 1)]
        if solid and len(slices) < _LEAST_SLICES and not two_in_a_row:
            return _("Draw {structure} on at least three slices.").format(structure=structure)
        return ""

    def _views(self) -> list[View]:
        """The acquired plane's first."""
        grid = grid_of(self.volume)
        return [View.of(grid), *(View.of(grid, plane) for plane in _PLANES if grid.dimensions == 3)]

    def _flattest(self, node: Markups, views: Sequence[View]) -> View:
        voxels = views[0].grid.to_index(placed_points(node, self.volume))
        if not len(voxels):
            return views[0]
        on_one_slice = (np.abs(voxels - np.median(voxels, axis=0)) <= 0.5).sum(axis=0)
        return max(views, key=lambda view: on_one_slice[view.order[0]])
