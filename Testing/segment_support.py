"""Scenes and small models for the tests of WeritasSegment."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pydicom
import slicer
import vtk
import weritas
from engine.synthetic_dicom import stored, write_series
from host.dicom import load_series
from scipy import ndimage
from vtk.util.numpy_support import numpy_to_vtk
from weritas.phantoms import phantom_cases, phantom_grid, rotation, zoned_phantom
from WeritasLib.volumes import grid_of, volume_from_scan

GRIDS = {
    "plain": phantom_grid(),
    "flipped and permuted": phantom_grid(order=(1, 2, 0), flip=(1, 2)),
    "oblique and left-handed": phantom_grid(tilt=(12, 4, -6), centre=(3, -2, 1), flip=(0,)),
}


@cache
def model_file(method="cascade", *, dimensions=3, pair=False):
    """A model of the phantoms, trained once for all the tests."""
    cases = phantom_cases(6 if dimensions == 3 else 10, dimensions=dimensions, pair=pair)
    return _saved(weritas.train(cases, method=method, settings=weritas.Settings(effort=0.1), jobs=1))


@cache
def zones_model_file():
    """A frozen model of the phantoms' gland, with their zones added."""
    cases = [weritas.Case.of(str(seed), zoned_phantom(seed)) for seed in range(3)]
    gland = weritas.load_model(Path(__file__).parent / "fixtures" / "model_v1_cascade_regions.weritas")
    return _saved(weritas.train(cases, settings=weritas.Settings(effort=0.05), earlier=gland, jobs=1))


def _saved(model):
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
    """A dynamic series of scans or volume nodes, as the volume that shows its present phase."""
    scene = slicer.mrmlScene
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "Dynamic")
    for phase, scan in enumerate(scans):
        volume = volume_from_scan(scan, "phase") if isinstance(scan, weritas.Scan) else scan
        sequence.SetDataNodeAtValue(volume, str(60 * phase))
        scene.RemoveNode(volume)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser.GetProxyNode(sequence)


def dicom_volume(folder, scan, number=1, decimals=6, **attributes):
    """Write a scan as a series whose positions have so many decimals, and load it as Slicer does."""
    files = write_series(folder, stored(scan.voxels), scan.grid, number, **attributes)
    for file in files if decimals < 6 else ():
        header = pydicom.dcmread(file)
        header.ImagePositionPatient = [f"{value:.{decimals}f}" for value in header.ImagePositionPatient]
        header.save_as(file)
    return load_series(files)


def mask_of(outline):
    return outline.labels().masks[0]


def beyond(mask, grid, voxels=3, side=1):
    """The array index of a voxel just outside a mask's middle, on the patient's left (1) or right (-1)."""
    index = np.round(np.argwhere(mask).mean(axis=0)).astype(int)
    axis = np.abs(grid.steps[:, 0] / grid.spacing).argmax()
    step = np.eye(3, dtype=int)[axis] * -side * int(np.sign(grid.steps[axis, 0]))
    while mask[tuple(index + step)]:
        index += step
    return index + voxels * step


def distance_to_boundary(mask, grid, point):
    """In millimetres, from a point to the centre of the nearest voxel on the mask's edge."""
    edge = mask & ~ndimage.binary_erosion(mask)
    return np.linalg.norm(grid.to_ras(np.argwhere(edge)) - point, axis=1).min()


def segment_editor(segmentation, volume):
    """The logic behind Slicer's Segment Editor, with its default settings."""
    scene, logic = slicer.mrmlScene, slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLScene(scene)
    kind = "vtkMRMLSegmentEditorNode"
    logic.SetSegmentEditorNode(scene.GetFirstNodeByClass(kind) or scene.AddNewNodeByClass(kind))
    logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
    logic.SetSegmentationNode(segmentation)
    logic.SetSourceVolumeNode(volume)
    return logic


def stroke(editor, segment_id, voxels, *, erase=False):
    """Paint or erase a mask `[k, j, i]`, as Segment Editor's brush does."""
    settings, brush = editor.GetSegmentEditorNode(), slicer.vtkOrientedImageData()
    grid = grid_of(settings.GetSourceVolumeNode())
    brush.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    brush.SetDimensions(voxels.shape[::-1])
    brush.GetPointData().SetScalars(numpy_to_vtk(voxels.astype(np.uint8).ravel(), deep=True))
    settings.SetSelectedSegmentID(segment_id)
    editor.SaveStateForUndo()
    mode = editor.ModificationModeRemove if erase else editor.ModificationModeAdd
    editor.ModifySegmentByLabelmap(settings.GetSegmentationNode(), segment_id, brush, mode, True, False)


def block_at(index, shape, reach=1):
    block = np.zeros(shape, bool)
    block[tuple(slice(max(middle - reach, 0), middle + reach + 1) for middle in index)] = True
    return block


def paint(outline, index, segment=0):
    """Add a block round an array index in Segment Editor, and return the block."""
    block = block_at(index, outline.view.grid.shape)
    stroke(segment_editor(outline.segmentation, outline.volume), outline.segment_ids[segment], block)
    return block


def tabled(outline, column, row=0):
    return outline.table.GetTable().GetValueByName(row, column).ToDouble()


def scene_nodes():
    return sorted(node.GetID() for node in slicer.mrmlScene.GetNodes())


def open_panel(desktop, model, *, watch=False):
    widget = desktop.open("WeritasSegment")
    widget.use_model(model)
    widget.panel.player.watch_box.setChecked(watch)
    finish(desktop, widget.panel)
    return widget.panel


def finish(desktop, panel):
    """Wait until the panel has nothing left to do, and return its outline."""
    desktop.wait_until(lambda: not panel.busy, timeout=60)
    return panel.outline


def press(desktop, panel, button):
    """Press a button, wait until the panel has nothing left to do, and return its outline."""
    finish(desktop, panel)
    desktop.click(button)
    return finish(desktop, panel)


def watch_missing_surfaces(node):
    """A list that notes, at each change, how many surfaces a 3D view would have Slicer extract."""
    lacking = []

    def look(segments, _event):
        if segments.ContainsRepresentation("Closed surface"):
            shown = map(segments.GetSegment, segments.GetSegmentIDs())
            lacking.append(sum(not segment.GetRepresentation("Closed surface") for segment in shown))

    node.GetSegmentation().AddObserver(slicer.vtkSegmentation.SegmentModified, look)
    return lacking
