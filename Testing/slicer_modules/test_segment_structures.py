"""Outlines of several structures, nested or side by side, and what the scene keeps of them."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import slicer
import weritas
from host import REPOSITORY
from segment_support import (
    beyond,
    distance_to_boundary,
    finish,
    mask_of,
    open_panel,
    paint,
    press,
    tabled,
)
from weritas.batch.jobs import Job
from weritas.batch.run import run_batch
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.phantoms import phantom
from WeritasLib import RECORD_ATTRIBUTE
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.outlining.record import checksum
from WeritasLib.segments import write_mask
from WeritasLib.views import show_slice
from WeritasLib.volumes import volume_from_scan

FIXTURES = REPOSITORY / "Testing" / "fixtures"
NESTED = FIXTURES / "model_v1_nested.weritas"
PAIR = FIXTURES / "model_pair_v1_mantra_knn_as_written_slices.weritas"
SCAN = phantom(100).scan
GRID = SCAN.grid


def millilitres(mask):
    return pytest.approx(mask.sum() * GRID.voxel_volume / 1000, abs=0.001)


def reviewed(desktop, tmp_path, scan, job):
    """The panel, reviewing a batch of one scan."""
    write_image(scan, tmp_path / "a.nrrd")
    run_batch([tmp_path / "a.nrrd"], tmp_path / "out", job, jobs=1)
    panel = open_panel(desktop, "prostate")
    panel.reviewing.open(tmp_path / "out")
    finish(desktop, panel)
    return panel


def test_a_gland_includes_its_painted_zone_in_the_panel_the_batch_and_every_file(desktop, tmp_path):
    panel = reviewed(desktop, tmp_path, SCAN, Job(str(NESTED)))
    outline = panel.outline
    gland, zone = weritas.segment(SCAN, NESTED).labels.with_whole_parents().masks
    assert tabled(outline, "volume_ml") == millilitres(gland)

    painted = paint(outline, beyond(zone, GRID, 1), 1) | paint(outline, beyond(gland, GRID, 1), 1)
    expected = np.array([gland | painted, zone | painted])
    finish(desktop, panel)
    assert outline.mask(outline.parts[0])[painted].all()
    assert [tabled(outline, "volume_ml", row) for row in (0, 1)] == list(map(millilitres, expected))
    assert f"{expected[0].sum() * GRID.voxel_volume / 1000:.1f} mL" in panel.measurements.numbers.text
    for name in ("mask.nii.gz", "mask.seg.nrrd"):
        WeritasSegmentLogic().save(outline, tmp_path / name)
        assert np.array_equal(
            read_labels(tmp_path / name, GRID, structures=outline.structures)[0].masks, expected
        )

    press(desktop, panel, panel.reviewing.accept_button)
    with (tmp_path / "out" / "measurements.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["volume_ml"]) for row in csv.DictReader(file)] == list(map(millilitres, expected))


def test_a_click_corrects_the_chosen_structure_also_after_reopening(desktop, tmp_path):
    volume = volume_from_scan(SCAN, "scan")
    panel = open_panel(desktop, NESTED)
    desktop.click(panel.segment_button)
    outline = finish(desktop, panel)
    index = beyond(outline.mask(outline.parts[1]), GRID, 1)  # Nearer to the zone than to the gland's wall.
    assert outline.corrections.preview(GRID.to_ras(index)).corrections[0].structure == "transition zone"
    panel.correcting.structure_box.setCurrentIndex(1)
    show_slice(volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(GRID.to_ras(index))
    record, masks = finish(desktop, panel).record, outline.labels().masks
    assert [(own.kind, own.structure) for own in record.corrections] == [("boundary", "prostate")]
    assert (record.version, record.model_hash) == (
        weritas.__version__,
        weritas.load_model(NESTED).origin.hash,
    )

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    outline = finish(desktop, panel)
    assert outline.record == record and np.array_equal(outline.labels().masks, masks)
    assert outline.structures[1].inside == "prostate" and not outline.corrections.model_changed()


def test_a_format_1_record_gets_its_nesting_from_the_segments(desktop, tmp_path):
    outline = WeritasSegmentLogic().segment(volume_from_scan(SCAN, "scan"), NESTED)
    parts = [
        {
            "segment_id": p.segment_id,
            "index": n,
            "name": p.name,
            "label": n + 1,
            "fitted": p.fitted,
            "edited": "",
        }
        for n, p in enumerate(outline.parts)
    ]
    old = {"model": str(NESTED), "plane": "axial", "shape": GRID.shape, "phase": None, "start": None}
    old |= {"parts": parts, "points": [], "psa": 4.0}
    outline.segmentation.SetAttribute(RECORD_ATTRIBUTE, json.dumps({"format": 1, "record": old}))
    record = outline.record
    desktop.save_and_reopen(tmp_path / "scene.mrb")

    outline = finish(desktop, desktop.open("WeritasSegment").panel)
    assert outline.record == replace(record, psa=4.0, scan_checksum=None)


def test_a_newer_outline_is_called_newer_and_left_as_it_is(desktop, tmp_path):
    outline = WeritasSegmentLogic().segment(volume_from_scan(SCAN, "scan"), NESTED)
    outline.segmentation.SetAttribute(RECORD_ATTRIBUTE, '{"format": 3}')
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    panel = desktop.open("WeritasSegment").panel
    assert finish(desktop, panel) is None and "newer Weritas" in panel.missing_notice.text
    assert slicer.util.getNode("scan outline").GetAttribute(RECORD_ATTRIBUTE) == '{"format": 3}'


def test_a_batch_of_the_second_side_is_corrected_from_its_own_start(desktop, tmp_path):
    scan, start = phantom(100, dimensions=2, pair=True).scan, weritas.Start(rotation=12)
    panel = reviewed(desktop, tmp_path, scan, Job(str(PAIR), structures=("right",), start=start))
    outline = panel.outline
    point = scan.grid.to_ras(beyond(mask_of(outline), scan.grid, side=-1))
    WeritasSegmentLogic().correct(outline, [point])

    expected = weritas.Fit(scan, weritas.load_model(PAIR), start, structures=["right"]).result([point])
    assert np.array_equal(outline.labels().masks, expected.labels.masks)
    assert outline.corrections.result.confidence == pytest.approx(expected.confidence)


def test_a_click_passes_over_a_deleted_structure():
    logic, scan = WeritasSegmentLogic(), phantom(100, dimensions=2, pair=True).scan
    outline = logic.segment(volume_from_scan(scan, "slice"), PAIR)
    point = scan.grid.to_ras(beyond(mask_of(outline), scan.grid, 1, side=-1))
    outline.segmentation.RemoveSegment(outline.segment_ids[0])
    logic.correct(outline, [point])
    assert outline.record.corrections[0].structure == "right"
    assert distance_to_boundary(mask_of(outline), scan.grid, point) < 2


def test_a_few_voxels_that_rounding_moved_are_not_another_model():
    outline = WeritasSegmentLogic().segment(volume_from_scan(SCAN, "scan"), NESTED)
    part, mask = outline.parts[0], outline.mask(outline.parts[0]).copy()
    mask[tuple(beyond(mask, GRID, 1))] = True  # As a batch with other BLAS threads would have made it.
    write_mask(outline.segmentation, part.segment_id, mask, outline.volume)
    parts = replace(part, fitted=checksum(mask, outline.view)), outline.parts[1]
    outline.record = replace(outline.record, parts=parts)
    assert outline.is_untouched() and not outline.corrections.model_changed()


def test_an_overridden_refusal_is_a_warning_also_without_the_model(desktop, tmp_path):
    (model := tmp_path / "gone.weritas").write_bytes(NESTED.read_bytes())
    scan = replace(SCAN, voxels=np.random.default_rng(0).random(GRID.shape))
    outline = WeritasSegmentLogic().segment(
        volume_from_scan(scan, "noise"), model, start=weritas.Start((0, 0, 0))
    )
    flags = outline.corrections.result.flags
    assert flags[0].kind == "refusal_overridden" and outline.report.flags == flags
    model.unlink()
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    panel = desktop.open("WeritasSegment").panel
    assert finish(desktop, panel).report.doubtful
    assert all(flag.text in panel.correcting.verdict.text for flag in flags)


@pytest.mark.parametrize("model", [NESTED, PAIR])
def test_landmarks_that_would_be_wrong_are_refused_before_a_name_is_asked(desktop, tmp_path, model):
    volume_from_scan(SCAN if model == NESTED else phantom(100, dimensions=2, pair=True).scan, "scan")
    panel = open_panel(desktop, model)
    desktop.click(panel.segment_button)
    outline, exporting = finish(desktop, panel), panel.exporting
    exporting.format_box.setCurrentIndex(exporting.format_box.findData("landmarks"))
    desktop.answer(tmp_path / "fitted")
    desktop.click(exporting.save_button)
    assert (tmp_path / "fitted.mrk.json").is_file()
    paint(outline, (1, 5, 5))
    finish(desktop, panel)
    assert not exporting.save_button.enabled and "no longer that fit" in exporting.save_button.toolTip
    with pytest.raises(weritas.WeritasError, match="no longer that fit"):
        WeritasSegmentLogic().save(outline, tmp_path / "wrong.mrk.json")
