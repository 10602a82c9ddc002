"""Synthetic scenes and a batch that earlier versions saved. Every later release must open them."""

import csv
import shutil

import numpy as np
import pytest
import slicer
import weritas
from host import REPOSITORY
from segment_support import beyond, distance_to_boundary, finish, mask_of, tabled
from weritas.batch import Review
from weritas.phantoms import phantom
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.outlining.doubts import verdict_on
from WeritasLib.volumes import volume_from_scan

FIXTURES = REPOSITORY / "Testing" / "fixtures"
MODEL = FIXTURES / "model_v1_cascade_regions.weritas"
PAINTED = np.s_[8:11, 4:7, 4:7]
VOXELS, POINT = 3574, (-17.5, 0.75, -1.8)


def test_a_scene_of_format_1_opens_with_its_point_edit_and_psa(desktop):
    panel = desktop.open("WeritasSegment").panel
    slicer.util.loadScene(str(FIXTURES / "scene_v1.mrb"), {})
    outline = finish(desktop, panel)
    grid, saved = outline.view.grid, mask_of(outline)

    assert (panel.choices.volume.GetName(), panel.choices.model) == ("Synthetic gland", "prostate")
    assert (np.count_nonzero(saved), panel.measurements.psa_box.value) == (VOXELS, 6.5)
    assert tabled(outline, "psa_density") == pytest.approx(6500 / VOXELS / grid.voxel_volume, abs=1e-4)
    assert outline.corrections.points.tolist() == [pytest.approx(POINT)]
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 3

    point = grid.to_ras(beyond(saved, grid, side=-1))
    WeritasSegmentLogic().correct(outline, [point])
    assert distance_to_boundary(mask_of(outline), grid, point) < 2 and mask_of(outline)[PAINTED].all()
    outline.corrections.undo()
    assert np.array_equal(mask_of(outline), saved)


def test_a_scene_of_format_2_opens_with_all_that_was_done_in_it(desktop):
    panel = desktop.open("WeritasSegment").panel
    slicer.util.loadScene(str(FIXTURES / "scene_v2.mrb"), {})
    zones, breast = finish(desktop, panel), WeritasSegmentLogic().outlines()[0]
    saved = zones.labels().masks

    assert saved.sum(axis=(1, 2, 3)).tolist() == [3272, 1581, 1691] and saved[0][PAINTED].all()
    assert [own.kind for own in zones.corrections.applied] == ["boundary", "inside", "ends", "drawn"]
    assert (panel.choices.model, zones.record.psa) == ("prostate-zones", 6.5)
    assert zones.measurements[0].edited_calipers == ["transverse"] and tabled(zones, "transverse_mm") == 39.8
    assert [flag.kind for flag in zones.report.flags] == ["refusal_overridden", "low_confidence"]
    assert breast.measure()[0].numbers() == pytest.approx(
        {"volume_ml": 696.286, "density_percent": 17.81, "bpe_percent": 35.27}, abs=0.2
    )
    assert breast.record.threshold == 0.3

    WeritasSegmentLogic().correct(zones, [zones.view.grid.to_ras(beyond(saved[0], zones.view.grid))])
    assert not np.array_equal(mask_of(zones), saved[0]) and mask_of(zones)[PAINTED].all()
    zones.corrections.undo()
    assert np.array_equal(zones.labels().masks, saved)


def test_a_batch_of_format_2_is_reviewed_where_it_was_left(desktop, tmp_path):
    folder = shutil.copytree(FIXTURES / "batch_v2", tmp_path / "moved") / "results"
    table = (folder / "measurements.csv").read_text("utf-8-sig")
    for file in (folder / "records").glob("*.json"):  # They name the model by its path.
        file.write_text(file.read_text().replace("/tmp/synthetic/model", f"{FIXTURES.as_posix()}/model"))
    panel = desktop.open("WeritasSegment").panel
    panel.reviewing.open(folder)
    assert tabled(finish(desktop, panel), "volume_ml") == 29.114 and panel.reviewing.case == "b"
    desktop.click(panel.reviewing.accept_button)
    finish(desktop, panel)

    review = Review(folder)
    failed, *outlined = review.records
    a, b = sorted(outlined, key=lambda record: record.case)
    assert "not a NIfTI" in failed.error and b.job.ends == (("", 5, 12),)
    assert (a.decision, b.decision, a.psa) == ("accepted", "accepted", 6)
    assert a.shown.measurements[0].edited_calipers == ["transverse"]
    scan, labels = review.load("a")
    assert (
        labels.masks[0][PAINTED].all() and not review.folder.labels(a, scan, automatic=True).masks[0, 9, 5, 5]
    )
    before, after = (
        list(csv.DictReader(own.splitlines())) for own in (table, review.folder.table.read_text("utf-8-sig"))
    )
    before[2]["version"] = weritas.__version__  # No outline was made, so the table's writer is named.
    for column in before[0].keys() - {"review", "model"}:
        assert [row[column] for row in after] == [row[column] for row in before]


def test_clicks_that_another_release_bent_otherwise_stay_as_saved(desktop, tmp_path, monkeypatch):
    example, logic = phantom(100), WeritasSegmentLogic()
    grid, outline = example.scan.grid, logic.segment(volume_from_scan(example.scan, "scan"), MODEL)
    automatic = mask_of(outline)
    first, second = (beyond(automatic, grid, side=side) for side in (1, -1))
    with monkeypatch.context() as earlier:
        earlier.setattr("weritas.fitting.correcting.bending._ACROSS_SLICES", 0.3)
        logic.correct(outline, [grid.to_ras(first)])
    saved = mask_of(outline)
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    [outline] = logic.outlines()
    bent_otherwise = outline.corrections.preview(outline.corrections.points).labels.masks[0] != saved
    assert outline.corrections.model_changed() and not verdict_on(outline).warning

    logic.correct(outline, [grid.to_ras(second)])
    assert np.mean((mask_of(outline) == saved)[bent_otherwise]) > 0.7
    assert mask_of(outline).sum() > saved.sum() and not outline.is_painted(outline.parts[0])
    outline.corrections.undo()
    assert np.array_equal(mask_of(outline), saved)
    outline.corrections.undo()
    assert np.array_equal(mask_of(outline), automatic)
