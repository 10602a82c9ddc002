"""WeritasSegmentLogic on real MRML nodes, as a script without a window uses it."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import slicer
import vtk
import weritas
from engine.synthetic_dicom import stored, write_series
from segment_support import (
    GRIDS,
    add_sequence,
    beyond,
    distance_to_boundary,
    linear_transform,
    mask_of,
    model_file,
    paint,
    scene_nodes,
    tabled,
    warp,
)
from vtk.util.numpy_support import vtk_to_numpy
from weritas import OrganNotFound, Scan, Start, WeritasError
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.geometry import dice
from weritas.phantoms import phantom, phantom_grid
from WeritasLib import RECORD_ATTRIBUTE
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.segments import add_segment, read_mask, segmentation_from_labels
from WeritasLib.volumes import grid_of, shown_phase, to_world, volume_from_scan

EXAMPLE = phantom(100)
GRID = EXAMPLE.scan.grid


@pytest.fixture
def logic(desktop):
    with desktop.without_main_window():
        yield WeritasSegmentLogic()


@pytest.fixture
def outline(logic):
    return logic.segment(volume_from_scan(EXAMPLE.scan, "scan"), model_file())


@pytest.mark.parametrize(
    ("grid", "method"), [*((name, "cascade") for name in GRIDS), ("oblique and left-handed", "weritas+knn")]
)
def test_it_agrees_with_the_command_line_in_patient_space(logic, tmp_path, grid, method):
    example = phantom(100, GRIDS[grid])
    image, mask = tmp_path / "scan.nrrd", tmp_path / "mask.nrrd"
    write_image(example.scan, image)
    point = example.scan.grid.to_ras(beyond(example.labels.masks[0], example.scan.grid, 2))
    words = ["segment", image, "-o", mask, "--model", model_file(method), "--point={},{},{}".format(*point)]
    subprocess.run([sys.executable, "-m", "weritas", *words], check=True)

    volume = slicer.util.loadVolume(str(image))
    outline = logic.segment(volume, model_file(method), points=[point])
    theirs = read_mask(*first_segment(slicer.util.loadSegmentation(str(mask))), volume)
    assert dice(mask_of(outline), theirs) > 0.995
    assert dice(theirs, read_labels(mask, grid_of(volume))[0].masks[0]) == 1


def first_segment(node):
    return node, node.GetSegmentation().GetNthSegmentID(0)


@pytest.mark.parametrize("transform", [linear_transform, warp])
def test_the_outline_and_its_corrections_lie_on_the_displayed_anatomy(logic, transform):
    volume = volume_from_scan(EXAMPLE.scan, "scan")
    volume.SetAndObserveTransformNodeID(transform().GetID())
    outline = logic.segment(volume, model_file())
    target = GRID.to_ras(beyond(mask_of(outline), GRID))
    logic.correct(outline, [to_world(volume, target)])

    assert distance_to_boundary(mask_of(outline), GRID, target) < 2
    assert np.allclose(
        outline.corrections.node.GetNthControlPointPositionWorld(0), to_world(volume, target), atol=0.05
    )
    outline.corrections.undo()
    outline.segmentation.HardenTransform()
    displayed = to_world(volume, GRID.to_ras(np.argwhere(EXAMPLE.labels.masks[0]))[::7]).mean(axis=0)
    surface = vtk.vtkPolyData()
    outline.segmentation.GetClosedSurfaceRepresentation(outline.segment_ids[0], surface)
    middle = np.mean([surface.GetPoint(n) for n in range(surface.GetNumberOfPoints())], axis=0)
    assert np.linalg.norm(middle - displayed) < 3


def test_the_result_is_an_ordinary_coded_segment_with_a_surface(logic, tmp_path):
    model = weritas.load_model(model_file())
    named = replace(model, card=replace(model.card, structures=(weritas.Structure("prostate", 1),)))
    weritas.save_model(named, tmp_path / "named.weritas")
    outline = logic.segment(volume_from_scan(EXAMPLE.scan, "scan"), tmp_path / "named.weritas")
    segment = outline.segmentation.GetSegmentation().GetNthSegment(0)

    assert dice(mask_of(outline), EXAMPLE.labels.masks[0]) > 0.85
    assert "SCT^41216001^Prostate" in segment.GetTerminology()
    assert segment.GetRepresentation("Closed surface").GetNumberOfPolys() > 100


def stretch():
    return linear_transform(np.diag([1.2, 1.0, 1.1, 1.0]))


def segment_statistics_ml(outline):
    """As that module has it: harden a copy, and multiply its voxels' number by their size."""
    copy, labelmap = slicer.vtkMRMLSegmentationNode(), slicer.vtkOrientedImageData()
    copy.Copy(outline.segmentation)
    slicer.mrmlScene.AddNode(copy).HardenTransform()
    copy.GetBinaryLabelmapRepresentation(outline.segment_ids[0], labelmap)
    voxels = np.count_nonzero(vtk_to_numpy(labelmap.GetPointData().GetScalars()))
    return voxels * np.prod(labelmap.GetSpacing()) / 1000


