"""The whole way through both modules, with the real widgets and the mouse in a slice view."""

import numpy as np
import pytest
import slicer
from segment_support import beyond, distance_to_boundary, finish, mask_of
from train_support import User, keep_models_in, key_slices, phantom_set
from weritas import read_dataset
from weritas.geometry import dice
from weritas.model_file.archive import read_card
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.segments import segmentation_from_labels, write_mask
from WeritasLib.views import show_slice, shown_slice
from WeritasLib.volumes import grid_of, volume_from_scan

GRID = phantom_grid((16, 60, 64), (3.6, 1.6, 1.6), tilt=(6, 0, 3))


def in_segment(desktop):
    panel = slicer.util.getModuleWidget("WeritasSegment").panel
    assert slicer.util.selectedModule() == "WeritasSegment"
    finish(desktop, panel)
    return panel


@pytest.mark.parametrize("method", ["cascade", "weritas+knn"])
def test_annotate_train_place_watch_correct_accept_retrain_save_reopen(desktop, tmp_path, method):
    keep_models_in(tmp_path / "models")
    user = User(desktop)
    glands = user.new_set(tmp_path / "glands")
    user.annotate(phantom(0, GRID))
    for example in (phantom(1, GRID), phantom(2, GRID)):
        user.load_with_markups(example, key_slices(example))
        user.press(user.editor.save_button)
    user.choose(method, folds=1)
    assert user.train().state == "finished"
    first_model = user.results.training.model

    # Place the mean shape on a new scan, and watch the fit.
    unseen = phantom(100, GRID)
    truth, volume = unseen.labels.masks[0], user.load(unseen, "new patient")
    desktop.click(user.results.use_button)
    panel = in_segment(desktop)
    assert panel.choices.model == str(first_model)
    panel.choices.volume_box.setCurrentNode(volume)
    desktop.click(panel.place_button)
    middle = np.round(np.argwhere(truth).mean(axis=0))
    show_slice(volume, middle[0])
    desktop.click_in_view(GRID.to_ras(middle))
    panel.player.watch_box.setChecked(True)
    panel.player.speed_slider.setValue(panel.player.speed_slider.maximum)
    desktop.click(panel.segment_button)
    desktop.wait_until(lambda: panel.player.display.node is not None)
    if method != "cascade":  # That fits the whole surface, and stays on its middle slice.
        desktop.wait_until(lambda: shown_slice(volume) != middle[0])
    desktop.click(panel.player.skip_button)
    automatic = mask_of(finish(desktop, panel))
    assert dice(automatic, truth) > 0.8

    # Accept it as it is; then think again, correct it, and hand it over once more.
    desktop.click(panel.exporting.train_button)
    user.settle()
    assert user.table()[3] == ["case004", "case004", "Accepted"]
    desktop.open("WeritasSegment")
    index = beyond(automatic, GRID, voxels=2)
    show_slice(volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(GRID.to_ras(index))
    corrected = mask_of(finish(desktop, panel))
    assert distance_to_boundary(corrected, GRID, GRID.to_ras(index)) < 2 and (corrected != automatic).any()
    desktop.click(panel.exporting.train_button)
    user.settle()
    assert user.table()[3:] == [["case004", "case004", "Corrected"]]
    assert np.array_equal(read_dataset(glands.folder)[3].load().labels.masks[0], corrected)

    # The model proposes the next case's landmarks, which count as accepted until one is moved.
    following = phantom(101, GRID)
    user.load(following)
    user.press(user.proposer.button)
    user.press(user.editor.save_button, *[True] * bool(user.editor.draft.landmarks.abrupt_ends("gland")))
    assert user.table()[4][2] == "Accepted, landmarks"
    proposed = glands.load("case005")
    assert dice(proposed.labels.masks[0], following.labels.masks[0]) > 0.8
    for outline in proposed.outlines:
        anterior, left = outline.points[:, 1].argmax(), outline.points[:, 0].argmin()
        assert len(outline.points) == 8 and anterior in (7, 0, 1) and left in (1, 2, 3)
    point = user.editor.draft.landmarks.at("gland", shown_slice(user.editor.draft.volume)).points[2]
    user.drag(point, point + GRID.steps[2])
    user.press(user.editor.save_button, *[True] * bool(user.editor.draft.landmarks.abrupt_ends("gland")))
    assert user.table()[4][2] == "Corrected, landmarks"

    assert user.train().state == "finished"
    second_model = user.results.training.model
    assert [read_card(model).cases for model in (first_model, second_model)] == [3, 5]

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    user.settle()
    assert len(user.table()) == 5 and user.results.training.model == second_model
    assert user.trainer.options.job.method == method
    assert user.editor.save_button.text == "Save changes to case005 (A)"
    desktop.open("WeritasSegment")
    assert in_segment(desktop).outline is None  # The scan on screen is the one that was annotated last.
    panel.choices.volume_box.setCurrentNode(slicer.util.getNode("new patient"))
    outline = finish(desktop, panel)
    assert grid_of(outline.volume).matches(GRID) and np.array_equal(mask_of(outline), corrected)
    desktop.click(panel.correcting.clear_button)
    assert np.array_equal(mask_of(finish(desktop, panel)), automatic)


def handed_over(desktop, name):
    """An outline arrives from Weritas Segment."""
    example = phantom(100, dimensions=2)
    volume = volume_from_scan(example.scan, "scan")
    node = segmentation_from_labels(example.labels, volume, "outline")
    node.GetSegmentation().GetNthSegment(0).SetName(name)
    user = User(desktop)
    user.widget.add_outline(volume, node, node.GetSegmentation().GetSegmentIDs(), "accepted")
    user.settle()
    return user


def test_an_outline_waits_until_there_is_a_training_set(desktop, tmp_path):
    user = handed_over(desktop, "prostate")
    assert user.cases.notice.text.startswith("Start or open a training set")
    user.press(user.cases.start_button, tmp_path)
    assert user.table() == [["case001", "case001", "Accepted"]]
    assert read_dataset(tmp_path).structures[0].name == "prostate"


def test_an_outline_of_another_structure_does_not_slip_into_the_open_set(desktop, tmp_path):
    glands = phantom_set(tmp_path / "glands", 2, dimensions=2)
    User(desktop).open_set(glands)
    user = handed_over(desktop, "breast")
    assert "outlines gland, not breast" in user.editor.notice.text
    (tmp_path / "breasts").mkdir()
    user.press(user.cases.new_button)
    user.press(user.cases.start_button, tmp_path / "breasts")
    assert len(glands.entries()) == 2 and read_dataset(tmp_path / "breasts").structures[0].name == "breast"


def test_a_models_outline_never_replaces_a_drawn_one_unasked(desktop, tmp_path):
    glands = phantom_set(tmp_path / "glands", 2, dimensions=2)
    user = User(desktop)
    user.open_set(glands)
    user.open_case("case001")
    volume, drawn = user.editor.draft.volume, glands.load("case001").labels
    node = segmentation_from_labels(phantom(100, dimensions=2).labels, volume, "automatic")
    user.widget.add_outline(volume, node, node.GetSegmentation().GetSegmentIDs(), "accepted")
    user.settle()
    assert "is case001 already" in user.editor.notice.text
    assert np.array_equal(glands.load("case001").labels.masks, drawn.masks)
    user.press(user.editor.save_button)
    assert user.table()[0][2] == "Accepted" and len(user.table()) == 2


def test_proposed_segments_are_accepted_until_they_are_edited(desktop, tmp_path):
    keep_models_in(tmp_path / "models")
    user = User(desktop)
    user.open_set(phantom_set(tmp_path / "pairs", 4, dimensions=2, pair=True))
    user.choose("cascade", folds=1)
    assert user.train().state == "finished"
    deleted = volume_from_scan(phantom(99, dimensions=2, pair=True).scan, "deleted")
    desktop.wait_until(lambda: user.proposer.running)
    slicer.mrmlScene.RemoveNode(deleted)
    user.settle()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    unseen = phantom(100, dimensions=2, pair=True)
    volume = user.load(unseen)
    user.press(user.editor.save_button)
    assert user.table()[4][2] == "Accepted"
    assert min(map(dice, read_dataset(tmp_path / "pairs")[4].load().labels.masks, unseen.labels.masks)) > 0.8

    draft = user.editor.draft
    write_mask(draft.segmentation, draft.segments["left"], unseen.labels.masks[0], volume)
    user.press(user.editor.save_button)
    assert [row[2] for row in user.table()[4:]] == ["Corrected"]
