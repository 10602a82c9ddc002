"""Journeys through the real widgets of WeritasSegment, with the mouse in a slice view."""

import re
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import SampleData
import slicer
import weritas
from segment_support import (
    add_sequence,
    beyond,
    dice,
    distance_to_boundary,
    finish,
    mask_of,
    model_file,
    open_panel,
    paint,
    scene_nodes,
    tabled,
)
from vtk.util.numpy_support import vtk_to_numpy
from weritas.formats.masks import read_labels
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.model_folder import model_folder
from WeritasLib.outlining import doubts
from WeritasLib.sample import SAMPLE_NAME
from WeritasLib.views import show_slice, shown_slice
from WeritasLib.volumes import shown_phase, volume_from_scan

EXAMPLE = phantom(100, phantom_grid(tilt=(10, 0, 4)))
GRID, TRUTH = EXAMPLE.scan.grid, EXAMPLE.labels.masks[0]
METHODS = ["cascade", "weritas+knn"]


@pytest.fixture
def volume():
    return volume_from_scan(EXAMPLE.scan, "scan")


def segmented(desktop, panel):
    desktop.click(panel.segment_button)
    return finish(desktop, panel)


def click_beyond(desktop, panel, side=1):
    """Correct the outline by one click outside it, and return the point."""
    index = beyond(mask_of(panel.outline), GRID, side=side)
    show_slice(panel.outline.volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(GRID.to_ras(index))
    desktop.click_in_view(GRID.to_ras(index + np.array([0, 12, 0])), right=True)
    finish(desktop, panel)
    return GRID.to_ras(index)


def paused_in_mid_fit(desktop, panel):
    panel.player.watch_box.setChecked(True)
    desktop.click(panel.segment_button)
    desktop.click(panel.player.pause_button)
    desktop.wait_until(lambda: panel.player.display.node is not None)


def test_a_newcomer_gets_an_outline_from_the_sample_with_one_button(desktop):
    panel = desktop.open("WeritasSegment").panel
    assert not panel.segment_button.enabled and panel.segment_button.toolTip == "Load a scan first."
    assert "Dice" in panel.choices.summary.text

    SampleData.press(SAMPLE_NAME)
    outline = segmented(desktop, panel)
    assert dice(mask_of(outline), phantom(100, outline.view.grid).labels.masks[0]) > 0.7
    assert f"{outline.measurements[0].volume_ml:.1f} mL" in panel.measurements.numbers.text


@pytest.mark.parametrize("method", METHODS)
def test_segment_click_drag_undo_and_redo(desktop, volume, method):
    panel = open_panel(desktop, model_file(method))
    outline = segmented(desktop, panel)
    automatic, automatic_ml = mask_of(outline), tabled(outline, "volume_ml")
    assert dice(automatic, TRUTH) > 0.8
    assert outline.segmentation.GetSegmentation().ContainsRepresentation("Closed surface")

    point = click_beyond(desktop, panel)
    clicked = mask_of(outline)
    assert not panel.correcting.click_button.checked
    assert distance_to_boundary(clicked, GRID, point) < 2 < distance_to_boundary(automatic, GRID, point)
    assert tabled(outline, "volume_ml") > automatic_ml

    further = point + 3 * GRID.steps[2]
    desktop.drag_in_view(point, further, moves=6)
    finish(desktop, panel)
    dragged = mask_of(outline)
    assert distance_to_boundary(dragged, GRID, further) < 2 and len(outline.corrections.points) == 1

    undo, redo = panel.correcting.undo_button, panel.correcting.redo_button
    for button, expected in ((undo, clicked), (undo, automatic), (redo, clicked), (redo, dragged)):
        desktop.click(button)
        finish(desktop, panel)
        assert np.array_equal(mask_of(outline), expected)
    assert not redo.enabled
    desktop.click(panel.correcting.clear_button)
    assert np.array_equal(mask_of(outline), automatic)


def test_a_contour_follows_the_mouse_while_a_point_is_held(desktop, volume):
    panel = open_panel(desktop, model_file())
    segmented(desktop, panel)
    point = click_beyond(desktop, panel)
    reached, show = [], panel.correcting.preview.show
    panel.correcting.preview.show = lambda shape, *rest: (
        reached.append(shape.points[:, 0].min()),
        show(shape, *rest),
    )

    desktop.drag_in_view(point, point + 4 * GRID.steps[2], moves=5)
    finish(desktop, panel)
    assert len(set(reached)) >= 4 and reached == sorted(reached, reverse=True)
    assert panel.correcting.preview.node is None


@pytest.mark.parametrize("method", METHODS)
def test_watching_follows_the_slices_and_gives_the_same_result(desktop, volume, method):
    panel = open_panel(desktop, model_file(method), watch=True)
    player = panel.player
    player.speed_slider.setValue(player.speed_slider.maximum)
    paused_in_mid_fit(desktop, panel)
    lines, slices = [], set()
    while player.running and len(slices) < 3:
        shown = player.display.node.GetPolyData()
        lines.append(player.status.text)
        slices.add(shown_slice(volume))
        assert lines[-1].startswith(f"Slice {shown_slice(volume)} ")
        for _ in range(5):
            desktop.settle()
        assert (player.status.text, player.display.node.GetPolyData()) == (lines[-1], shown)
        desktop.click(player.step_button)
        desktop.wait_until(
            lambda shown=shown: (player.status.text, player.display.node.GetPolyData()) != (lines[-1], shown)
        )
    assert len(slices) == 3
    assert any(re.fullmatch(r"Slice \d+ · level 2 · iteration 1", line) for line in lines)

    desktop.click(player.skip_button if method == "cascade" else player.pause_button)
    expected = weritas.segment(EXAMPLE.scan, weritas.load_model(model_file(method)))
    assert np.array_equal(mask_of(finish(desktop, panel)), expected.labels.masks[0])


def test_cancelling_leaves_the_scene_and_the_view_as_they_were(desktop, volume):
    panel = open_panel(desktop, model_file())
    outline = segmented(desktop, panel)
    show_slice(volume, 2)
    nodes, mask = scene_nodes(), mask_of(outline)

    paused_in_mid_fit(desktop, panel)
    assert shown_slice(volume) != 2 and not outline.is_visible()
    desktop.click(panel.player.cancel_button)
    assert finish(desktop, panel) is outline and outline.is_visible()
    assert len(scene_nodes()) == len(nodes) and shown_slice(volume) == 2
    assert np.array_equal(mask_of(outline), mask)


@pytest.mark.parametrize("method", METHODS)
def test_place_move_scale_turn_and_set_the_ends(desktop, volume, method):
    panel = open_panel(desktop, model_file(method))
    middle = np.round(np.argwhere(TRUTH).mean(axis=0))
    first, last = np.flatnonzero(TRUTH.any(axis=(1, 2)))[[0, -1]]
    desktop.click(panel.place_button)
    assert panel.segment_button.toolTip == "Click on the organ first."
    show_slice(volume, middle[0])
    aside, centre = GRID.to_ras(middle + np.array([0, 6, -8])), GRID.to_ras(middle)
    desktop.click_in_view(aside)
    desktop.drag_in_view(aside, centre)
    placement = panel.placing.placement
    assert np.allclose(placement.start.centre, centre, atol=0.5)

    right, up = GRID.steps[2] / GRID.spacing[2], -GRID.steps[1] / GRID.spacing[1]
    desktop.drag_in_view(placement.handles.GetNthControlPointPosition(1), centre + 24 * right + 4 * up)
    assert (panel.placing.size_slider.value, panel.placing.turn_slider.value) == pytest.approx(
        (48.7, 9.5), abs=1.5
    )
    panel.placing.turn_slider.value = 0
    assert np.ptp(placement.shape.points @ right) == pytest.approx(48.7, abs=1.5)
    for index, button in ((first, panel.placing.first_button), (last, panel.placing.last_button)):
        show_slice(volume, index)
        desktop.click(button)
    assert panel.placing.slices.text == f"{first} to {last}"

    mask = mask_of(segmented(desktop, panel))
    assert dice(mask, TRUTH) > 0.8
    assert np.flatnonzero(mask.any(axis=(1, 2)))[[0, -1]].tolist() == [first, last]
    assert panel.placing.placement is None and not slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")


def test_a_right_click_gives_up_placing(desktop, volume):
    panel = open_panel(desktop, model_file())
    nodes = scene_nodes()
    desktop.click(panel.place_button)
    desktop.click_in_view((0, 0, 0), right=True)
    finish(desktop, panel)
    assert scene_nodes() == nodes and panel.segment_button.enabled


def test_a_scan_without_the_organ_is_refused_with_advice(desktop):
    volume_from_scan(replace(EXAMPLE.scan, voxels=np.random.default_rng(0).random(GRID.shape)), "noise")
    panel = open_panel(desktop, model_file())
    nodes = scene_nodes()
    assert segmented(desktop, panel) is None
    assert "Place mean shape" in panel.notice.text and "--" not in panel.notice.text
    assert scene_nodes() == nodes


def test_doubtful_parts_are_coloured_and_visited(desktop, volume, monkeypatch):
    result = weritas.segment(EXAMPLE.scan, model_file())
    limit = np.quantile(result.point_confidence, 0.2)  # A model of phantoms has no real doubt about one.
    monkeypatch.setattr(doubts, "DOUBTFUL_BELOW", limit)
    panel = open_panel(desktop, model_file())
    outline = segmented(desktop, panel)

    def coloured():
        polygons = panel.correcting.doubt.node.GetPolyData().GetPolys()
        return vtk_to_numpy(polygons.GetConnectivityArray()).reshape(-1, 3)

    # Just the triangles that touch a doubtful point, or the worst point of a slice to check.
    doubtful = result.point_confidence < limit
    for suggested in result.slices_to_check:
        doubtful[np.linalg.norm(result.shape.points - suggested.position, axis=1).argmin()] = True
    expected = result.shape.faces[doubtful[result.shape.faces].any(axis=1)]
    assert 20 < len(expected) < len(result.shape.faces) / 2 and np.array_equal(coloured(), expected)
    assert "yellow" in panel.correcting.verdict.text
    for doubtful in result.slices_to_check[:2]:
        desktop.click(panel.correcting.next_button)
        assert shown_slice(volume) == doubtful.index
    count = len(coloured())
    for point in result.shape.points[result.point_confidence.argsort()[:30]]:
        paint(outline, np.round(GRID.to_index(point)).astype(int))
    finish(desktop, panel)
    assert len(coloured()) < count
    panel.options.doubt_box.setChecked(False)
    assert not panel.correcting.doubt.node.GetDisplayVisibility()


def test_segmenting_again_keeps_a_corrected_outline_to_choose(desktop, volume):
    panel = open_panel(desktop, model_file())
    corrected = segmented(desktop, panel)
    click_beyond(desktop, panel)
    fresh = segmented(desktop, panel)
    assert "earlier outline is kept" in panel.notice.text
    assert fresh.is_visible() and not corrected.is_visible()

    panel.outlines.box.setCurrentIndex(0)
    assert finish(desktop, panel) is corrected and corrected.is_visible() and not fresh.is_visible()
    desktop.click(panel.correcting.undo_button)
    assert np.array_equal(mask_of(corrected), mask_of(fresh))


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


def test_an_edit_in_another_module_is_measured_and_can_be_undone(desktop, volume):
    panel = open_panel(desktop, model_file())
    outline = segmented(desktop, panel)
    automatic, numbers = mask_of(outline), panel.measurements.numbers.text
    desktop.open("Data")
    assert panel.correcting.doubt.node is None
    paint(outline, beyond(automatic, GRID, 2))
    desktop.open("WeritasSegment")
    finish(desktop, panel)

    assert panel.measurements.numbers.text != numbers
    desktop.click(panel.correcting.undo_button)
    assert np.array_equal(mask_of(outline), automatic)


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
    desktop.click(panel.correcting.undo_button)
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


def test_a_side_and_a_phase_are_chosen_in_the_panel(desktop, tmp_path):
    model = weritas.load_model(model_file(dimensions=2, pair=True))
    weritas.save_model(replace(model, card=replace(model.card, phase=1)), tmp_path / "pair.weritas")
    examples = [phantom(seed, dimensions=2, pair=True) for seed in (100, 101, 102)]
    volume = add_sequence([example.scan for example in examples])
    panel = open_panel(desktop, tmp_path / "pair.weritas")
    assert shown_phase(volume) == 1 and "learned" in panel.choices.phases.box.currentText

    panel.choices.phases.box.setCurrentIndex(2)
    for box in panel.choices.structure_boxes:
        desktop.click(box)
    assert "at least one" in panel.segment_button.toolTip
    desktop.click(panel.choices.structure_boxes[1])
    labels = segmented(desktop, panel).labels()
    assert [structure.name for structure in labels.structures] == ["right"]
    assert dice(labels.masks[0], examples[2].labels.masks[1]) > 0.85

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    assert panel.choices.structures == ["right"] and shown_phase(panel.choices.volume) == 2


def test_own_models_are_listed_and_a_damaged_file_is_named(desktop, volume, tmp_path):
    model_folder().mkdir(parents=True, exist_ok=True)
    own = shutil.copy(model_file(), model_folder() / "Mine.weritas")
    panel = desktop.open("WeritasSegment").panel
    panel.choices.model_box.setCurrentIndex(panel.choices.model_box.findText("Mine"))
    assert panel.choices.summary.text.startswith("Gland in axial volumes")
    own.unlink()

    (tmp_path / "broken.weritas").write_bytes(b"not a model")
    desktop.answer(tmp_path / "broken.weritas")
    desktop.click(panel.choices.open_button)
    assert not panel.segment_button.enabled and "broken.weritas" in panel.segment_button.toolTip


def test_saving_asks_for_a_name_and_says_why_dicom_cannot_be_had(desktop, volume, tmp_path):
    panel = open_panel(desktop, model_file())
    outline, exporting = segmented(desktop, panel), panel.exporting
    exporting.format_box.setCurrentIndex(exporting.format_box.findData("dicom-seg"))
    assert not exporting.save_button.enabled and "not loaded from DICOM" in exporting.notice.text

    exporting.format_box.setCurrentIndex(exporting.format_box.findData("nifti"))
    desktop.answer(tmp_path / "Prüfung 1.5")
    desktop.click(exporting.save_button)
    assert np.array_equal(read_labels(tmp_path / "Prüfung 1.5.nii.gz", GRID)[0].masks[0], mask_of(outline))


def test_segment_editor_opens_on_the_outline(desktop, volume, monkeypatch):
    panel = open_panel(desktop, model_file())
    outline = segmented(desktop, panel)
    module = Mock()  # Segment Editor's panel exists only in the desktop application.
    monkeypatch.setattr(slicer.util, "getModuleWidget", {"SegmentEditor": module}.get)
    desktop.click(panel.correcting.editor_button)

    assert slicer.util.selectedModule() == "SegmentEditor"
    module.editor.setSegmentationNode.assert_called_once_with(outline.segmentation)
    module.editor.setSourceVolumeNode.assert_called_once_with(volume)


def test_a_click_outside_the_scan_is_taken_back(desktop, volume):
    panel = open_panel(desktop, model_file())
    automatic = mask_of(segmented(desktop, panel))
    slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode().SetFieldOfView(400, 400, 1)
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view((120, 0, 0))
    outline = finish(desktop, panel)

    assert panel.correcting.notice.text == "That point lies outside the scan."
    assert np.array_equal(mask_of(outline), automatic)
    assert outline.corrections.node.GetNumberOfDefinedControlPoints() == 0
    inside = GRID.to_ras(beyond(automatic, GRID))
    desktop.click_in_view(inside)
    assert len(finish(desktop, panel).corrections.points) == 1 and not panel.correcting.notice.text
