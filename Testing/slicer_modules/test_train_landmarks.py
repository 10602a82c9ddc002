"""Placing landmarks through the real widgets of WeritasTrain, with the mouse in a slice view."""

import numpy as np
import pytest
import qt
import slicer
from segment_support import linear_transform
from train_support import User, key_slices, true_points
from weritas import read_dataset
from weritas.formats.markups import read_markups
from weritas.geometry import dice
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.markups import is_placing
from WeritasLib.segments import labels_from_segmentation
from WeritasLib.views import shown_slice

EXAMPLE = phantom(0, phantom_grid(tilt=(10, 0, 4), flip=(0,)))
GRID, SLICES = EXAMPLE.scan.grid, key_slices(EXAMPLE)
FLAT = phantom(1, dimensions=2)
CLICK = 0.25  # mm: a click lands on a whole pixel of the screen


@pytest.fixture
def user(desktop):
    return User(desktop)


@pytest.fixture
def glands(user, tmp_path):
    return user.new_set(tmp_path / "Prüfung 前列腺")


def placed(user):
    return [outline.points for outline in user.editor.draft.landmarks.outlines()]


def test_each_disabled_button_says_what_it_lacks(user, tmp_path):
    assert user.cases.start_button.toolTip == "Name the structure first."
    user.new_set(tmp_path / "set", structures="")
    assert user.editor.advice.text.startswith("Choose a folder of scans, or load one")
    user.load(EXAMPLE)
    assert user.editor.save_button.toolTip == "Name the structure to outline first."
    user.structures.edit.setText("gland")
    user.settle()
    assert user.tools.place_button.enabled
    assert user.editor.save_button.toolTip == "Place the landmarks of gland first."
    assert user.trainer.train_button.toolTip == "Training needs an outlined case."


def test_guided_landmarks_are_interpolated_and_saved_as_placed(user, glands):
    user.load(EXAMPLE, "Doe^Jane T2")
    user.scroll_to(SLICES[2])
    user.press(user.tools.place_button)
    clicked = {SLICES[2]: true_points(EXAMPLE, SLICES[2])}
    for number, point in enumerate(clicked[SLICES[2]], 1):
        assert user.tools.counter.text == f"Point {number} of 8"
        user.click(point)
    assert not is_placing(user.editor.draft.landmarks.curves()[0].node)
    for index in (SLICES[0], SLICES[-1]):
        assert "first and the last slice" in user.editor.save_button.toolTip
        clicked[index] = user.outline(EXAMPLE, index)

    volume = user.editor.draft.volume
    shown = labels_from_segmentation(user.editor.watcher.preview.node, volume).masks[0]
    assert np.flatnonzero(shown.any(axis=(1, 2))).tolist() == list(range(SLICES[0], SLICES[-1] + 1))
    assert dice(shown, EXAMPLE.labels.masks[0]) > 0.88
    user.scroll_to(SLICES[1])
    assert user.tools.advice.text.startswith("Interpolated")

    user.press(user.editor.save_button)
    assert user.table() == [["case001", "case001", "Drawn, landmarks"]]
    saved = read_markups(glands.folder / "landmarks" / "case001.mrk.json")[0]
    assert np.allclose([outline.points for outline in saved], list(clicked.values()), atol=CLICK)
    assert np.array_equal(read_dataset(glands.folder)[0].load().labels.masks[0], shown)
    assert not any(b"Doe" in file.read_bytes() for file in glands.folder.rglob("*.*"))


