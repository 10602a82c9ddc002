"""The panel's tools for correcting: each has a key, is obeyed, undoes exactly, and is kept in the scene."""

import numpy as np
import pytest
import slicer
from host import REPOSITORY
from segment_support import beyond, distance_to_boundary, finish, mask_of, open_panel
from weritas.phantoms import phantom
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.segments import write_mask
from WeritasLib.views import show_slice
from WeritasLib.volumes import volume_from_scan

MODEL = REPOSITORY / "Testing" / "fixtures" / "model_v1_cascade_regions.weritas"
SCAN = phantom(100).scan
GRID = SCAN.grid


@pytest.fixture
def panel(desktop):
    volume_from_scan(SCAN, "scan")
    panel = open_panel(desktop, MODEL)
    desktop.click(panel.segment_button)
    finish(desktop, panel)
    return panel


def use(desktop, panel, key, *indices, right_click=True):
    """Press a tool's key, click at array indices in one slice, and give the mask."""
    show_slice(panel.outline.volume, round(indices[0][0]))
    desktop.press_keys(key)
    for index in indices:
        desktop.click_in_view(GRID.to_ras(index))
    if right_click:
        desktop.click_in_view(GRID.to_ras([indices[0][0], 8, 8]), right=True)
    return mask_of(finish(desktop, panel))


def filled(mask):
    return np.flatnonzero(mask.any(axis=(1, 2))).tolist()


def test_every_tool_is_obeyed_undone_and_saved(desktop, panel, tmp_path):
    masks = [mask_of(panel.outline)]
    slices, edge = filled(masks[0]), np.rint(beyond(masks[0], GRID)).astype(int)
    centre = np.argwhere(masks[0]).mean(axis=0).round()

    masks.append(use(desktop, panel, "2", edge))
    assert masks[-1][tuple(edge)]
    within = np.rint(beyond(masks[0], GRID, -3, side=-1)).astype(int)
    masks.append(use(desktop, panel, "3", within))
    assert masks[0][tuple(within)] and not masks[-1][tuple(within)]
    for key, number in (("4", slices[2]), ("4", slices[1]), ("5", slices[-1] + 1)):
        masks.append(use(desktop, panel, key, [number, 20, 20], right_click=False))
    assert filled(masks[-1]) == list(range(slices[1], slices[-1] + 2))

    angles = np.arange(10) * np.pi / 5
    ring = centre + np.column_stack([np.full(10, 2), 9.5 * np.sin(angles), 9.5 * np.cos(angles)])
    masks.append(use(desktop, panel, "6", *ring))
    radii = np.linalg.norm(np.indices(GRID.shape[1:]).T - centre[1:], axis=2).T
    drawn = masks[-1][int(ring[0, 0])]
    assert drawn[radii < 9.1].all() and not drawn[radii > 9.9].any()
    line = centre + np.array([[-1, -15, -4], [-1, -16, 0], [-1, -15, 4]])
    masks.append(use(desktop, panel, "7", *line))
    assert max(distance_to_boundary(masks[-1], GRID, point) for point in GRID.to_ras(line)) < 2
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")

    for key, expected in [*(("z", own) for own in masks[-2::-1]), *(("y", own) for own in masks[1:])]:
        desktop.press_keys(key)
        assert np.array_equal(mask_of(finish(desktop, panel)), expected)

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    outline = finish(desktop, panel)
    kinds = [own.kind for own in outline.corrections.applied]
    assert kinds == ["inside", "outside", "starts", "ends", "drawn", "stroke"]
    assert np.array_equal(mask_of(outline), masks[-1])
    assert np.array_equal(outline.corrections.result.labels.masks[0], masks[-1])
    outline.corrections.node.RemoveNthControlPoint(5)
    assert np.array_equal(mask_of(finish(desktop, panel)), masks[-2])


def test_a_drawing_of_too_few_points_or_across_slices_changes_nothing(desktop, panel):
    before = mask_of(panel.outline)
    assert np.array_equal(use(desktop, panel, "6", [8, 30, 30], [8, 40, 30]), before)
    desktop.press_keys("6")
    for index in ([8, 30, 30], [8, 40, 30], [9, 40, 40]):
        show_slice(panel.outline.volume, index[0])
        desktop.click_in_view(GRID.to_ras(index))
    desktop.press_keys("6")
    assert "within one axial slice" in panel.correcting.notice.text
    assert np.array_equal(mask_of(finish(desktop, panel)), before)
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")


def test_an_end_and_a_drawn_slice_overrule_what_was_painted_there(desktop):
    logic = WeritasSegmentLogic()
    outline = logic.segment(volume_from_scan(SCAN, "scan"), MODEL)
    painted, slices = mask_of(outline), filled(mask_of(outline))
    painted[slices, 4:9, 4:9] = True
    write_mask(outline.segmentation, outline.segment_ids[0], painted, outline.volume)
    logic.correct(outline, GRID.to_ras([slices[-2], 30, 30]), kind="ends")
    square = [[slices[3], j, i] for j, i in ((25.5, 25.5), (25.5, 45.5), (45.5, 45.5), (45.5, 25.5))]
    logic.correct(outline, GRID.to_ras(square), kind="drawn")
    mask = mask_of(outline)
    assert filled(mask) == slices[:-1] and mask[slices[3]].sum() == mask[slices[3], 26:46, 26:46].sum() == 400
    assert filled(mask[:, 4:9, 4:9]) == slices[:3] + slices[4:-1]
