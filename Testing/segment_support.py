"""Scenes and small models for the tests of WeritasSegment."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import slicer
import vtk
import weritas
from weritas.phantoms import phantom_cases, phantom_grid, rotation
from WeritasLib.volumes import volume_from_scan

GRIDS = {
    "plain": phantom_grid(),
    "flipped and permuted": phantom_grid(order=(1, 2, 0), flip=(1, 2)),
    "oblique and left-handed": phantom_grid(tilt=(12, 4, -6), centre=(3, -2, 1), flip=(0,)),
}


@cache
def model_file(method="cascade", *, dimensions=3, pair=False):
    """A model of the phantoms, trained once for all the tests."""
    cases = phantom_cases(6 if dimensions == 3 else 10, dimensions=dimensions, pair=pair)
    model = weritas.train(cases, method=method, settings=weritas.Settings(effort=0.1), jobs=1)
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    weritas.save_model(model, folder / "Phantom.weritas")
    return folder / "Phantom.weritas"


def linear_transform(matrix=None):
    if matrix is None:
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([rotation((8, -5, 20)), (14, -9, 6)])
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node


def warp():
    """It moves the middle of the scan by 8 mm, and leaves distant corners alone."""
    ends = vtk.vtkPoints(), vtk.vtkPoints()
    for points, middle in zip(ends, ((0, 0, 0), (8, 0, 0)), strict=True):
        for point in (middle, *(np.indices((2, 2, 2)).reshape(3, -1).T * 160 - 80)):
            points.InsertNextPoint(*point)
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(ends[0])
    spline.SetTargetLandmarks(ends[1])
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(spline)
    return node


def add_sequence(scans):
    """A dynamic series, as the volume that shows its present phase."""
    scene = slicer.mrmlScene
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "Dynamic")
    for phase, scan in enumerate(scans):
        volume = volume_from_scan(scan, "phase")
        sequence.SetDataNodeAtValue(volume, str(60 * phase))
        scene.RemoveNode(volume)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser.GetProxyNode(sequence)
