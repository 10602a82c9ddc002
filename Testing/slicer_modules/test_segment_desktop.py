"""What only the desktop application shows: its DICOM module, its module panel and its Save dialog."""

import subprocess
import sys

import numpy as np
import pytest
import SampleData
import slicer
from host import MODULE_FOLDERS, REPOSITORY
from segment_support import add_sequence, dicom_volume, finish, linear_transform, warp
from weritas.phantoms import phantom, phantom_grid
from WeritasLib import libraries, views
from WeritasLib.outlining.export import require_writer
from WeritasLib.sample import SAMPLE_NAME
from WeritasLib.segments import segmentation_from_labels, write_mask
from WeritasLib.selftest.user import User
from WeritasLib.sources import caption, dicom_file
from WeritasLib.volumes import grid_of, is_resized, scan_from_volume, show_phase, to_world, volume_from_scan

EXAMPLE = phantom(100)
T2 = {"SeriesDescription": "t2_tse_tra", "StudyDate": "20200131"}


@pytest.mark.parametrize("moved", [False, True])
def test_the_warp_that_rounded_positions_cause_counts_as_none(tmp_path, moved):
    volume = dicom_volume(tmp_path, phantom(1, phantom_grid(tilt=(17, 3, 2))).scan, decimals=2)
    acquisition, grid = volume.GetParentTransformNode(), grid_of(volume)
    assert not acquisition.IsTransformToWorldLinear()
    if moved:
        acquisition.SetAndObserveTransformNodeID(linear_transform().GetID())

    views.show_volume(volume)
    red = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
    pose, index = slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS()), views.shown_slice(volume)
    corners = to_world(volume, grid.to_ras([(index, 0, 0), (index, 70, 0), (index, 0, 70)]))
    assert np.allclose((corners - pose[:3, 3]) @ pose[:3, 2], 0, atol=0.05)
    assert not is_resized(volume)
    acquisition.SetAndObserveTransformNodeID(warp().GetID())
    assert is_resized(volume)


def test_a_volume_knows_its_patient_also_in_a_scene_without_the_dicom_files(desktop, tmp_path):
    volume = dicom_volume(tmp_path / "series", EXAMPLE.scan, 4, **T2)
    volume_from_scan(scan_from_volume(volume), "copy")
    for _ in range(2):
        for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
            scan = scan_from_volume(volume)
            assert (scan.source.patient_id, scan.source.study_uid) == ("SYNTHETIC", "2.25.1")
            assert (scan.source.weighting, scan.grid.frame_of_reference) == ("T2", "2.25.2")
            assert caption(volume) == "Synthetic Phäntom (SYNTHETIC) · 2020-01-31 · 4 t2_tse_tra"
        slicer.dicomDatabase.files.clear()
        desktop.save_and_reopen(tmp_path / "scene.mrb")


def test_a_sequence_of_several_series_keeps_its_identity_whichever_phase_is_shown(tmp_path):
    volume = add_sequence([dicom_volume(tmp_path / str(n), EXAMPLE.scan, n, **T2) for n in (5, 6)])
    show_phase(volume, 1)
    assert caption(volume).endswith("5 t2_tse_tra") and dicom_file(volume, 1).parent.name == "6"


def test_slicers_dicom_export_finds_the_segments_filled_and_in_their_study(tmp_path):
    example = phantom(1, pair=True)
    volume = dicom_volume(tmp_path, example.scan)
    node = segmentation_from_labels(example.labels, volume, "outline")
    segmentation, hierarchy = node.GetSegmentation(), slicer.mrmlScene.GetSubjectHierarchyNode()
    write_mask(node, segmentation.GetNthSegmentID(0), example.labels.masks.any(axis=0), volume)

    for index in range(2):
        labelmap = segmentation.GetNthSegment(index).GetRepresentation("Binary labelmap")
        assert labelmap.GetPointData().GetArray("ImageScalars").GetValueRange() != (0, 0)
    study = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node))
    assert hierarchy.GetItemUID(study, "DICOM") == "2.25.1"


def test_the_panel_has_its_full_height_after_the_user_has_been_elsewhere(desktop):
    panel = desktop.open("WeritasSegment").panel
    desktop.open("Data")
    desktop.open("WeritasSegment")
    assert desktop.squeezed_by() == 0
    panel.notice.say("A long piece of news. " * 150)
    finish(desktop, panel)
    assert desktop.squeezed_by() == 0


def test_the_sample_is_there_at_once_after_dropping_the_folder(desktop):
    SampleData.SOURCES.clear()
    del desktop._app._manager._modules["WeritasSegment"]
    desktop.load_modules(MODULE_FOLDERS)
    assert SampleData.press(SAMPLE_NAME).GetName().startswith(SAMPLE_NAME)


def test_the_modules_own_engine_wins_over_one_from_pip(tmp_path):
    (tmp_path / "weritas.py").write_text("")
    code = f"import sys; sys.path.append({str(MODULE_FOLDERS[0])!r}); import WeritasLib, weritas.errors"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, env={}, check=True)


@pytest.mark.parametrize(
    ("pydicom", "wanted"), [("2.4.4", "highdicom==0.22.0"), ("3.0.2", "highdicom>=0.27")]
)
def test_a_seg_asks_for_the_highdicom_that_suits_slicers_pydicom(desktop, monkeypatch, pydicom, wanted):
    installs = []
    monkeypatch.setattr(slicer.util, "pip_install", installs.append)
    monkeypatch.setattr(libraries, "find_spec", lambda _name: None)
    monkeypatch.setattr(libraries, "version", {"pydicom": pydicom}.get)
    desktop.answer(True)
    require_writer("dicom-seg")
    assert [words[:2] for words in installs] == [[wanted, "--constraint"]]


def test_on_a_low_screen_the_data_probe_is_folded_while_the_panel_shows(desktop):
    probe = slicer.util.findChild(slicer.util.mainWindow(), "DataProbeCollapsibleWidget")
    size = desktop.window.size()
    for height, folded in ((1400, False), (700, True)):
        desktop.window.resize(size.width(), height)
        desktop.open("WeritasSegment")
        assert probe.collapsed == folded
        desktop.open("Data")
        assert not probe.collapsed
    desktop.window.resize(size)


def test_closing_a_scene_of_several_outlines_logs_no_error():
    user = User("WeritasSegment")
    slicer.util.loadScene(str(REPOSITORY / "Testing" / "fixtures" / "scene_v2.mrb"), {})
    user.wait()
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2
    user.do(lambda: slicer.mrmlScene.Clear(0))
    assert not user.errors()
