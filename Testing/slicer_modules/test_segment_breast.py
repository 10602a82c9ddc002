"""The ready breast model in the panel: the threshold, the phase after contrast, review and report."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import weritas
from segment_support import add_sequence, beyond, dicom_volume, finish, open_panel, press, tabled
from weritas.batch.jobs import Job
from weritas.batch.run import run_batch
from weritas.breast_phantom import breast_exam, sagittal_grid
from weritas.fitting import Fit
from weritas.formats.images import write_image
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.segments import read_mask
from WeritasLib.views import show_point
from WeritasLib.volumes import volume_from_scan

EXAM = breast_exam(moved=(2, 0, 0))


def segmented(desktop):
    panel = open_panel(desktop, "breast", watch=True)
    panel.player.speed_slider.setValue(8)
    desktop.click(panel.segment_button)
    return panel, finish(desktop, panel)


def test_a_sequence_gives_the_engines_numbers_and_the_threshold_moves_the_tissue(desktop, tmp_path):
    volume = add_sequence([EXAM.before, EXAM.before, EXAM.after])
    panel, outline = segmented(desktop)
    assert [box.text for box in panel.choices.structure_boxes] == ["right breast", "left breast"]
    assert not panel.place_button.isVisible() and panel.contrast.box.currentText.endswith("phase 2")
    fit = Fit(EXAM.before, weritas.load_model("breast"), post=EXAM.after)
    automatic = fit.result()
    assert outline.measurements[0].numbers() == pytest.approx(automatic.measurements[0].numbers(), abs=0.2)

    fit.threshold = 0.2
    generous = fit.result().labels.masks
    panel.threshold.slider.setValue(80)
    shown = read_mask(panel.threshold.preview.node, outline.segment_ids[2], volume)
    assert np.array_equal(shown, generous[2]) and shown.sum() > automatic.labels.masks[2].sum()
    desktop.click(panel.reporting.copy_button)
    text = slicer.app.clipboard().text()
    assert np.array_equal(outline.labels().masks, generous)
    assert "moved from 0.5 to 0.2" in text and "enhancement" in text and outline.report.edited
    press(desktop, panel, panel.correcting.undo_button)
    assert finish(desktop, panel).is_untouched() and panel.threshold.slider.value == 50
    press(desktop, panel, panel.correcting.redo_button)

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    outline = finish(desktop, panel)
    assert panel.threshold.slider.value == 80 and tabled(outline, "bpe_percent") > 20
    point = outline.view.grid.to_ras(beyond(generous[0], outline.view.grid, 2, -1))
    WeritasSegmentLogic().correct(outline, [point])
    assert np.array_equal(outline.labels().masks, fit.result([point]).labels.masks)
    tissue, gap = outline.parts[2], np.argwhere(generous[2])[generous[2].sum() // 2]
    panel.correcting.structure_box.setCurrentIndex(panel.correcting.structure_box.findData(tissue.name))
    show_point(outline.volume, outline.view.grid.to_ras(gap))
    desktop.click(panel.correcting.tools.buttons["outside"])
    desktop.click_in_view(outline.view.grid.to_ras(gap))
    assert not finish(desktop, panel).mask(tissue)[tuple(gap)] and outline.mask(outline.parts[0])[tuple(gap)]
    panel.contrast.box.setCurrentIndex(0)
    assert "bpe_percent" not in finish(desktop, panel).measurements[0].numbers()


def test_the_model_finds_its_series_and_the_one_after_contrast_in_a_study(desktop, tmp_path):
    exam, panel = breast_exam(sagittal_grid(78)), open_panel(desktop, "prostate")
    for scan in (exam.before, exam.after):
        scan.voxels[0, 0, :2] = 0, 3000  # So that both are stored on one scale.
    scans = {"t1 pre": exam.before, "t1 post": exam.after, "t2_tse": exam.before}
    before, after, _other = (
        dicom_volume(tmp_path / name, scan, number, SeriesDescription=name)
        for number, (name, scan) in enumerate(scans.items(), 1)
    )
    stranger = dicom_volume(tmp_path / "other", exam.after, 9, PatientID="OTHER", StudyInstanceUID="2.25.7")
    slicer.util.setSliceViewerLayers(background=after)
    finish(desktop, panel)
    panel, outline = segmented(desktop)
    assert (outline.volume, outline.contrast.after.volume) == (before, after)
    assert tabled(outline, "bpe_percent") == pytest.approx(40, abs=10)
    assert stranger not in [phase.volume for phase in outline.contrast.offered()]
    press(desktop, panel, panel.reporting.file_button)
    assert "Filed" in panel.reporting.notice.text
    slicer.mrmlScene.RemoveNode(after)
    assert "bpe_percent" not in finish(desktop, panel).measurements[0].numbers()


def test_an_absent_breast_and_swapped_phases_stay_in_the_report():
    exam, logic = breast_exam(sides=("left",)), WeritasSegmentLogic()
    before, after = volume_from_scan(exam.before, "before"), volume_from_scan(exam.after, "after")
    outline = logic.segment(after, "breast", post=before)
    outline.corrections.release()
    outline.corrections.set_threshold(0.4)
    outline.measure()
    assert [
        (flag.kind, flag.structure) for flag in outline.report.flags if flag.kind != "low_confidence"
    ] == [
        ("missing", "right breast"),
        ("enhancement", ""),
    ]


def test_a_breast_of_unknown_side_is_corrected_and_the_header_can_name_it(tmp_path):
    scan, logic = breast_exam(sagittal_grid(78)).before, WeritasSegmentLogic()
    matrix = scan.grid.ijk_to_ras.copy()
    matrix[0, 3] -= 78
    scan = replace(scan, grid=replace(scan.grid, ijk_to_ras=matrix))
    outline = logic.segment(volume_from_scan(scan, "scan"), "breast")
    outline.corrections.release()
    outline.corrections.set_threshold(0.4)
    assert [own.name for own in outline.structures] == ["breast", "fibroglandular tissue"]
    named = logic.segment(dicom_volume(tmp_path, scan, Laterality="L"), "breast")
    assert named.structures[0].name == "left breast"


def test_a_refusal_can_be_overruled(desktop, tmp_path):
    dicom_volume(tmp_path, EXAM.before, Modality="CT")
    panel, outline = segmented(desktop)
    assert outline is None and panel.segment_button.text == "Segment anyway"
    desktop.click(panel.segment_button)
    assert finish(desktop, panel).report.flags[0].kind == "refusal_overridden"


def test_a_review_shows_the_enhancement_and_keeps_the_threshold(desktop, tmp_path):
    write_image(EXAM.before, tmp_path / "a.nrrd")
    write_image(EXAM.after, tmp_path / "post.nrrd")
    run_batch(
        [tmp_path / "a.nrrd"], tmp_path / "out", Job("breast", post=str(tmp_path / "post.nrrd")), jobs=1
    )
    panel = open_panel(desktop, "prostate")
    panel.reviewing.open(tmp_path / "out")
    outline, batch = finish(desktop, panel), panel.reviewing.review.batch
    first = batch.records[0].shown.measurements[0].numbers()
    assert outline.measurements[0].numbers() == pytest.approx(first, abs=0.2) and "bpe_percent" in first
    panel.threshold.slider.setValue(80)
    press(desktop, panel, panel.reviewing.accept_button)
    assert batch.records[0].shown.measurements[0].numbers()["density_percent"] > first["density_percent"]
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
