"""The loop: draw a few slices, save, get a proposal for the next scan, correct it and accept it."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
import weritas
from engine.synthetic_dicom import stored, write_series
from segment_support import beyond, distance_to_boundary, model_file, paint
from train_support import User, give_model, keep_models_in, phantom_set
from weritas.datasets import TrainingSet
from weritas.formats import write_image
from weritas.geometry import dice
from weritas.model_file import load_model
from weritas.phantoms import phantom, zoned_phantom
from WeritasLib.segments import read_mask
from WeritasLib.selftest.user import PANEL_HEIGHT
from WeritasLib.views import show_slice, shown_slice
from WeritasTrainLib.annotating.conventions import Conventions
from WeritasTrainLib.running import ready
from WeritasTrainLib.self_test import few_slices, ring_on

EXAMPLE = phantom(100)
GRID = EXAMPLE.scan.grid
FLAT = [phantom(seed, dimensions=2) for seed in range(100, 104)]
FROZEN = Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_regions.weritas"


@pytest.fixture
def user(desktop, tmp_path):
    keep_models_in(tmp_path / "models")
    return User(desktop)


@pytest.fixture
def taught(user, tmp_path):
    """A set of one volume, which has a model."""
    training_set = phantom_set(tmp_path / "glands", 1)
    give_model(training_set, model_file())
    user.open_set(training_set)
    return training_set


def folder_of(tmp_path, examples):
    for name, example in zip("abcd", examples, strict=False):
        write_image(example.scan, tmp_path / "scans" / f"{name}.nii.gz")
    return tmp_path / "scans"


def shown_mask(user, structure="gland"):
    draft = user.editor.draft
    return read_mask(draft.segmentation, draft.segments[structure], draft.volume)


def filling(user, structure):
    return read_mask(user.editor.watcher.preview.node, structure, user.editor.draft.volume)


def correct(user):
    """Click beside the boundary, and return the point."""
    index = beyond(shown_mask(user), GRID, voxels=2)
    user.scroll_to(index[0])
    user.press(user.correcting.click_button)
    user.click(GRID.to_ras(index))
    user.press(user.correcting.click_button)
    return GRID.to_ras(index)


def main_actions(user):
    """The bold buttons in view. The panel must fit a laptop's screen."""
    panel = user.widget.parent
    for _ in range(5):
        user.desktop.settle()
    assert panel.heightForWidth(panel.width) <= PANEL_HEIGHT
    buttons = slicer.util.findChildren(panel, className="*")
    return [
        own.text for own in buttons if isinstance(own, qt.QPushButton) and own.visible and own.font.bold()
    ]


def test_slices_drawn_in_two_planes_are_filled_and_only_they_are_saved(user, tmp_path):
    assert main_actions(user) == ["Start…"]
    nodules = user.new_set(tmp_path / "nodules", "nodule", kind="slices")
    assert main_actions(user) == ["Folder…"]
    user.load(EXAMPLE)
    slices = few_slices(EXAMPLE)
    user.draw(EXAMPLE, slices[::3])
    assert main_actions(user) == ["Draw slice (6)"]
    assert user.editor.save_button.toolTip == "Draw nodule on at least three slices."
    user.draw(EXAMPLE, [slices[1], slices[2], slices[4]])
    assert (
        main_actions(user) == ["Save (A)"]
        and user.drawing.progress.text == "Slices drawn: 4 axial, 1 sagittal."
    )
    assert dice(filling(user, "nodule"), EXAMPLE.labels.masks[0]) > 0.9

    user.press(user.editor.save_button)
    drawn = np.zeros(GRID.shape, bool)
    for axis, index in slices:
        drawn.swapaxes(0, axis)[index] = True
    saved = nodules.load("case001").labels.masks[0]
    assert not saved[~drawn].any() and dice(saved, EXAMPLE.labels.masks[0] & drawn) > 0.93
    assert user.table() == [["case001", "case001", "Drawn"]]

    slicer.mrmlScene.Clear(0)
    user.settle()
    user.open_case("case001")
    assert dice(filling(user, "nodule"), EXAMPLE.labels.masks[0]) > 0.9
    axis, index = slices[1]
    user.draw(EXAMPLE, [(axis, index + 1)])
    user.press(user.editor.save_button)
    again = nodules.load("case001").labels.masks[0]
    assert dice(again[index + 1], EXAMPLE.labels.masks[0][index + 1]) > 0.93
    assert np.array_equal(np.delete(again, index + 1, 0), np.delete(saved, index + 1, 0))


