"""Landmarks in the scene: one closed curve for each structure on each outlined slice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import slicer
from weritas.arrays import Floats
from weritas.core import Outline
from weritas.geometry import View
from weritas.reporting import structure_colour
from WeritasLib.markups import Markups, placed_points, start_placing, stop_placing
from WeritasLib.node_names import unique_name
from WeritasLib.segments import file_beside
from WeritasLib.shape_display import remove_nodes
from WeritasLib.volumes import Volume, to_world

_STRUCTURE = "Weritas.Structure"
OWN_FILE_ATTRIBUTE = "Weritas.OwnFile"
"""Set on curves whose names keep their files apart, which those of Weritas 0.1.0 did not."""


@dataclass(frozen=True)
class Curve:
    """A closed curve node with a fixed list of numbered points, which Slicer fills in order.

    A point that the user deletes keeps its place in the list, so no other point ever changes its number.
    """

    node: Markups
    volume: Volume
    view: View = field(compare=False)

    @classmethod
    def create(cls, volume: Volume, view: View, structure: str, index: int, labels: Sequence[str]) -> "Curve":
        """A curve with no point placed yet. `index`, the structure's among its fellows, picks the colour."""
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode")
        file_beside(node, volume)
        curve = cls(node, volume, view)
        curve.rename(structure)
        node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        node.CreateDefaultDisplayNodes()
        with slicer.util.NodeModify(node):
            for label in labels:
                node.UnsetNthControlPointPosition(node.AddControlPoint([0, 0, 0], label))
            node.SetFixedNumberOfControlPoints(True)
        display = node.GetDisplayNode()
        display.SetSelectedColor([part / 255 for part in structure_colour(index)])
        display.SetPointLabelsVisibility(True)
        display.SetPropertiesLabelVisibility(False)
        display.SetGlyphScale(2)
        display.SetTextScale(2.6)
        # By default a curve shows through the ten millimetres on either side of its own slice.
        thickness = float(view.grid.spacing[view.order[0]])
        display.SetLineColorFadingStart(0.5 * thickness)
        display.SetLineColorFadingEnd(0.6 * thickness)
        return curve

    @property
    def structure(self) -> str:
        return self.node.GetAttribute(_STRUCTURE)

    def rename(self, structure: str) -> None:
        self.node.SetName(unique_name(structure, self.node))
        self.node.SetAttribute(OWN_FILE_ATTRIBUTE, "1")
        self.node.SetAttribute(_STRUCTURE, structure)

    @property
    def points(self) -> Floats:
        """`(n, 3)`: those that are placed, in the volume's own frame; RAS, mm."""
        return placed_points(self.node, self.volume)

    @property
    def placed(self) -> list[bool]:
        """For each point of the list, whether it is."""
        node = self.node
        count = node.GetNumberOfControlPoints()
        return [node.GetNthControlPointPositionStatus(n) == node.PositionDefined for n in range(count)]

    @property
    def complete(self) -> bool:
        return all(self.placed)

    @property
    def slice(self) -> int | None:
        """The array index of the slice that it is on; None before the first point."""
        heights = self._heights()
        return round(float(np.sort(heights)[len(heights) // 2])) if len(heights) else None

    @property
    def outline(self) -> Outline:
        """The points that are placed, with their labels."""
        labels = [self.node.GetNthControlPointLabel(n) for n, placed in enumerate(self.placed) if placed]
        return Outline(self.structure, self.points, tuple(labels))

    def set_points(self, points: Floats) -> None:
        """Place all the points, `(n, 3)` in the volume's own frame."""
        with slicer.util.NodeModify(self.node):
            for number, point in enumerate(to_world(self.volume, points).tolist()):
                self.node.SetNthControlPointPositionWorld(number, *point)

    def draw_line(self) -> None:
        """Straight while points are missing: a spline would swing far out to close the gap."""
        if self.complete:
            self.node.SetCurveTypeToCardinalSpline()
        else:
            self.node.SetCurveTypeToLinear()

    def resume(self) -> None:
        """Let clicks in the views place the points that are missing."""
        self.node.SetControlPointPlacementStartIndex(self.placed.index(False))
        start_placing(self.node, several=True)

    def take_back(self, number: int) -> None:
        """Let the next click place one point again."""
        stop_placing(self.node)  # This drops the point that follows the cursor.
        self.node.UnsetNthControlPointPosition(number)
        self.resume()

    def points_off_slice(self, index: int) -> list[int]:
        """The numbers of the placed points that do not lie on a slice."""
        off = np.abs(self._heights() - index) > 0.5
        return np.flatnonzero(self.placed)[off].tolist()

    def flatten(self, index: int) -> None:
        """Move the placed points onto the middle of a slice, across the slices only."""
        points = self.points
        moved = to_world(self.volume, on_slice(points, index, self.view)).tolist()
        off = np.abs(self._heights() - index) > 1e-4
        for number, point, needed in zip(np.flatnonzero(self.placed).tolist(), moved, off, strict=True):
            if needed:
                self.node.SetNthControlPointPositionWorld(number, *point)

    def remove(self) -> None:
        stop_placing(self.node)
        remove_nodes(self.node)

    def _heights(self) -> Floats:
        return self.view.grid.to_index(self.points)[:, self.view.order[0]]


def on_slice(points: Floats, index: int, view: View) -> Floats:
    """RAS points `(n, 3)`, moved to the same rows and columns of the slice with this array index."""
    voxels = view.grid.to_index(points)
    voxels[:, view.order[0]] = index
    return view.grid.to_ras(voxels)


def curve_nodes() -> list[Markups]:
    """Those of every scan, also of one that has left the scene."""
    nodes = slicer.util.getNodesByClass("vtkMRMLMarkupsClosedCurveNode")
    return [node for node in nodes if node.GetAttribute(_STRUCTURE)]
