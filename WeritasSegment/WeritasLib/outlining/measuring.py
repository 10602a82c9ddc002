"""An outline's measurements as a table node, and its diameters as line markups."""

from collections.abc import Iterator, Sequence

import slicer
import vtk
from weritas.measuring import Diameter, Measurements

from WeritasLib.segments import Segmentation, add_node
from WeritasLib.shape_display import remove_nodes

TABLE = "WeritasTable"
DIAMETERS = "WeritasDiameter"
_LINE_COLOUR = (0.45, 0.8, 1.0)


def diameter_lines(segmentation: Segmentation) -> list[slicer.vtkMRMLMarkupsLineNode]:
    """The line markups of an outline that are still in the scene."""
    count = segmentation.GetNumberOfNodeReferences(DIAMETERS)
    return [line for n in range(count) if (line := segmentation.GetNthNodeReference(DIAMETERS, n))]


def publishing(
    segmentation: Segmentation, frame: str | None, measurements: Sequence[Measurements], psa: float | None
) -> Iterator[None]:
    """Bring the table and the lines up to date, a node at each step, adding those that are missing.

    `frame` is the ID of the transform under which the diameters' ends are given.
    """
    _fill_table(segmentation, measurements, psa)
    diameters = [diameter for measured in measurements for diameter in measured.diameters]
    lines = diameter_lines(segmentation)
    if len(lines) != len(diameters):
        remove_nodes(*lines)
        segmentation.RemoveNodeReferenceIDs(DIAMETERS)
        lines = []
    for number, diameter in enumerate(diameters):
        yield
        line = lines[number] if lines else _new_line(segmentation, diameter)
        line.SetAndObserveTransformNodeID(frame)
        with slicer.util.NodeModify(line):
            line.RemoveAllControlPoints()
            for end in (diameter.start, diameter.end):
                line.AddControlPoint(*end)


def _fill_table(segmentation: Segmentation, measurements: Sequence[Measurements], psa: float | None) -> None:
    """A row for each structure, with the columns of `measurements.csv`."""
    rows = [measured.numbers(psa) for measured in measurements]
    table = vtk.vtkTable()
    names = vtk.vtkStringArray()
    names.SetName("structure")
    for measured in measurements:
        names.InsertNextValue(measured.structure.name)
    table.AddColumn(names)
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        column = vtk.vtkDoubleArray()
        column.SetName(heading)
        for row in rows:
            column.InsertNextValue(row.get(heading, float("nan")))
        table.AddColumn(column)
    node = segmentation.GetNodeReference(TABLE)
    if node is None:
        node = add_node("vtkMRMLTableNode", f"{segmentation.GetName()} measurements", segmentation)
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
        segmentation.SetNodeReferenceID(TABLE, node.GetID())
    node.SetAndObserveTable(table)


def _new_line(segmentation: Segmentation, diameter: Diameter) -> slicer.vtkMRMLMarkupsLineNode:
    line = add_node("vtkMRMLMarkupsLineNode", diameter.name.capitalize(), segmentation)
    line.CreateDefaultDisplayNodes()
    line.SetLocked(True)
    display = line.GetDisplayNode()
    display.SetSelectedColor(_LINE_COLOUR)
    display.SetGlyphScale(1.0)
    display.SetLineThickness(0.6)  # Of the glyph's size. By default the line would be too thin to see.
    display.SetPropertiesLabelVisibility(False)  # The three labels would lie on top of each other.
    display.SetVisibility(segmentation.GetDisplayVisibility())
    segmentation.AddNodeReferenceID(DIAMETERS, line.GetID())
    return line
