"""Correcting an outline in the panel, with the mouse in a slice view."""

from unittest.mock import Mock

import numpy as np
import pytest
import slicer
import weritas
from segment_panel_support import EXAMPLE, GRID, METHODS, TRUTH, click_beyond, segmented
from segment_support import (
    beyond,
    distance_to_boundary,
    finish,
    mask_of,
    model_file,
    open_panel,
    paint,
    press,
    tabled,
)
from vtk.util.numpy_support import vtk_to_numpy
from weritas.geometry import dice
from WeritasLib.outlining import doubts
from WeritasLib.views import shown_slice
from WeritasLib.volumes import volume_from_scan


@pytest.fixture
def volume():
    return volume_from_scan(EXAMPLE.scan, "scan")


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
    press(desktop, panel, panel.correcting.clear_button)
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

    desktop.drag_in_view(point, point + 4 * GRID.steps[2], moves=5, until=lambda: not panel.correcting.busy)
    finish(desktop, panel)
    assert len(set(reached)) >= 4 and reached == sorted(reached, reverse=True)
    assert panel.correcting.preview.node is None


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
    assert "earlier outline is hidden" in panel.notice.text
    assert fresh.is_visible() and not corrected.is_visible()

    panel.outlines.box.setCurrentIndex(0)
    assert finish(desktop, panel) is corrected and corrected.is_visible() and not fresh.is_visible()
    press(desktop, panel, panel.correcting.undo_button)
    assert np.array_equal(mask_of(corrected), mask_of(fresh))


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
    press(desktop, panel, panel.correcting.undo_button)
    assert np.array_equal(mask_of(outline), automatic)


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
