"""The panel's steps, its choice of model, and where it points the views."""

import numpy as np
import pytest
import slicer
from host import REPOSITORY
from segment_support import block_at, dicom_volume, finish, mask_of, open_panel, paint, press
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.views import show_volume
from WeritasLib.volumes import volume_from_scan

MODEL = REPOSITORY / "Testing" / "fixtures" / "model_v1_cascade_regions.weritas"
SCAN = phantom(100).scan


def test_one_step_is_open_and_what_belongs_to_the_others_is_put_away(desktop):
    panel = open_panel(desktop, MODEL)
    assert panel.sample_button.isVisible() and not panel.segment_button.isVisible()
    volume_from_scan(SCAN, "scan")
    outline = press(desktop, panel, panel.segment_button)

    def in_view():
        buttons = (panel.segment_button, panel.onward_button, panel.reporting.copy_button)
        return [button.isVisible() for button in buttons], outline.calipers.lines[0].GetDisplayVisibility()

    assert in_view() == ([False, True, False], False)
    assert not outline.segmentation.GetDisplayNode().GetVisibility2DFill()
    assert panel.report_step.text.endswith(f"{outline.measurements[0].volume_ml:.1f} mL")
    press(desktop, panel, panel.correcting.click_button)
    press(desktop, panel, panel.onward_button)
    assert in_view() == ([False, False, True], True) and panel.correcting.tool is None
    press(desktop, panel, panel.options.fill_box)
    assert outline.segmentation.GetDisplayNode().GetVisibility2DFill()
    show_volume(volume_from_scan(phantom(101).scan, "next"))
    assert finish(desktop, panel) is None and in_view() == ([True, False, False], False)


def test_the_views_close_in_on_the_organ(desktop):
    grid = phantom_grid((20, 130, 130), centre=(9, -6, 0))
    volume_from_scan(phantom(100, grid).scan, "scan")
    camera = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode")
    camera.SetFocalPoint(300, 0, 0)
    panel = open_panel(desktop, MODEL)
    voxels = grid.to_ras(np.argwhere(mask_of(press(desktop, panel, panel.segment_button))))
    middle, red = (voxels.min(axis=0) + voxels.max(axis=0)) / 2, slicer.util.getNode("vtkMRMLSliceNodeRed")

    assert 0.45 < (np.ptp(voxels, axis=0)[:2] / red.GetFieldOfView()[:2]).max() < 0.6
    assert slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS())[:3, 3] == pytest.approx(middle, abs=3)
    assert camera.GetFocalPoint() == pytest.approx(middle, abs=3)
    assert 80 < camera.GetCamera().GetDistance() < 250


def test_the_model_follows_the_exam_until_the_user_chooses(desktop, tmp_path):
    panel = desktop.open("WeritasSegment").panel
    box = panel.choices.model_box

    def model_after_loading(number, part):
        study = {"StudyInstanceUID": f"2.25.9{number}", "BodyPartExamined": part}
        dicom_volume(tmp_path, phantom(100, phantom_grid((4, 16, 16))).scan, number, **study)
        finish(desktop, panel)
        return panel.choices.model

    assert [model_after_loading(1, "BREAST"), model_after_loading(2, "PROSTATE")] == [
        "breast",
        "prostate-zones",
    ]
    box.setCurrentIndex(box.findData("prostate"))
    assert model_after_loading(3, "BREAST") == "prostate"
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    assert model_after_loading(4, "BREAST") == "prostate"
    box.setCurrentIndex(box.findText("Let Weritas choose"))
    assert panel.choices.model == "breast" and model_after_loading(5, "PELVIS") == "prostate-zones"


def test_a_mask_that_was_read_is_read_again_after_any_change(desktop):
    volume = volume_from_scan(SCAN, "scan")
    panel = open_panel(desktop, MODEL)
    outline = press(desktop, panel, panel.segment_button)
    (part,), node = outline.parts, outline.segmentation
    assert outline.mask(part) is outline.mask(part)
    painted = paint(outline, (9, 5, 5))
    assert outline.mask(part)[painted].all() and outline.is_painted(part)
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        np.uint8(block := block_at((9, 9, 9), SCAN.grid.shape)), node, part.segment_id
    )
    assert np.array_equal(outline.mask(part), block)
    volume.SetOrigin(volume.GetOrigin() + SCAN.grid.steps[2])
    assert np.array_equal(outline.mask(part), np.roll(block, -1, axis=2))
    slicer.util.arrayFromSegmentInternalBinaryLabelmap(node, part.segment_id)[:] = 0
    node.GetSegmentation().GetSegment(part.segment_id).GetRepresentation("Binary labelmap").Modified()
    assert not outline.mask(part).any()
