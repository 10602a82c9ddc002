"""Scans, masks and tables of points, against Slicer's own readers and writers."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import slicer
import vtk
from weritas import read_image
from weritas.formats.images import write_image
from weritas.formats.markups import read_markups
from weritas.phantoms import phantom_grid

GRID = phantom_grid((6, 20, 24), (3.0, 0.7, 0.9), tilt=(17, 5, -8), centre=(10, -20, 30))
VOXELS = np.random.default_rng(0).integers(1, 900, GRID.shape).astype(np.int16)


def placement_in_slicer(path):
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
    storage.SetFileName(str(path))
    storage.SetSingleFile(True)
    assert storage.ReadData(volume)
    volume.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return slicer.util.arrayFromVTKMatrix(matrix)


@pytest.mark.parametrize(("qform", "sform"), [(1, 2), (1, 1), (2, 4), (0, 2), (1, 0), (0, 0)])
def test_a_mask_lies_on_a_scan_whose_two_placements_differ(tmp_path, qform, sform):
    image = nib.Nifti1Image(VOXELS.T, None)
    image.set_qform(phantom_grid(GRID.shape, GRID.spacing, centre=(30, -30, 38)).ijk_to_ras, qform)
    image.set_sform(GRID.ijk_to_ras, sform)
    nib.save(image, tmp_path / "scan.nii.gz")
    scan = read_image(tmp_path / "scan.nii.gz")
    for name in ("mask.nii.gz", "mask.nrrd"):
        write_image(replace(scan, voxels=(VOXELS > 450).astype(np.uint8)), tmp_path / name)
    for name in ("scan.nii.gz", "mask.nii.gz", "mask.nrrd"):
        np.testing.assert_allclose(placement_in_slicer(tmp_path / name), scan.grid.ijk_to_ras, atol=1e-3)


@pytest.mark.parametrize(("name", "lps"), [("a.csv", True), ("a.tsv", False)])
def test_we_read_the_table_that_slicer_exports(tmp_path, name, lps):
    points = np.array([[0.5, 1, 5], [30, -2, 5], [34, 9, 5]])
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    slicer.util.updateMarkupsControlPointsFromArray(node, points)
    node.SetNthControlPointLabel(0, "apex, left")
    node.UnsetNthControlPointPosition(2)
    assert slicer.modules.markups.logic().ExportControlPointsToCSV(node, str(tmp_path / name), lps)
    (outline,), (note,) = read_markups(tmp_path / name)
    np.testing.assert_allclose(outline.points, points[:2])
    assert outline.names[0] == "apex, left"
    assert "never placed" in note