def test_copy_drag_undo_and_remove(user, glands):
    user.load(EXAMPLE)
    middle = SLICES[2]
    user.outline(EXAMPLE, middle)
    user.press(user.tools.next_button)
    first, copy = placed(user)
    assert shown_slice(user.editor.draft.volume) == middle + 1
    assert np.allclose(GRID.to_index(copy)[:, 0], middle + 1) and not user.tools.previous_button.enabled
    assert np.linalg.norm(copy - true_points(EXAMPLE, middle + 1), axis=1).mean() < 1.5

    user.drag(copy[2], copy[2] + 3 * GRID.steps[2])
    moved = placed(user)[1] - copy
    assert np.allclose(moved[2], 3 * GRID.steps[2], atol=CLICK) and not np.delete(moved, 2, 0).round(3).any()
    assert np.allclose(placed(user)[0], first)

    user.press(user.tools.undo_button)
    assert user.tools.counter.text == "Point 8 of 8" and "unfinished" in user.editor.save_button.toolTip
    user.click(copy[7] + GRID.steps[1])
    assert np.allclose(placed(user)[1][7], copy[7] + GRID.steps[1], atol=CLICK)

    user.press(user.tools.remove_button)
    assert len(placed(user)) == 1
    user.press(user.tools.clear_button, True)
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsNode") and user.editor.watcher.preview.node is None


def test_copy_here_starts_between_the_neighbours(user, glands):
    user.load_with_markups(EXAMPLE, [SLICES[2] - 1, SLICES[2] + 1])
    user.scroll_to(SLICES[2])
    user.press(user.tools.here_button)
    assert np.linalg.norm(placed(user)[2] - true_points(EXAMPLE, SLICES[2]), axis=1).mean() < 1.5


def test_points_stay_on_their_slice_and_keep_their_numbers(user, glands):
    user.load(EXAMPLE)
    points = true_points(EXAMPLE, SLICES[2])
    user.scroll_to(SLICES[2])
    user.press(user.tools.place_button)
    user.click(*points[:3])
    user.scroll_to(SLICES[1])
    user.click(points[3])
    assert f"begun on slice {SLICES[2]}" in user.editor.notice.text
    assert user.tools.counter.text == "Point 4 of 8"

    user.desktop.click_in_view(points[3], right=True)
    user.settle()
    assert user.tools.place_button.text == "Continue"
    user.press(user.tools.place_button)
    assert shown_slice(user.editor.draft.volume) == SLICES[2]
    user.click(*points[3:])
    assert np.allclose(placed(user)[0], points, atol=CLICK)

    user.editor.draft.landmarks.curves()[0].node.UnsetNthControlPointPosition(1)  # As the Delete key does.
    user.settle()
    assert user.tools.counter.text == "Point 2 of 8"
    user.press(user.tools.place_button)
    user.click(points[1])
    assert np.allclose(placed(user)[0], points, atol=CLICK)

    slicer.util.getNode("vtkMRMLSliceNodeYellow").JumpSliceByOffsetting(*placed(user)[0][0])
    user.drag(points[0], points[0] + 2 * GRID.steps[0] - 2 * GRID.steps[1], view="Yellow")
    voxels = GRID.to_index(placed(user)[0])
    assert np.allclose(voxels[:, 0], SLICES[2]) and voxels[0, 1] < GRID.to_index(points[0])[1] - 1


def test_a_structure_that_stops_abruptly_is_asked_about(user, glands):
    user.load_with_markups(EXAMPLE, [SLICES[0], SLICES[1], SLICES[2]])
    user.press(user.editor.save_button, False)
    assert f"still large on slice {SLICES[2]}," in user.desktop.dialogs[-1] and not glands.entries()
    user.press(user.editor.save_button, True)
    assert [case.columns["flat_ends"] for case in read_dataset(glands.folder)] == ["yes"]


def test_later_cases_follow_the_first_ones_landmarks(user, glands):
    user.load_with_markups(EXAMPLE, SLICES)
    user.press(user.editor.save_button)
    user.tools.count_box.setValue(20)
    user.load(phantom(1))
    guide = user.tools.guide("gland")
    assert len(guide.points) == 8 and user.tools.count_box.isHidden()
    user.structures.edit.clear()
    assert user.structures.names == ("gland",)
    visible = [
        node for node in slicer.util.getNodesByClass("vtkMRMLMarkupsNode") if node.GetDisplayVisibility()
    ]
    assert not visible