def test_undo_takes_back_a_point_or_a_slice_and_an_outline_stays_on_one_slice(user, tmp_path):
    user.new_set(tmp_path / "nodules", "nodule", kind="slices")
    user.load(EXAMPLE)
    slices, (axis, index) = user.editor.draft.slices, few_slices(EXAMPLE)[1]
    points = ring_on(EXAMPLE, axis, index)
    user.scroll_to(index)
    user.press(user.drawing.draw_button)
    user.click(*points[:7])
    user.press(user.drawing.undo_button)
    user.scroll_to(index + 1)
    user.click(points[7])
    user.press(user.drawing.draw_button)
    assert np.allclose(slices.finished()[0].points, np.delete(points[:8], 6, 0), atol=0.3)
    user.press(user.drawing.undo_button)
    assert not slices.curves()

    user.press(user.drawing.draw_button)
    for step, point in enumerate(points[::2]):
        user.scroll_to(index + step)
        user.click(point)
    user.press(user.drawing.draw_button)
    assert not slices.curves() and user.editor.notice.text == "Draw each outline on one slice of the scan."


def test_slices_that_would_stop_the_training_are_named_before_they_are_saved(user, tmp_path):
    nodules = user.new_set(tmp_path / "nodules", "nodule", kind="slices")
    user.load(EXAMPLE)
    axis, index = few_slices(EXAMPLE)[1]
    for step in range(3):
        curve = user.editor.draft.slices.begin("nodule")
        slicer.util.updateMarkupsControlPointsFromArray(curve.node, ring_on(EXAMPLE, axis, index + step))
    user.press(user.drawing.draw_button)
    user.press(user.editor.save_button)
    assert user.editor.notice.text.endswith("save again.") and not nodules.entries()
    user.press(user.editor.save_button)
    assert [case.columns["flat_ends"] for case in weritas.read_dataset(nodules.folder)] == ["yes"]


def test_a_new_scan_opens_with_a_proposal_to_correct_and_accept(user, taught, tmp_path):
    user.press(user.next_scan.folder_button, folder_of(tmp_path, [EXAMPLE, phantom(101)]))
    assert dice(shown_mask(user), EXAMPLE.labels.masks[0]) > 0.9
    assert main_actions(user) == ["Accept and go on (A)"]
    point = correct(user)
    corrected = shown_mask(user)
    assert distance_to_boundary(corrected, GRID, point) < 2
    user.press(user.editor.save_button)
    assert np.array_equal(taught.load("case002").labels.masks[0], corrected)
    assert [node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")] == ["b"]
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    user.press(user.editor.save_button)
    assert [row[2] for row in user.table()] == ["Drawn", "Corrected", "Accepted"]
    accepted = user.editor.draft.proposal
    give_model(taught, FROZEN)
    user.refresh()
    assert user.editor.draft.proposal is accepted, "what is on screen must stay what was saved"
    assert not any(b"scans" in file.read_bytes() for file in taught.folder.glob("*.*"))


def test_a_surface_model_exports_its_landmarks(user, taught, tmp_path):
    user.press(user.results.landmarks_button, tmp_path / "mean")
    node = slicer.util.loadMarkups(str(tmp_path / "mean.mrk.json"))
    (expected,) = weritas.load_model(model_file()).mean_landmarks()
    assert np.allclose(slicer.util.arrayFromMarkupsControlPoints(node), expected.points, atol=1e-3)


def test_a_better_model_replaces_only_a_proposal_that_nobody_has_looked_through(user, taught):
    def model_in_use_after(better):
        training = give_model(taught, better)
        user.refresh()
        return user.editor.draft.proposal.record.model == str(training.model)

    user.load(EXAMPLE)
    assert (
        model_in_use_after(model_file()) and len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    )
    show_slice(user.editor.draft.volume, shown_slice(user.editor.draft.volume) + 1)
    assert not model_in_use_after(model_file())

    point, corrected = correct(user), shown_mask(user)
    assert not model_in_use_after(FROZEN) and np.array_equal(shown_mask(user), corrected)
    assert main_actions(user) == ["Accept (A)"]
    user.press(user.proposer.improve_button)
    improved = shown_mask(user)
    assert (improved != corrected).any() and distance_to_boundary(improved, GRID, point) < 2
    user.press(user.correcting.undo_button)
    assert np.array_equal(shown_mask(user), corrected)
    correct(user)  # It is the earlier model's fit again that a click corrects, as the record says.
    record = user.editor.draft.proposal.record
    assert record.model_hash == load_model(record.model).origin.hash != load_model(FROZEN).origin.hash
    paint(user.editor.draft.proposal, (2, 5, 5))
    user.refresh()
    assert not user.proposer.improve_button.visible


def test_a_proposal_can_be_declined_and_a_structure_added_beside_it(user, taught):
    example = zoned_phantom(100)
    user.load(example)
    user.press(user.proposer.discard_button)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode") and main_actions(user) == [
        "Draw slice (6)"
    ]
    user.press(user.proposer.button)
    proposed = shown_mask(user)

    user.structures.edit.setText("gland, core")
    user.settle()
    box = user.editor.tools.structure_box
    box.setCurrentIndex(box.findData("core"))
    user.settle()
    core = replace(example, labels=example.labels.only([2]))
    for axis, index in few_slices(core)[:4]:
        curve = user.editor.draft.slices.begin("core")
        slicer.util.updateMarkupsControlPointsFromArray(curve.node, ring_on(core, axis, index))
    user.press(user.editor.save_button)
    labels = taught.load("case002").labels
    assert [own.name for own in labels.structures] == ["gland", "core"]
    assert dice(labels.masks[0], proposed) > 0.99 and labels.masks[1].any(axis=(1, 2)).sum() == 4

    user.press(user.structures.rename_button, "prostate, middle")
    assert [own.name for own in weritas.read_dataset(taught.folder).structures] == ["prostate", "middle"]
    assert user.structures.edit.text == "prostate, middle" and user.editor.draft.outlined == {
        "prostate",
        "middle",
    }