@pytest.mark.parametrize("transform", [lambda: None, linear_transform, stretch, warp])
def test_measurements_follow_an_edit_and_equal_the_labelmap_volume(desktop, logic, transform):
    volume, parent = volume_from_scan(EXAMPLE.scan, "scan"), transform()
    volume.SetAndObserveTransformNodeID(parent and parent.GetID())
    outline = logic.segment(volume, model_file())
    before = tabled(outline, "volume_ml")
    outline.set_psa(6.5)
    paint(outline, beyond(mask_of(outline), GRID, 2))
    desktop.wait_until(lambda: not outline.busy)

    volume_ml = segment_statistics_ml(outline)
    middle = to_world(volume, outline.middle())
    assert (
        np.linalg.norm(
            slicer.util.arrayFromMarkupsControlPoints(outline.calipers.lines[0], True).mean(axis=0) - middle
        )
        < 8
    )
    assert before < tabled(outline, "volume_ml") == pytest.approx(volume_ml, abs=0.001)
    assert tabled(outline, "psa_density") == pytest.approx(6.5 / volume_ml, abs=0.0001)
    lengths = [tabled(outline, f"{name}_mm") for name in ("transverse", "anteroposterior", "craniocaudal")]
    assert [line.GetLineLengthWorld() for line in outline.calipers.lines] == pytest.approx(lengths, abs=0.06)


def test_clicks_and_edits_keep_each_other_and_undo_goes_back_step_by_step(logic, outline):
    states = [mask_of(outline)]
    left, right = (GRID.to_ras(beyond(states[0], GRID, side=side)) for side in (1, -1))
    logic.correct(outline, [left])
    states.append(mask_of(outline))
    block = paint(outline, np.round(GRID.to_index((0, 0, 0))).astype(int) + np.array([0, -22, 0]))
    states.append(mask_of(outline))
    logic.correct(outline, [right])
    states.append(mask_of(outline))

    assert states[3][block].all() and not states[1][block].all()
    assert max(distance_to_boundary(states[3], GRID, point) for point in (left, right)) < 2
    for state in states[-2::-1]:
        outline.corrections.undo()
        assert np.array_equal(mask_of(outline), state)
    assert not outline.corrections.can_undo and outline.origin() == "accepted"
    for state in states[1:]:
        outline.corrections.redo()
        assert np.array_equal(mask_of(outline), state)
    outline.corrections.apply(())
    assert np.array_equal(mask_of(outline), states[0] | (block & ~states[1]))


def test_running_again_replaces_only_an_untouched_outline(logic, outline):
    volume, count = outline.volume, len(scene_nodes())
    outline = logic.segment(volume, model_file())
    assert logic.outlines() == [outline] and len(scene_nodes()) == count

    touches = [
        lambda: paint(outline, (9, 5, 5)),
        lambda: logic.correct(outline, [GRID.to_ras(beyond(mask_of(outline), GRID))]),
        lambda: add_segment(outline.segmentation, "lesion"),
    ]
    for touch in touches:
        touch()
        earlier, mask, outline = outline, mask_of(outline), logic.segment(volume, model_file())
        assert earlier.exists and np.array_equal(mask_of(earlier), mask)
    assert len(logic.outlines(volume)) == 4


