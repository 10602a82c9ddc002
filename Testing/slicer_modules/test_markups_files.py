"""Our landmark files and curves, against Slicer's own markups code."""

import numpy as np
import pytest
import slicer
from weritas.core.cases import Outline
from weritas.formats.markups import read_markups, write_markups
from weritas.shapes.curves import closed_curve

POINTS = np.array([[0.0, 1, 5], [30, -2, 5], [34, 9, 5], [20, 40, 5], [-6, 22, 5]])


def placed(class_name):
    node = slicer.mrmlScene.AddNewNodeByClass(class_name)
    slicer.util.updateMarkupsControlPointsFromArray(node, POINTS)
    return node


def test_the_curve_is_the_one_that_slicer_draws():
    drawn = slicer.util.arrayFromMarkupsCurvePoints(placed("vtkMRMLMarkupsClosedCurveNode"))
    np.testing.assert_allclose(closed_curve(POINTS), drawn[:-1], atol=1e-4)


def test_slicer_loads_what_we_write(tmp_path):
    outlines = [Outline("Drüse", POINTS, tuple("abcde")), Outline("rectum", POINTS[::-1] + 3)]
    write_markups(outlines, tmp_path / "a.mrk.json")
    slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "a.mrk.json"))
    nodes = slicer.util.getNodesByClass("vtkMRMLMarkupsClosedCurveNode")
    assert [node.GetName() for node in nodes] == ["Drüse", "rectum"]
    assert nodes[0].GetNthControlPointLabel(1) == "b"
    for node, outline in zip(nodes, outlines, strict=True):
        np.testing.assert_allclose(slicer.util.arrayFromMarkupsControlPoints(node), outline.points)


@pytest.mark.parametrize("system", ["RAS", "LPS"])
@pytest.mark.parametrize(
    ("name", "storage_class"),
    [("a.mrk.json", "vtkMRMLMarkupsJsonStorageNode"), ("a.fcsv", "vtkMRMLMarkupsFiducialStorageNode")],
)
def test_we_read_what_slicer_writes(tmp_path, name, storage_class, system):
    node = placed("vtkMRMLMarkupsFiducialNode")
    node.SetNthControlPointLabel(0, 'apex, "true"')
    node.UnsetNthControlPointPosition(4)
    storage = slicer.mrmlScene.AddNewNodeByClass(storage_class)
    storage.SetCoordinateSystem(storage.GetCoordinateSystemFromString(system))
    storage.SetFileName(str(tmp_path / name))
    assert storage.WriteData(node)
    (outline,), (note,) = read_markups(tmp_path / name)
    np.testing.assert_allclose(outline.points, POINTS[:4])
    assert outline.names[0] == 'apex, "true"'
    assert "never placed" in note
