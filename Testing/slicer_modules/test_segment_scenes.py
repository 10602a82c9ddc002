"""The panel as outlines and scenes are saved, reopened and upset."""

import numpy as np
import pytest
import slicer
from segment_panel_support import EXAMPLE, GRID, TRUTH, click_beyond, paused_in_mid_fit, segmented
from segment_support import (
    distance_to_boundary,
    finish,
    mask_of,
    model_file,
    open_panel,
    press,
    tabled,
)
from weritas.formats.masks import read_labels
from weritas.geometry import dice
from weritas.phantoms import phantom
from WeritasLib.volumes import volume_from_scan


@pytest.fixture
def volume():
    return volume_from_scan(EXAMPLE.scan, "scan")


def test_a_reopened_scene_has_the_choices_and_goes_on_correcting(desktop, tmp_path):
    volume_from_scan(phantom(101).scan, "another")
    volume = volume_from_scan(EXAMPLE.scan, "scan")
    panel = open_panel(desktop, model_file())
    panel.choices.volume_box.setCurrentNode(volume)
    segmented(desktop, panel)
    first = click_beyond(desktop, panel)
    panel.measurements.psa_box.setValue(7.25)
    mask, numbers = mask_of(finish(desktop, panel)), panel.measurements.numbers.text
    slicer.util.saveScene(str(tmp_path / "scene.mrb"))

    slicer.mrmlScene.Clear(0)
    assert finish(desktop, panel) is None
    panel.use_model("prostate")
    panel.player.watch_box.setChecked(True)
    slicer.util.loadScene(str(tmp_path / "scene.mrb"), {})
    outline = finish(desktop, panel)
    assert (panel.choices.volume.GetName(), panel.choices.model) == ("scan", str(model_file()))
    assert not panel.player.watch_box.checked and panel.measurements.psa_box.value == 7.25
    assert np.array_equal(mask_of(outline), mask) and panel.measurements.numbers.text == numbers
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 3
    second = click_beyond(desktop, panel, side=-1)
    assert max(distance_to_boundary(mask_of(outline), GRID, point) for point in (first, second)) < 2


def test_measurements_follow_edits_in_a_reopened_scene_without_the_panel(desktop, volume, tmp_path):
    from WeritasSegment import WeritasSegmentLogic

    before = WeritasSegmentLogic().segment(volume, model_file()).measurements[0].volume_ml
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    segmentation, table = (
        slicer.util.getNode("scan outline"),
        slicer.util.getNode("scan outline measurements"),
    )
    segment = segmentation.GetSegmentation().GetNthSegmentID(0)
    slicer.util.updateSegmentBinaryLabelmapFromArray(np.uint8(TRUTH[:, ::-1] | TRUTH), segmentation, segment)
    desktop.wait_until(
        lambda: table.GetTable().GetValueByName(0, "volume_ml").ToDouble() > before + 1, timeout=10
    )


@pytest.mark.parametrize("upset", ["delete the volume", "close the scene", "reload"])
def test_an_upset_in_mid_fit_leaves_nothing_behind(desktop, volume, upset):
    panel = open_panel(desktop, model_file())
    paused_in_mid_fit(desktop, panel)
    if upset == "reload":
        panel = desktop.reload("WeritasSegment").panel
    elif upset == "close the scene":
        slicer.mrmlScene.Clear(0)
    else:
        slicer.mrmlScene.RemoveNode(volume)
    assert finish(desktop, panel) is None
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert not [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLModelNode")
        if "Volume Slice" not in node.GetName()
    ]

    panel.choices.volume_box.setCurrentNode(volume_from_scan(EXAMPLE.scan, "again"))
    panel.player.watch_box.setChecked(False)
    assert dice(mask_of(segmented(desktop, panel)), TRUTH) > 0.8


def test_leaving_the_module_finishes_the_fit_and_reloading_keeps_undo(desktop, volume):
    panel = open_panel(desktop, model_file())
    paused_in_mid_fit(desktop, panel)
    desktop.open("Data")
    automatic = mask_of(finish(desktop, panel))
    desktop.open("WeritasSegment")
    click_beyond(desktop, panel)

    panel = desktop.reload("WeritasSegment").panel
    finish(desktop, panel)
    press(desktop, panel, panel.correcting.undo_button)
    assert np.array_equal(mask_of(finish(desktop, panel)), automatic)


@pytest.mark.parametrize("deleted", ["segmentation", "segment", "volume", "points", "table"])
def test_deleting_part_of_a_result_while_correcting_is_safe(desktop, volume, deleted):
    panel = open_panel(desktop, model_file())
    outline = segmented(desktop, panel)
    click_beyond(desktop, panel)
    desktop.click(panel.correcting.click_button)
    nodes = {
        "segmentation": outline.segmentation,
        "volume": volume,
        "points": outline.corrections.node,
        "table": outline.table,
    }
    if deleted == "segment":
        outline.segmentation.RemoveSegment(outline.segment_ids[0])
    else:
        slicer.mrmlScene.RemoveNode(nodes[deleted])
    desktop.wait_until(lambda: not panel.busy and not outline.busy)

    if deleted in ("points", "table"):
        assert panel.correcting.click_button.checked == (deleted == "table")
        if deleted == "table":
            desktop.click(panel.correcting.click_button)
        click_beyond(desktop, panel, side=-1)
        assert len(outline.corrections.points) == 2 and tabled(outline, "volume_ml") > 0
    else:
        assert panel.outline is None and not panel.correcting.click_button.isVisible()


def test_saving_asks_for_a_name_and_says_why_dicom_cannot_be_had(desktop, volume, tmp_path):
    panel = open_panel(desktop, model_file())
    outline, exporting = segmented(desktop, panel), panel.exporting
    exporting.format_box.setCurrentIndex(exporting.format_box.findData("dicom-seg"))
    assert not exporting.save_button.enabled and "not loaded from DICOM" in exporting.notice.text

    exporting.format_box.setCurrentIndex(exporting.format_box.findData("nifti"))
    desktop.answer(tmp_path / "Prüfung 1.5")
    press(desktop, panel, exporting.save_button)
    assert np.array_equal(read_labels(tmp_path / "Prüfung 1.5.nii.gz", GRID)[0].masks[0], mask_of(outline))
