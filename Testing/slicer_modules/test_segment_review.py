"""Reviewing a batch's results in the panel."""

import csv

import numpy as np
import pytest
import slicer
from segment_support import beyond, finish, mask_of, model_file, open_panel, paint, press
from weritas.batch.folder import BatchFolder
from weritas.batch.jobs import Job
from weritas.batch.run import run_batch
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.segments import add_segment
from WeritasLib.views import show_slice

GRID = phantom_grid(flip=(0,))


@pytest.fixture
def batch(tmp_path):
    scans = [tmp_path / f"{name}.nii.gz" for name in ("a", "b", "c", "broken")]
    for seed, path in enumerate(scans[:3], 100):
        write_image(phantom(seed, GRID).scan, path)
    scans[3].write_bytes(b"not a scan")
    run_batch(scans, tmp_path / "out", Job(str(model_file())), jobs=1)
    return tmp_path / "out"


@pytest.fixture
def panel(desktop, batch):
    panel = open_panel(desktop, "prostate")
    desktop.answer(batch)
    desktop.click(panel.reviewing.open_button)
    finish(desktop, panel)
    return panel


def rows(batch):
    with (batch / "measurements.csv").open(encoding="utf-8-sig") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def saved_mask(folder, case):
    return read_labels(folder / f"{case}.nii.gz", GRID)[0].masks[0]


def test_correct_accept_reject_and_go_on_later(desktop, batch, panel):
    reviewing = panel.reviewing
    first, second, third = sorted("abc", key=lambda case: float(rows(batch)[case]["confidence"]))
    automatic = saved_mask(batch, first)
    assert reviewing.case == first and np.array_equal(mask_of(panel.outline), automatic)

    index = beyond(automatic, GRID)
    show_slice(reviewing.volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(GRID.to_ras(index))
    corrected = mask_of(finish(desktop, panel))
    panel.measurements.psa_box.setValue(5)
    press(desktop, panel, reviewing.accept_button)
    row = rows(batch)[first]
    assert (row["review"], row["edited"], float(row["psa_ng_ml"])) == ("accepted", "yes", 5)
    assert float(row["volume_ml"]) == pytest.approx(corrected.sum() * GRID.voxel_volume / 1000, abs=0.01)
    assert corrected.sum() > automatic.sum() and np.array_equal(saved_mask(batch, first), corrected)
    assert np.array_equal(saved_mask(batch / "automatic", first), automatic)

    press(desktop, panel, reviewing.reject_button)
    assert (rows(batch)[second]["review"], rows(batch)[second]["edited"]) == ("rejected", "no")
    press(desktop, panel, reviewing.close_button)
    finish(desktop, panel)
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsNode")

    reviewing.open(batch)
    finish(desktop, panel)
    assert reviewing.case == third and reviewing.progress.text == "2 of 3 reviewed"
    press(desktop, panel, reviewing.accept_button)
    assert "Every case has been reviewed" in reviewing.notice.text


@pytest.mark.parametrize("leaving", ["next", "close the scene"])
def test_an_edit_is_written_however_the_case_is_left(desktop, batch, panel, leaving):
    case, block = panel.reviewing.case, paint(panel.outline, (9, 5, 5))
    if leaving == "next":
        press(desktop, panel, panel.reviewing.next_button)
    else:
        slicer.mrmlScene.Clear(0)
    finish(desktop, panel)
    assert saved_mask(batch, case)[block].all() and rows(batch)[case]["review"] == ""
    assert panel.reviewing.case != case


def test_a_review_goes_on_in_a_reopened_scene(desktop, batch, panel, tmp_path):
    case, automatic = panel.reviewing.case, mask_of(panel.outline)
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    press(desktop, panel, panel.reviewing.accept_button)
    assert (rows(batch)[case]["review"], rows(batch)[case]["edited"]) == ("accepted", "no")
    assert np.array_equal(saved_mask(batch, case), automatic)


def test_a_segment_that_the_batch_cannot_hold_stays_in_the_scene(desktop, panel):
    outline = panel.outline
    add_segment(outline.segmentation, "lesion")
    press(desktop, panel, panel.reviewing.accept_button)
    assert finish(desktop, panel) is not outline and outline.exists


def test_a_failed_scan_says_why(desktop, panel):
    case = panel.reviewing.case
    panel.reviewing.cases.setCurrentIndex(0)
    assert "broken.nii.gz" in panel.reviewing.notice.text and panel.reviewing.case == case


def test_a_batch_s_first_and_last_slice_hold_through_a_click(desktop, tmp_path):
    example = phantom(100, GRID)
    first, last = np.flatnonzero(example.labels.masks[0].any(axis=(1, 2)))[[2, -2]].tolist()
    write_image(example.scan, tmp_path / "a.nii.gz")
    run_batch([tmp_path / "a.nii.gz"], tmp_path / "out", Job(str(model_file()), ends=(("", first, last),)))
    panel = open_panel(desktop, "prostate")
    desktop.answer(tmp_path / "out")
    desktop.click(panel.reviewing.open_button)
    outline = finish(desktop, panel)
    before = mask_of(outline)
    assert outline.corrections.node.GetNumberOfControlPoints() == 2
    WeritasSegmentLogic().correct(outline, GRID.to_ras([beyond(before, GRID)]))
    assert mask_of(outline).sum() > before.sum()
    assert np.flatnonzero(mask_of(outline).any(axis=(1, 2)))[[0, -1]].tolist() == [first, last]


def test_keys_decide_only_on_a_case_that_is_shown_and_the_next_is_read_ahead(
    desktop, batch, panel, monkeypatch
):
    reviewing = panel.reviewing
    first, second, third = (record.case for record in reviewing.review.batch.records[1:])
    read, scan = [], BatchFolder.scan
    monkeypatch.setattr(
        BatchFolder, "scan", lambda own, record: read.append(record.case) or scan(own, record)
    )
    for keys, shown in (("aa", second), ("n", third), ("x", second)):
        desktop.press_keys(keys)
        finish(desktop, panel)
        assert reviewing.case == shown
    assert [rows(batch)[case]["review"] for case in (first, second, third)] == ["accepted", "", "rejected"]
    assert read == [third]


def test_a_decision_is_written_though_the_scene_closes_at_once(desktop, batch, panel):
    case, block = panel.reviewing.case, paint(panel.outline, (9, 5, 5))
    panel.reviewing.accept_button.click()
    slicer.mrmlScene.Clear(0)
    assert rows(batch)[case]["review"] == "accepted" and saved_mask(batch, case)[block].all()
    assert finish(desktop, panel) is None and not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
