"""The calipers, and the report as text, as a PDF and in the DICOM database."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer
import weritas
from segment_support import (
    GRIDS,
    beyond,
    dicom_volume,
    finish,
    linear_transform,
    mask_of,
    open_panel,
    paint,
    press,
    tabled,
    zones_model_file,
)
from weritas.batch import Review
from weritas.batch.jobs import Job
from weritas.batch.run import run_batch
from weritas.core.calibration import ErrorCalibration
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.phantoms import zoned_phantom
from WeritasLib import libraries
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.views import show_point
from WeritasLib.volumes import volume_from_scan

SCAN = zoned_phantom(100, GRIDS["oblique and left-handed"]).scan
NAMES = ("Transverse", "Anteroposterior", "Craniocaudal")


def segmented(desktop):
    panel = open_panel(desktop, zones_model_file())
    desktop.click(panel.segment_button)
    return panel, finish(desktop, panel)


def ends_of(line):
    return slicer.util.arrayFromMarkupsControlPoints(line, True)


def red_pose():
    node = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
    return slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())


def copied(desktop, panel):
    desktop.click(panel.reporting.copy_button)
    return slicer.app.clipboard().text()


def test_a_caliper_is_shown_dragged_kept_and_reset(desktop, tmp_path):
    volume_from_scan(SCAN, "scan").SetAndObserveTransformNodeID(linear_transform().GetID())
    panel, outline = segmented(desktop)
    rows, slices, automatic = panel.measurements.numbers, red_pose()[:3, 2], outline.measurements[0]
    for name, line in zip(NAMES, outline.calipers.lines, strict=True):
        desktop.click_link(rows, f"{name} diameter")
        assert (ends_of(line) - red_pose()[:3, 3]) @ red_pose()[:3, 2] == pytest.approx([0, 0], abs=0.01)
        assert (abs(red_pose()[:3, 2] @ slices) > 0.8) == (name == "Transverse")

    start, end = ends_of(line)
    desktop.drag_in_view(end, end + 6 * (end - start) / np.linalg.norm(end - start))
    finish(desktop, panel)
    length = line.GetLineLengthWorld()
    assert length == pytest.approx(automatic.diameters[2].length + 6, abs=0.5)
    ellipsoid = automatic.ellipsoid_ml * length / automatic.diameters[2].length
    assert tabled(outline, "ellipsoid_volume_ml") == pytest.approx(ellipsoid, abs=0.001)
    assert line.GetNthControlPointLabel(1) == f"CC {length:.1f} mm"
    text = copied(desktop, panel)
    assert f"Craniocaudal diameter: {length:.1f} mm (edited)" in text and "Transition zone index" in text
    assert not outline.is_untouched() and not outline.report.edited
    desktop.open("Data")
    assert abs(red_pose()[:3, 2] @ slices) == pytest.approx(1)

    ends = ends_of(line)
    for node in (line, outline.segmentation, outline.volume):
        node.HardenTransform()
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.open("WeritasSegment")
    outline = finish(desktop, panel)
    paint(outline, beyond(mask_of(outline), outline.view.grid))
    finish(desktop, panel)
    assert ends_of(outline.calipers.lines[2]) == pytest.approx(ends, abs=0.01)
    assert outline.measurements[0].edited_calipers == ["craniocaudal"]

    desktop.click_link(rows, "Reset")
    finish(desktop, panel)
    assert outline.calipers.lines[2].GetLineLengthWorld() == pytest.approx(length - 6, abs=1.5)
    assert "(edited)" not in rows.text + copied(desktop, panel)


def test_a_tool_brings_back_the_slices_and_clicks_through_a_caliper(desktop):
    volume_from_scan(SCAN, "scan")
    panel, outline = segmented(desktop)
    slices, end = red_pose()[:3, 2], ends_of(outline.calipers.lines[0])[0]
    desktop.click(panel.correcting.click_button)
    desktop.click_link(panel.measurements.numbers, "Craniocaudal diameter")
    finish(desktop, panel)
    assert not panel.correcting.click_button.checked and abs(red_pose()[:3, 2] @ slices) < 0.5
    desktop.click(panel.correcting.click_button)
    finish(desktop, panel)
    assert abs(red_pose()[:3, 2] @ slices) == pytest.approx(1)
    show_point(outline.volume, end)
    desktop.click_in_view(end)
    finish(desktop, panel)
    assert len(outline.record.corrections) == 1 and not outline.calipers.moved


def test_a_range_is_kept_through_a_click_and_a_scene_but_not_through_painting(desktop, tmp_path):
    model = weritas.load_model(zones_model_file())
    card = replace(model.card, calibrations=(ErrorCalibration("prostate", 20, 1.0, 0.1, 1.0, 2.0),))
    weritas.save_model(replace(model, card=card), tmp_path / "measured.weritas")
    logic = WeritasSegmentLogic()
    outline = logic.segment(volume_from_scan(SCAN, "scan"), tmp_path / "measured.weritas")
    logic.correct(outline, [SCAN.grid.to_ras(beyond(mask_of(outline), SCAN.grid, 2))])
    low, high = outline.corrections.result.measurements[0].volume_range_ml
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    panel = desktop.open("WeritasSegment").panel
    outline, rows = finish(desktop, panel), panel.measurements.numbers
    assert f"{low:.1f} to {high:.1f} mL" in rows.text and "No range is given for peripheral" in rows.text
    assert re.search(r"Check .*slice", panel.correcting.verdict.text)
    paint(outline, beyond(mask_of(outline), outline.view.grid))
    assert finish(desktop, panel).measurements[0].volume_range_ml is None and "90%" not in rows.text


def test_a_review_keeps_a_moved_caliper_until_it_is_reset(desktop, tmp_path):
    write_image(zoned_phantom(100).scan, tmp_path / "a.nrrd")
    run_batch([tmp_path / "a.nrrd"], tmp_path / "out", Job(str(zones_model_file())), jobs=1)
    panel = open_panel(desktop, "prostate")
    for expected in (["transverse"], []):
        panel.reviewing.open(tmp_path / "out")
        line = finish(desktop, panel).calipers.lines[0]
        if expected:
            line.SetNthControlPointPosition(0, *(ends_of(line)[0] + (3, 0, 0)))
        else:
            desktop.click_link(panel.measurements.numbers, "Reset")
        press(desktop, panel, panel.reviewing.close_button)
        assert Review(tmp_path / "out").records[0].shown.measurements[0].edited_calipers == expected


def test_a_scaled_scan_keeps_its_zones_index_and_says_how_it_was_measured(tmp_path):
    logic, volume = WeritasSegmentLogic(), dicom_volume(tmp_path / "series", SCAN)
    outline = logic.segment(volume, zones_model_file())
    index, scaling = tabled(outline, "transition_zone_index"), linear_transform(np.diag([2.0, 2, 2, 1]))
    line = outline.calipers.lines[0]
    line.SetNthControlPointPosition(0, *(ends_of(line)[0] + (3, 0, 0)))
    length = outline.measure()[0].diameters[0].length
    for node in (volume, outline.segmentation):
        node.SetAndObserveTransformNodeID(scaling.GetID())
    logic.save_report(outline, tmp_path / "report.txt")
    assert tabled(outline, "transition_zone_index") == pytest.approx(index, abs=0.01)
    assert line.GetLineLengthWorld() == pytest.approx(2 * length)
    assert "Measured as displayed" in (tmp_path / "report.txt").read_text("utf-8")
    with pytest.raises(weritas.WeritasError, match="not those of its DICOM series"):
        logic.file_in_database(outline)


def test_one_button_files_a_seg_and_an_sr_under_the_study(desktop, tmp_path, monkeypatch):
    dicom_volume(tmp_path / "series", SCAN)
    database, (panel, outline) = slicer.dicomDatabase, segmented(desktop)
    images, button, notice = set(database.files), panel.reporting.file_button, panel.reporting.notice
    panel.measurements.psa_box.setValue(6.5)
    with monkeypatch.context() as patch:
        patch.setattr(database, "databaseDirectory", next(iter(database.files.values())))
        press(desktop, panel, button)
        assert "did not take" in notice.text
    press(desktop, panel, button)
    assert "Filed" in notice.text
    press(desktop, panel, button)
    assert "already" in notice.text

    files = [Path(file) for uid, file in database.files.items() if uid not in images]
    seg, sr = sorted(map(pydicom.dcmread, files), key=lambda header: header.Modality)
    assert {(own.PatientID, own.StudyInstanceUID) for own in (seg, sr)} == {("SYNTHETIC", "2.25.1")}
    assert np.array_equal(read_labels(seg.filename, outline.view.grid)[0].masks, outline.labels().masks)
    content = [element.value for element in sr.iterall()]
    assert seg.SOPInstanceUID in content and 6.5 in content
    assert not list(Path(slicer.app.temporaryPath).rglob("*.dcm"))


def test_a_pdf_asks_before_installing_and_a_plain_file_cannot_be_filed(desktop, tmp_path, monkeypatch):
    volume_from_scan(replace(SCAN, source=None), "scan")
    panel, _outline = segmented(desktop)
    reporting = panel.reporting
    assert not reporting.file_button.enabled and "not loaded from DICOM" in reporting.file_button.toolTip
    with monkeypatch.context() as patch:
        patch.setattr(libraries, "find_spec", lambda _name: None)
        desktop.answer(False)
        press(desktop, panel, reporting.pdf_button)
        assert "matplotlib" in desktop.dialogs[0] and "Nothing was installed" in reporting.notice.text
    desktop.answer(tmp_path / "reading")
    press(desktop, panel, reporting.pdf_button)
    assert (tmp_path / "reading.pdf").read_bytes().startswith(b"%PDF") and "Saved" in reporting.notice.text