def test_it_fills_the_users_own_segmentation_beside_what_is_there(logic):
    volume = volume_from_scan(EXAMPLE.scan, "scan")
    node = segmentation_from_labels(EXAMPLE.labels, volume, "mine")
    outline = logic.segment(volume, model_file(), segmentation=node)

    assert outline.segmentation is node and node.GetSegmentation().GetNumberOfSegments() == 2
    assert np.array_equal(read_mask(*first_segment(node), volume), EXAMPLE.labels.masks[0])
    assert np.array_equal(
        mask_of(outline), weritas.segment(EXAMPLE.scan, weritas.load_model(model_file())).labels.masks[0]
    )


def test_a_refusal_changes_nothing_and_a_start_overrides_it(logic):
    noise = Scan(np.random.default_rng(0).random(GRID.shape, np.float32), GRID)
    volume = volume_from_scan(noise, "noise")
    before = scene_nodes()
    with pytest.raises(OrganNotFound):
        logic.segment(volume, model_file())
    assert scene_nodes() == before
    assert mask_of(logic.segment(volume, model_file(), start=Start((0, 0, 0)))).any()


def test_one_side_is_kept_with_its_own_label(logic, tmp_path):
    example = phantom(100, dimensions=2, pair=True)
    outline = logic.segment(
        volume_from_scan(example.scan, "slice"), model_file(dimensions=2, pair=True), structures=["right"]
    )
    logic.save(outline, tmp_path / "right.nii.gz")
    saved, _ = read_labels(tmp_path / "right.nii.gz", example.scan.grid)

    assert [structure.label for structure in saved.structures] == [2]
    assert dice(saved.masks[0], example.labels.masks[1]) > 0.85
    assert tabled(outline, "area_mm2") > 100 and not outline.calipers.lines


def test_a_sequence_is_outlined_in_the_phase_that_the_model_learned_from(logic, tmp_path):
    model = weritas.load_model(model_file())
    weritas.save_model(replace(model, card=replace(model.card, phase=1)), tmp_path / "phase.weritas")
    other = phantom(101)
    volume = add_sequence([other.scan, EXAMPLE.scan])

    assert dice(mask_of(logic.segment(volume, tmp_path / "phase.weritas")), EXAMPLE.labels.masks[0]) > 0.85
    assert (
        dice(mask_of(logic.segment(volume, tmp_path / "phase.weritas", phase=0)), other.labels.masks[0])
        > 0.85
    )
    assert shown_phase(volume) == 0


def test_correcting_goes_on_after_reopening_reverses_the_slices(desktop, logic, tmp_path):
    example = phantom(100, GRIDS["oblique and left-handed"])
    grid, truth = example.scan.grid, example.labels.masks[0]
    first, last = np.flatnonzero(truth.any(axis=(1, 2)))[[0, -1]]
    start = Start(tuple(grid.to_ras(np.argwhere(truth).mean(axis=0))), slices=(first, last - 2))
    outline = logic.segment(volume_from_scan(example.scan, "scan"), model_file(), start=start)
    left, right = (grid.to_ras(beyond(mask_of(outline), grid, side=side)) for side in (1, -1))
    paint(outline, (4, 20, 40))
    logic.correct(outline, [left])
    saved = mask_of(outline)
    slicer.util.saveScene(str(tmp_path / "scene.mrb"))
    logic.correct(outline, [right])
    expected = mask_of(outline)

    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(str(tmp_path / "scene.mrb"), {})
    [outline] = logic.outlines()
    assert np.array_equal(mask_of(outline)[::-1], saved)
    logic.correct(outline, [right])
    assert np.count_nonzero(mask_of(outline)[::-1] != expected) < 5
    for count in (1, 0):
        outline.corrections.undo()
        assert len(outline.corrections.points) == count
    assert distance_to_boundary(mask_of(outline)[::-1], grid, left) > 2
    outline.corrections.redo()
    assert np.array_equal(mask_of(outline)[::-1], saved)


