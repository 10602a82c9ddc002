"""Draw a shape in the views, without it becoming part of the user's scene."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support
from weritas.arrays import Bools, Floats, Ints
from weritas.geometry import Plane, View
from weritas.shapes import Shape

from WeritasLib.volumes import Volume, grid_of

Colour = tuple[float, float, float]
FITTING: Colour = (1.0, 0.9, 0.2)
DOUBTFUL: Colour = (1.0, 1.0, 0.0)
CORRECTING: Colour = (0.3, 1.0, 0.5)


class ShapeDisplay:
    """A hidden model node that is never saved. It enters the scene on `show` and leaves it on `remove`."""

    def __init__(self, colour: Colour = FITTING, *, width: int = 2, in_3d: bool = True) -> None:
        self._colour, self._width, self._in_3d = colour, width, in_3d
        self.node: slicer.vtkMRMLModelNode | None = None

    def show(
        self, shape: Shape, volume: Volume, plane: Plane | None = None, only: Bools | None = None
    ) -> None:
        """Draw contours or surfaces that are given in the volume's own frame (RAS, mm).

        Args:
            plane: that contours lie in; by default the acquired one.
            only: `(n,)`; draw just the cells that touch these points.
        """
        points, cells = shape.points, shape.faces
        if only is not None:
            cells = cells[only[cells].any(axis=1)]
        if cells.shape[1] == 2:
            grid = grid_of(volume)
            points, cells = _ribbons(points, cells, grid.steps[View.of(grid, plane).order[0]])
        if self.node is None or self.node.GetScene() is None:
            self.node = self._new_node()
        self.node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        self.node.SetAndObservePolyData(polydata_of(points, cells))

    def remove(self) -> None:
        """Take the drawing out of the scene."""
        node, self.node = self.node, None
        if node is not None:
            remove_nodes(node)

    def _new_node(self) -> slicer.vtkMRMLModelNode:
        display = passing_node("vtkMRMLModelDisplayNode")
        display.SetColor(self._colour)
        display.SetOpacity(0.5)
        display.SetBackfaceCulling(False)
        display.SetVisibility2D(True)
        display.SetVisibility3D(self._in_3d)
        display.SetSliceIntersectionThickness(self._width)
        node = passing_node("vtkMRMLModelNode", display)
        node.SetSelectable(False)
        return node


def passing_node(class_name: str, display: slicer.vtkMRMLDisplayNode | None = None) -> slicer.vtkMRMLNode:
    """A new node in the scene that is neither listed nor saved."""
    node = getattr(slicer, class_name)()
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    if display is not None:
        node.SetAndObserveDisplayNodeID(display.GetID())
    return slicer.mrmlScene.AddNode(node)


def remove_nodes(*nodes: slicer.vtkMRMLNode | None) -> None:
    """Remove those of the nodes that are still in the scene, with their display and storage nodes."""
    scene = slicer.mrmlScene
    for node in nodes:
        if node is None or node.GetScene() is None or scene.IsClosing():
            continue
        helpers = [node.GetNodeReference("display"), node.GetNodeReference("storage")]
        scene.RemoveNode(node)
        remove_nodes(*helpers)


def _ribbons(points: Floats, edges: Ints, slice_step: Floats) -> tuple[Floats, Ints]:
    """Contours as walls one slice high: a slice view draws only what crosses its plane."""
    start, end = edges.T
    above = len(points)
    triangles = np.vstack([np.c_[start, end, end + above], np.c_[start, end + above, start + above]])
    return np.vstack([points - slice_step / 2, points + slice_step / 2]), triangles


def polydata_of(points: Floats, triangles: Ints) -> vtk.vtkPolyData:
    """Points `(n, 3)` and triangles `(m, 3)` as VTK has them."""
    vertices = vtk.vtkPoints()
    vertices.SetData(numpy_support.numpy_to_vtk(np.ascontiguousarray(points, float), deep=True))
    faces = vtk.vtkCellArray()
    faces.SetData(3, numpy_support.numpy_to_vtk(triangles.astype(np.int64).ravel(), deep=True))
    polydata = vtk.vtkPolyData()
    polydata.SetPoints(vertices)
    polydata.SetPolys(faces)
    return polydata
