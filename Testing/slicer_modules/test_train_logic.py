"""WeritasTrainLogic on real MRML nodes, with no window."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import slicer
import weritas
from docs_support import run_python
from hypothesis import given
from hypothesis import strategies as st
from segment_support import GRIDS, add_sequence, linear_transform, model_file
from train_support import EFFORT, keep_models_in, key_slices, markups_of, phantom_set, true_points
from weritas import Settings, WeritasError
from weritas.formats import write_image
from weritas.formats.masks import read_labels
from weritas.formats.phantom_dataset import write_phantom_dataset
from weritas.geometry import dice
from weritas.phantoms import phantom
from weritas.shapes.curves import closed_curve
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.segments import segmentation_from_labels
from WeritasLib.volumes import volume_from_scan
from WeritasTrainLib.annotating.guide import Guide
from WeritasTrainLib.running.history import Training
from WeritasTrainLib.running.job import TrainingJob

QUICK = Settings(effort=EFFORT)


@pytest.fixture
def logic(desktop, tmp_path):
    from WeritasTrain import WeritasTrainLogic

    keep_models_in(tmp_path / "models")
    with desktop.without_main_window():
        yield WeritasTrainLogic()


def nodes_of(example):
    volume = volume_from_scan(example.scan, "scan")
    return volume, segmentation_from_labels(example.labels, volume, "outline")


def command_line(*arguments):
    code = "from weritas.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=True, capture_output=True)


def test_training_from_nodes_agrees_with_the_command_line_in_patient_space(logic, tmp_path):
    grid = GRIDS["oblique and left-handed"]
    folder = write_phantom_dataset(tmp_path / "data", 4, grid=grid)
    unseen = next(write_phantom_dataset(tmp_path / "new", 1, first_seed=100, grid=grid).glob("images/*"))
    command_line("train", folder, "-o", tmp_path / "cli.weritas", "--effort", EFFORT, "--jobs", 1)
    command_line("segment", unseen, "--model", tmp_path / "cli.weritas", "-o", tmp_path / "cli.nrrd")

    pairs = []
    for image, mask in zip(sorted(folder.glob("images/*")), sorted(folder.glob("labels/*")), strict=True):
        pairs.append((slicer.util.loadVolume(str(image)), slicer.util.loadSegmentation(str(mask))))
    transform = linear_transform()
    for node in pairs[0]:
        node.SetAndObserveTransformNodeID(transform.GetID())
    weritas.save_model(logic.train(pairs, settings=QUICK), tmp_path / "nodes.weritas")
    outline = WeritasSegmentLogic().segment(slicer.util.loadVolume(str(unseen)), tmp_path / "nodes.weritas")

    ours = outline.labels()
    assert not ours.grid.matches(grid), "Slicer should have reversed the slices"
    assert dice(ours.masks[0], read_labels(tmp_path / "cli.nrrd", ours.grid)[0].masks[0]) > 0.99
    assert dice(ours.masks[0], phantom(100, ours.grid).labels.masks[0]) > 0.85


def test_the_tutorials_scripts(logic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phantom_set(tmp_path / "glands", 3, dimensions=2)
    write_image(phantom(100, dimensions=2).scan, tmp_path / "scans" / "new.nrrd")
    nodes = {}
    for number in (1, 2, 3):
        nodes[f"volume{number}"], nodes[f"segmentation{number}"] = nodes_of(phantom(number, dimensions=2))
    short = [("3)])", "3)], settings=job.settings)"), ("start_training()", "start_training(job)")]
    run_python("train-tutorial.md", short, job=TrainingJob(settings=QUICK, folds=0), **nodes)
    assert len(list(tmp_path.rglob("glands*.weritas"))) == 2
    volume = volume_from_scan(phantom(100).scan, "scan")
    run_python("segment-tutorial.md", [('"prostate")', "model)")], volume_node=volume, model=model_file())
    assert (tmp_path / "prostate.seg.nrrd").is_file()


def test_structures_go_by_name_and_the_model_records_the_phase(logic):
    pairs = []
    for seed in range(4):
        example = phantom(seed, dimensions=2, pair=True)
        volume = add_sequence([replace(example.scan, voxels=example.scan.voxels * 0), example.scan])
        labels, order = example.labels, slice(None, None, -1 if seed % 2 else 1)
        labels = replace(labels, masks=labels.masks[order], structures=labels.structures[order])
        pairs.append((volume, segmentation_from_labels(labels, volume, "outline")))
    model = logic.train(pairs, settings=QUICK, phase=1)
    unseen = phantom(100, dimensions=2, pair=True)
    assert (model.card.phase, model.card.structures) == (1, unseen.labels.structures)
    assert min(map(dice, weritas.segment(unseen.scan, model).labels.masks, unseen.labels.masks)) > 0.8

    pairs[2][1].GetSegmentation().GetNthSegment(0).SetName("tumour")
    with pytest.raises(WeritasError, match="has the segments tumour, right, but every case needs"):
        logic.train(pairs, phase=1)


def test_an_empty_segment_is_named_before_training(logic):
    examples = [phantom(seed, dimensions=2, organ=seed != 1) for seed in range(3)]
    with pytest.raises(WeritasError, match=r"2 \(scan_1\).*empty"):
        logic.train([nodes_of(example) for example in examples])


def test_segments_point_lists_and_curves_mix_in_one_set(logic, tmp_path):
    logic.create_set(tmp_path / "mixed")
    examples = [phantom(seed, grid) for seed, grid in enumerate(GRIDS.values())]
    volume, segmentation = nodes_of(examples[0])
    logic.add_case(volume, segmentation=segmentation, patient="A")

    slices = key_slices(examples[1])
    (points,) = markups_of(examples[1], slices[:1], "vtkMRMLMarkupsFiducialNode")
    every_slice = np.vstack([true_points(examples[1], index) for index in slices])
    slicer.util.updateMarkupsControlPointsFromArray(points, every_slice)
    logic.add_case(volume_from_scan(examples[1].scan, "scan"), markups={"gland": [points]}, patient="A")

    volume, curves = (
        volume_from_scan(examples[2].scan, "scan"),
        markups_of(examples[2], key_slices(examples[2])),
    )
    transform = linear_transform()
    for node in (volume, *curves):
        node.SetAndObserveTransformNodeID(transform.GetID())
    curves[0].HardenTransform()
    logic.add_case(volume, markups={"gland": curves})

    dataset = weritas.read_dataset(tmp_path / "mixed")
    assert [case.patient for case in dataset] == ["A", "A", "case003"]
    for case, example in zip(dataset, examples, strict=True):
        assert dice(case.load().labels.masks[0], example.labels.masks[0]) > 0.92

    curves[1].UnsetNthControlPointPosition(3)
    with pytest.raises(WeritasError, match="never placed"):
        logic.add_case(volume, markups={"gland": curves})
    assert len(logic.training_set.entries()) == 3


def test_the_child_process_makes_the_command_lines_model_from_placed_landmarks(logic, tmp_path):
    training_set = logic.create_set(tmp_path / "Prüfung 前列腺")
    for seed in range(4):
        example = phantom(seed, dimensions=2)
        logic.add_case(volume_from_scan(example.scan, "scan"), markups={"gland": markups_of(example, [0])})
    run = logic.start_training(TrainingJob(settings=QUICK, folds=0)).wait()
    assert (run.state, run.training) == ("finished", Training.latest(logic.folder, tmp_path / "models")), (
        run.error
    )
    assert run.training.model == tmp_path / "models" / "Prüfung 前列腺 v1.weritas"

    command_line("train", training_set.folder, "-o", tmp_path / "cli.weritas", "--effort", EFFORT)
    unseen = phantom(100, dimensions=2)
    ours, theirs = (
        weritas.segment(unseen.scan, weritas.load_model(file)).landmarks[0].points
        for file in (run.training.model, tmp_path / "cli.weritas")
    )
    assert np.allclose(ours, theirs, atol=1e-3)
    assert np.linalg.norm(ours - true_points(unseen, 0), axis=1).mean() < 3


@given(st.integers(0, 119), st.booleans(), st.floats(0.3, 5), st.integers(0, 99))
def test_a_guide_finds_its_landmarks_whatever_the_start_direction_and_size(start, backwards, scale, seed):
    points = Guide.circle(12).points * np.random.default_rng(seed).uniform(0.85, 1.15, (12, 1)) * (1, 1.6)
    ring = np.roll(closed_curve(points) * scale + 40, start, axis=0)
    found = Guide(points, ()).laid_on(ring[::-1] if backwards else ring)
    assert np.allclose((found - 40) / scale, points, atol=0.06)