def test_the_least_sure_scan_comes_next_and_a_skipped_one_last(user, tmp_path):
    training_set = phantom_set(tmp_path / "glands", 1, dimensions=2)
    give_model(training_set, model_file(dimensions=2))
    voxels = FLAT[3].scan.voxels
    noisy = replace(
        FLAT[3].scan, voxels=voxels + np.random.default_rng(0).normal(0, voxels.std() / 2, voxels.shape)
    )
    scans = folder_of(tmp_path, [FLAT[0], phantom(0, dimensions=2), FLAT[2], replace(FLAT[3], scan=noisy)])
    (scans / "0 broken.nii.gz").write_bytes(b"no scan")
    user.open_set(training_set)
    user.press(user.next_scan.folder_button, scans)
    assert user.editor.draft.volume.GetName() == "a" and "passed over" in user.editor.notice.text
    user.desktop.wait_until(lambda: user.next_scan.queue.ranked)
    user.press(user.next_scan.next_button)
    assert user.editor.draft.volume.GetName() == "d"
    assert user.next_scan.status.text == "The model is least sure of this one. Scans left: 2."
    user.editor.draft.decline_proposal()
    user.editor.update()
    user.draw(FLAT[3], [(0, 0)])
    user.press(user.editor.save_button)
    assert user.editor.draft.volume.GetName() == "c"

    slicer.mrmlScene.Clear(0)
    user.desktop.reload("WeritasTrain")
    user = User(user.desktop)
    assert main_actions(user) == ["Next scan (N)"]
    assert "d.nii.gz" not in [scan.path.name for scan in user.next_scan.others_waiting()]