def test_a_changed_model_is_noticed_and_is_not_taken_for_edits(logic, tmp_path):
    model = shutil.copy(model_file(), tmp_path / "changing.weritas")
    outline = logic.segment(volume_from_scan(EXAMPLE.scan, "scan"), model)
    before, point = mask_of(outline), GRID.to_ras(beyond(mask_of(outline), GRID))
    shutil.copy(model_file("weritas+knn"), model)
    outline.corrections.release()
    outline.corrections.preview(())
    assert outline.corrections.model_changed() and np.array_equal(mask_of(outline), before)

    logic.correct(outline, [point])
    assert np.array_equal(
        mask_of(outline), weritas.segment(EXAMPLE.scan, model, points=[point]).labels.masks[0]
    )
    outline.corrections.undo()
    assert np.array_equal(mask_of(outline), before)


def test_without_its_model_an_outline_is_still_measured(desktop, logic, tmp_path):
    model = shutil.copy(model_file(), tmp_path / "gone.weritas")
    logic.segment(volume_from_scan(EXAMPLE.scan, "scan"), model)
    model.unlink()
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    [outline] = logic.outlines()

    with pytest.raises(WeritasError, match=r"gone\.weritas"):
        logic.correct(outline, [(0, 0, 0)])
    assert outline.measure()[0].volume_ml > 10


@pytest.mark.parametrize("record", ["{", json.dumps({"format": 99})])
def test_a_damaged_or_newer_record_leaves_an_ordinary_segmentation(desktop, logic, outline, tmp_path, record):
    outline.segmentation.SetAttribute(RECORD_ATTRIBUTE, record)
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    assert not logic.outlines()
    assert slicer.util.getNode("scan outline").GetSegmentation().GetNumberOfSegments() == 1


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.seg.nrrd"])
def test_a_saved_mask_has_the_edits(logic, outline, tmp_path, name):
    paint(outline, (9, 5, 5))
    logic.save(outline, tmp_path / name)
    assert np.array_equal(read_labels(tmp_path / name, GRID)[0].masks[0], mask_of(outline))


def test_a_saved_surface_lies_where_slicer_shows_the_segment(logic, outline, tmp_path):
    logic.save(outline, tmp_path / "gland.stl")
    storage, model = slicer.vtkMRMLModelStorageNode(), slicer.vtkMRMLModelNode()
    storage.SetFileName(str(tmp_path / "gland.stl"))
    storage.ReadData(model)
    points, voxels = slicer.util.arrayFromModelPoints(model), GRID.to_ras(np.argwhere(mask_of(outline)))
    assert np.allclose(
        [points.min(axis=0), points.max(axis=0)],
        [voxels.min(axis=0), voxels.max(axis=0)],
        atol=GRID.spacing[0],
    )


def test_saving_spares_the_scans_own_file_and_explains_dicom(logic, tmp_path):
    write_image(EXAMPLE.scan, tmp_path / "scan.nrrd")
    outline = logic.segment(slicer.util.loadVolume(str(tmp_path / "scan.nrrd")), model_file())
    with pytest.raises(WeritasError, match="never overwritten"):
        logic.save(outline, tmp_path / "scan.nrrd")
    with pytest.raises(WeritasError, match="not loaded from DICOM"):
        logic.save(outline, tmp_path / "mask.seg.dcm")


@pytest.mark.parametrize("name", ["result.seg.dcm", "result.rtstruct.dcm"])
def test_a_dicom_result_refers_to_its_series_whichever_way_slicer_stacked_it(logic, tmp_path, name):
    files = write_series(tmp_path / "series", stored(EXAMPLE.scan.voxels), GRID)
    volume = volume_from_scan(phantom(100, phantom_grid(flip=(0,))).scan, "scan")
    # As the DICOM module leaves a volume.
    volume.SetAttribute("DICOM.instanceUIDs", "2.25.7 2.25.8")
    slicer.dicomDatabase.files["2.25.7"] = str(files[-1])
    outline = logic.segment(volume, model_file())
    logic.save(outline, tmp_path / name)

    assert dice(read_labels(tmp_path / name, GRID)[0].masks[0], mask_of(outline)[::-1]) > 0.99
    assert pydicom.dcmread(tmp_path / name).StudyInstanceUID == pydicom.dcmread(files[0]).StudyInstanceUID
    volume.SetOrigin(np.add(volume.GetOrigin(), (5, 0, 0)))
    with pytest.raises(WeritasError, match="no longer lies where"):
        logic.save(outline, tmp_path / name)