def test_a_case_opens_again_and_is_updated_in_place(user, glands, tmp_path):
    user.load_with_markups(EXAMPLE, SLICES)
    before = placed(user)
    user.editor.identity.patient_box.setEditText("007")
    user.press(user.editor.save_button)
    slicer.mrmlScene.Clear(0)
    user.desktop.wait_until(lambda: user.editor.draft is None and not user.panel.busy)

    user.cases.select("case001")
    user.press(user.cases.case_button)
    assert np.allclose(placed(user), before) and user.editor.identity.patient == "007"
    assert shown_slice(user.editor.draft.volume) == SLICES[2]
    user.drag(before[2][2], before[2][2] + 2 * GRID.steps[2])
    # This volume is left-handed, so Slicer reverses its slices when it opens the scene again.
    user.desktop.save_and_reopen(tmp_path / "scene.mrb")
    user.settle()
    assert user.editor.save_button.text == "Save changes to case001 (A)"
    user.press(user.editor.save_button)
    assert user.table() == [["case001", "007", "Drawn, landmarks"]]
    assert np.allclose(
        glands.load("case001").outlines[2].points[2], before[2][2] + 2 * GRID.steps[2], atol=CLICK
    )


def test_other_voxels_in_the_same_node_never_replace_a_case(user, glands):
    user.load_with_markups(FLAT, [0])
    user.press(user.editor.save_button)
    slicer.util.updateVolumeFromArray(user.editor.draft.volume, phantom(2, dimensions=2).scan.voxels)
    user.press(user.editor.save_button)
    assert np.array_equal(glands.scan("case001").voxels, FLAT.scan.voxels)
    assert [entry.patient for entry in glands.entries()] == ["case001", "case001"]


def test_an_unfinished_outline_survives_saving_the_scene_and_reloading(user, glands, tmp_path):
    user.load(EXAMPLE)
    points = true_points(EXAMPLE, SLICES[2])
    user.scroll_to(SLICES[2])
    user.choose("profile+knn", folds=3)
    user.press(user.tools.place_button)
    user.click(*points[:5])
    job = user.trainer.options.job
    user.desktop.open("Data")
    assert not any(map(is_placing, slicer.util.getNodesByClass("vtkMRMLMarkupsNode")))
    user.desktop.save_and_reopen(tmp_path / "scene.mrb")
    qt.QSettings().clear()
    user.desktop.reload("WeritasTrain")

    user = User(user.desktop)
    assert (user.cases.box.text[17:], user.tools.counter.text) == (glands.folder.name, "Point 6 of 8")
    assert user.trainer.options.job == job
    user.press(user.tools.place_button)
    user.click(*points[5:])
    assert np.allclose(placed(user)[0], points, atol=CLICK)


@pytest.mark.parametrize("victim", ["volume", "curve", "scene"])
def test_deleting_things_while_placing_is_safe(user, glands, victim):
    volume = user.load(FLAT)
    user.press(user.tools.place_button)
    user.click(*true_points(FLAT, 0)[:3])
    if victim == "scene":
        slicer.mrmlScene.Clear(0)
    else:
        slicer.mrmlScene.RemoveNode(
            volume if victim == "volume" else user.editor.draft.landmarks.curves()[0].node
        )
    user.settle()
    assert not any(map(is_placing, slicer.util.getNodesByClass("vtkMRMLMarkupsNode")))
    user.annotate(FLAT)
    assert dice(glands.load("case001").labels.masks[0], FLAT.labels.masks[0]) > 0.95


def test_landmarks_under_a_transform_are_saved_on_the_anatomy(user, glands):
    volume = user.load(FLAT)
    volume.SetAndObserveTransformNodeID(linear_transform().GetID())
    user.outline(FLAT)
    user.press(user.editor.save_button)
    assert dice(glands.load("case001").labels.masks[0], FLAT.labels.masks[0]) > 0.95