def test_the_series_chosen_from_one_study_is_taken_from_the_next(user, tmp_path):
    for patient, example in enumerate(FLAT[:2]):
        for number, description in enumerate(["t1_tse", "t2_tse"], 1):
            identity = {"PatientID": f"P{patient}", "StudyInstanceUID": f"2.25.{patient + 1}"}
            identity |= {
                "SeriesDescription": description,
                "SeriesInstanceUID": f"2.25.{patient + 1}.{number}",
            }
            write_series(
                tmp_path / "scans" / f"P{patient}",
                stored(example.scan.voxels),
                example.scan.grid,
                number,
                **identity,
            )
    user.new_set(tmp_path / "nodules", "nodule", kind="slices")
    user.press(user.next_scan.folder_button, tmp_path / "scans")
    box = user.next_scan.series_box
    assert user.editor.draft is None and box.visible and box.currentText == "Choose the series"
    box.setCurrentIndex(box.findText("Series 2 t2_tse"))
    user.settle()
    user.draw(FLAT[0], [(0, 0)])
    user.press(user.editor.save_button)
    assert (
        user.editor.identity.caption.text.endswith("(P1) · 2 t2_tse") and box.currentText == "Series 2 t2_tse"
    )


def test_saving_does_not_hold_the_window_and_closing_waits_for_it(user, taught, monkeypatch):
    writing, go_on, add = threading.Event(), threading.Event(), TrainingSet.add

    def slow_add(*arguments, **options):
        writing.set()
        assert go_on.wait(60)
        return add(*arguments, **options)

    monkeypatch.setattr(TrainingSet, "add", slow_add)
    user.load(EXAMPLE)
    proposed = shown_mask(user)
    user.desktop.click(user.editor.save_button)
    user.desktop.wait_until(writing.is_set)
    assert user.editor.advice.text == "Saving…" and not user.editor.save_button.enabled
    go_on.set()
    slicer.mrmlScene.Clear(0)
    assert np.array_equal(taught.load("case002").labels.masks[0], proposed)


def test_a_case_that_cannot_be_written_stays_in_hand(user, taught, tmp_path):
    user.press(user.next_scan.folder_button, folder_of(tmp_path, [EXAMPLE, phantom(101)]))
    (taught.folder / "cases.csv").write_text("case,patient\ncase001,a\ncase001,b\n")
    user.press(user.editor.save_button)
    assert "disagree" in user.editor.notice.text
    assert user.editor.draft.volume.GetName() == "a" and user.editor.draft.proposal is not None


def test_a_ready_model_proposes_the_first_case_of_what_it_knows(user, tmp_path):
    box = user.structures.start_box
    box.setCurrentIndex(box.findData("prostate-zones"))
    assert user.structures.names == ("prostate", "peripheral zone", "transition zone")
    (tmp_path / "letter.txt").touch()
    user.press(user.cases.start_button, tmp_path)
    assert user.panel.state.training_set.folder == tmp_path / "prostate"
    user.load(phantom(100, organ=False))
    assert user.editor.notice.text.startswith(
        "The ready model has no proposal. Nothing in the scan looks like"
    )
    assert main_actions(user) == ["Draw slice (6)"]


def test_training_goes_on_from_a_ready_model_only_if_that_finds_the_organ(monkeypatch):
    monkeypatch.setattr(ready, "load_model", lambda _name: weritas.load_model(model_file()))
    elsewhere = replace(EXAMPLE, labels=replace(EXAMPLE.labels, masks=np.roll(EXAMPLE.labels.masks, 30, -1)))
    cases = [weritas.Case.of("", example) for example in (elsewhere, EXAMPLE)]
    assert ready.ready_start(cases[:1], "cascade") is None and ready.ready_start(cases, "weritas") is None
    assert ready.ready_start(cases, "cascade") is not None


def test_one_breast_is_a_whole_case_and_both_are_named():
    names = ready.with_sides(["breast", "implant"])
    assert names == ["right breast", "left breast", "implant"]
    assert Conventions().needed(names, {"left breast"}) == ["left breast", "implant"]


def test_a_released_training_set_opens_with_all_its_cases(user, tmp_path):
    user.open_set(TrainingSet.open(shutil.copytree(FROZEN.parent / "training_set_v1", tmp_path / "set")))
    for entry in user.panel.state.entries:
        user.open_case(entry.name)
        assert bool(user.editor.draft.outlined) == entry.outlined == user.editor.save_button.enabled
    assert len(user.table()) == 5


@pytest.mark.parametrize(
    ("names", "model"),
    [
        (["Whole gland", "urethra"], "prostate"),
        (["TZ", "prostate"], "prostate-zones"),
        (["left breast"], "breast"),
        (["kidney"], None),
    ],
)
def test_the_ready_model_follows_from_the_names(names, model):
    assert ready.ready_model_for(names) == model
