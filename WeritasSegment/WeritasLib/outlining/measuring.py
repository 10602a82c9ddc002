"""An outline's measurements: taking them as the scan is displayed, and keeping them in a table node."""

from dataclasses import replace

import numpy as np
import vtk
from weritas.core import Labels
from weritas.reporting import CaseReport

from WeritasLib.segments import Segmentation, add_node, as_displayed
from WeritasLib.volumes import Volume, is_resized

TABLE = "WeritasTable"


def displayed_labels(labels: Labels, volume: Volume) -> Labels:
    """As Segment Statistics and Slicer's rulers see them, if the volume's transform changes their sizes."""
    if not is_resized(volume) or not labels.masks.any():
        return labels
    masks, grid = as_displayed(labels.masks, volume)
    return replace(labels, masks=masks, grid=grid)


def fill_table(segmentation: Segmentation, report: CaseReport) -> None:
    """A row for each structure, with the columns of `measurements.csv`. The node is added if need be."""
    rows = [measured.numbers(report.psa) for measured in report.measurements]
    table = vtk.vtkTable()
    names = vtk.vtkStringArray()
    names.SetName("structure")
    for structure in report.structures:
        names.InsertNextValue(structure.name)
    table.AddColumn(names)
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        column = vtk.vtkDoubleArray()
        column.SetName(heading)
        for row in rows:
            column.InsertNextValue(row.get(heading, np.nan))
        table.AddColumn(column)
    node = segmentation.GetNodeReference(TABLE)
    if node is None:
        node = add_node("vtkMRMLTableNode", f"{segmentation.GetName()} measurements", segmentation)
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
        segmentation.SetNodeReferenceID(TABLE, node.GetID())
    node.SetAndObserveTable(table)
