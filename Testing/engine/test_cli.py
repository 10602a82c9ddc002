"""The command line as a user meets it: what it prints, its exit status, and what it leaves on the disk."""

import csv
import errno
import json
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from engine.synthetic_dicom import stored, write_series
from weritas.cli import options
from weritas.cli.main import main
from weritas.evaluation import workflow
from weritas.formats.images import write_image
from weritas.formats.results import write_labels
from weritas.formats.seg_nrrd import write_seg_nrrd
from weritas.geometry.boxes import bounding_box
from weritas.phantoms import phantom, phantom_grid

QUICK = ("--method", "profile", "--effort", "0.03", "--jobs", "1")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main([str(word) for word in words]), *capsys.readouterr())


def imports_and_output(*words):
    command = [sys.executable, "-X", "importtime", "-m", "weritas", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}, done.stdout


def test_help_imports_nothing_heavy():
    imported, output = imports_and_output("--help")
    assert "click" in imported
    assert not imported & {"numpy", "rich", "SimpleITK"}
    assert all(name in output for name in ("demo", "train", "segment", "evaluate", "compare", "inspect"))


def test_outlining_a_dicom_series_into_nifti_does_not_wait_for_itk(tmp_path):
    scan = phantom(1).scan
    write_series(tmp_path / "t2", stored(scan.voxels), scan.grid)
    words = "-o", tmp_path / "mask.nii.gz", "--centre", "0,0,0"
    imported, output = imports_and_output("segment", tmp_path / "t2", *words)
    assert "Volume" in output
    assert "pydicom" in imported and "SimpleITK" not in imported


def test_outlining_nifti_does_not_wait_for_search_trees(tmp_path):
    write_image(phantom(1).scan, tmp_path / "t2.nii")
    words = "-o", tmp_path / "mask.nii.gz", "--centre", "0,0,0"
    imported, output = imports_and_output("segment", tmp_path / "t2.nii", *words)
    assert "Volume" in output
    assert not imported & {"scipy.spatial", "pydicom", "SimpleITK"}


def test_version(run):
    assert run("--version") == (0, f"weritas {weritas.__version__}\n", "")


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_every_setting_is_an_option(run, command):
    text = run(command, "--help")[1]
    assert all(f"--{field.name.replace('_', '-')}" in text for field in fields(weritas.Settings))


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        ("", {}),
        ("--no-mirror --as-written --effort 2", {"mirror": False, "as_written": True, "effort": 2.0}),
        ("--mirror --start centre --levels 2", {"mirror": True, "start": "centre", "levels": 2}),
    ],
)
def test_only_the_settings_that_are_typed_leave_their_defaults(run, monkeypatch, words, changed):
    given = []
    monkeypatch.setattr("weritas.cli.learning.run_train", lambda own, *_, **__: given.append(own.settings))
    assert run("train", "data", "-o", "m.weritas", *words.split())[0] == 0
    assert given == [weritas.Settings(**changed)]


@pytest.mark.parametrize(
    ("words", "sentence"),
    [
        ("trian", "Did you mean 'train'"),
        ("train data", "--output"),
        ("train missing -o m.weritas", "missing"),
        ("train data -o m.weritas --method deep", "no method 'deep'"),
        ("train data -o m.weritas --features 0", "'features' must lie between"),
        ("train data -o m.weritas --effort nan", "'effort' must lie between"),
        ("train data -o m.weritas --label gland", "gland=1,2"),
        ("train data -o m.weritas --label a=1 --label A=2", "twice"),
        ("train data -o m.weritas --jobs 0", "--jobs"),
        ("evaluate data -o out --model prostate --folds 3", "takes no"),
        ("segment a.nii -o b.nii --point=1,2", "R,A,S"),
        ("segment a.nii -o b.nii --point=1,nan,3", "R,A,S"),
        ("segment a.nii -o b.nii --size 0", "above 0"),
        ("segment a.nii -o b.nii --rotation nan", "--rotation"),
        ("segment a.nii -o b.nii --slices 4", "first and last"),
        ("segment a.nii -o b.nii --psa=-1", "PSA"),
        ("compare a.nii b.nii", "b.nii"),
        ("inspect gone.weritas", "gone.weritas"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, tmp_path, words, sentence):
    status, output, errors = run(*words.split())
    assert status != 0
    assert sentence in errors
    assert (output, errors.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


@pytest.mark.parametrize("text", ["-1.5,2,3", "(-1.5, 2, 3)", "-1.5 2 3", "\u22121.5;2;3e0"])
def test_a_point_can_be_pasted_as_it_is_shown(text):
    assert options.position(text, "--point") == (-1.5, 2, 3)


def test_train_records_its_accuracy_and_inspect_tells_it(run, slice_dataset):
    trained = run("train", slice_dataset, "-o", "m.weritas", "--label", "gland=1", "--folds", "fold", *QUICK)
    assert trained[0] == 0
    card = json.loads(run("inspect", "m.weritas", "--json")[1])
    assert (card["accuracy"]["cases"], card["accuracy"]["folds"], card["settings"]["effort"]) == (10, 2, 0.03)
    text = " ".join(run("inspect", "m.weritas")[1].split())
    for part in (
        "gland (label 1) in axial slices",
        "10 scans of 10 patients",
        f"{card['accuracy']['dice']:.3f}",
    ):
        assert part in text


def test_training_goes_on_from_an_earlier_model_and_never_replaces_it(
    run, slice_dataset, slice_model, tmp_path
):
    weritas.save_model(slice_model, tmp_path / "old.weritas")
    words = ("train", slice_dataset, "--label", "gland=1", "--effort", "0.01", "--from", "old.weritas")
    status, _, errors = run(*words, "-o", "old.weritas", "--force")
    assert (status, "is an input" in errors) == (1, True)
    assert run(*words, "-o", "new.weritas")[0] == 0
    assert "went on from a model" in " ".join(run("inspect", "new.weritas")[1].split())


def test_outputs_are_checked_before_training(run, slice_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "train_in_stages", lambda *_, **__: pytest.fail("trained"))
    monkeypatch.setattr(workflow, "evaluate", lambda *_, **__: pytest.fail("evaluated"))
    (tmp_path / "m.weritas").write_text("earlier")
    (tmp_path / "results.csv").write_text("earlier")
    for words, sentence in [
        (("train", "-o", "m.weritas"), "--force"),
        (("train", "-o", slice_dataset / "cases.csv", "--force"), "is an input"),
        (("train", "-o", "m.weritas/m.weritas"), "m.weritas"),
        (("train", "-o", "new.weritas", "--folds", "11"), "10 patients"),
        (("evaluate", "-o", "."), "--force"),
        (("evaluate", "-o", "results.csv", "--force"), "results.csv"),
        (("evaluate", "-o", "out", "--second-reader", "."), "no mask"),
    ]:
        status, _, errors = run(words[0], slice_dataset, *words[1:])
        assert (status, sentence in errors) == (1, True), errors
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 2


@pytest.mark.parametrize(
    ("error", "status", "sentence"),
    [
        (KeyboardInterrupt(), 130, "Stopped"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left"),
        (MemoryError(), 1, "out of memory"),
        (IndexError("oops\nmore"), 1, "IndexError: oops"),
    ],
)
def test_trouble_during_training_is_one_line_and_keeps_the_earlier_model(
    run, slice_dataset, tmp_path, monkeypatch, error, status, sentence
):
    def failing(*_, **__):
        raise error

    monkeypatch.setattr(workflow, "train_in_stages", failing)
    (tmp_path / "m.weritas").write_text("earlier")
    found, _, errors = run("train", slice_dataset, "-o", "m.weritas", "--force")
    assert (found, errors.count("\n"), sentence in errors) == (status, 1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_empty_mask_stops_training_by_name(run, slice_dataset, tmp_path):
    shutil.copytree(slice_dataset, "data")
    empty = phantom(3, dimensions=2, organ=False)
    write_labels(empty.labels, empty.scan, "data/labels/phantom03.nii.gz")
    status, _, errors = run("train", "data", "-o", "m.weritas")
    assert (status, "phantom03" in errors, (tmp_path / "m.weritas").exists()) == (1, True, False)


def test_evaluate_writes_the_table_of_the_contract(run, slice_dataset, tmp_path):
    (tmp_path / "second").mkdir()
    shutil.copy(slice_dataset / "labels" / "phantom02.nii.gz", tmp_path / "second" / "PHANTOM02.nii.gz")
    status, output, _ = run(
        "evaluate", slice_dataset, "-o", "out", "--folds", "fold", "--second-reader", "second", *QUICK
    )
    assert (status, "second reader" in output) == (0, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["report.html", "results.csv"]
    with (tmp_path / "out" / "results.csv").open(newline="") as file:
        *rows, second = csv.DictReader(file)
    assert [(row["case"], row["fold"], row["structure"]) for row in rows] == [
        (f"phantom{n:02}", str(n % 2), "1") for n in range(10)
    ]
    metrics = ("dice", "overlap", "sensitivity", "specificity", "ppv", "mad_mm", "hausdorff_mm")
    assert [float(second[name]) for name in metrics] == [1, 1, 1, 1, 1, 0, 0]


def test_compare_works_in_patient_space(run):
    truth, stored = phantom(0, pair=True), phantom(0, phantom_grid(order=(1, 2, 0), flip=(2,)), pair=True)
    write_labels(truth.labels, truth.scan, "truth.nii.gz")
    write_labels(stored.labels, stored.scan, "same.nrrd")
    write_labels(replace(truth.labels, masks=truth.labels.masks[::-1]), truth.scan, "swapped.nii.gz")
    write_labels(replace(truth.labels, masks=np.zeros_like(truth.labels.masks)), truth.scan, "empty.nii.gz")

    def dice(result, *more):
        return json.loads(run("compare", result, "truth.nii.gz", "--json", *more)[1])["dice"]

    assert [dice("same.nrrd"), dice("swapped.nii.gz"), dice("empty.nii.gz")] == [1, 0, 0]
    assert dice("swapped.nii.gz", "--label", "both=1,2") == 1
    assert "Hausdorff (mm)" in run("compare", "same.nrrd", "truth.nii.gz")[1]


def test_a_cropped_truth_hides_no_false_positive(run):
    example = phantom(0)
    labels, grid = example.labels, example.labels.grid
    box = bounding_box(labels.masks[0])
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, 3] = grid.to_ras([side.start for side in box])
    masks = labels.masks[(slice(None), *box)]
    write_seg_nrrd(
        replace(labels, masks=masks, grid=weritas.Grid(masks.shape[1:], matrix)), Path("truth.seg.nrrd")
    )
    write_labels(replace(labels, masks=np.roll(labels.masks, 6, axis=3)), example.scan, "moved.nii.gz")
    scores = json.loads(run("compare", "moved.nii.gz", "truth.seg.nrrd", "--json")[1])
    assert scores["volume_error_percent"] == 0


def test_compare_pairs_two_folders_and_accounts_for_every_file(run, slice_dataset, tmp_path):
    results = shutil.copytree(slice_dataset / "labels", tmp_path / "results")
    (results / "phantom00.nii.gz").rename(results / "PHANTOM00_seg.nii.gz")
    (results / "phantom01.nii.gz").rename(results / "stranger.nii.gz")
    (results / "measurements.csv").write_text("case")
    status, output, errors = run("compare", "results", slice_dataset)
    assert status == 0
    assert all(name in errors for name in ("phantom01", "stranger.nii.gz", "measurements.csv"))
    assert [line.split()[-7] for line in output.splitlines()[-2:]] == ["0.900", "1.000"]
    (results / "phantom02.nii.gz").write_bytes(b"")
    status, output, _ = run(
        "compare", "results", slice_dataset / "labels", "--image", slice_dataset, "--json"
    )
    scores = json.loads(output)
    assert (status, scores["dice"]) == (1, pytest.approx(0.8))
    assert [case["case"] for case in scores["cases"] if case["failure"]] == ["phantom01", "phantom02"]
    assert "one of each" in run("compare", "results", results / "stranger.nii.gz")[2]


@pytest.mark.parametrize("command", ["check", "compare"])
def test_a_label_value_that_no_mask_has_is_an_error(run, slice_dataset, command):
    status, _, errors = run(command, *[slice_dataset] * (1 + (command == "compare")), "--label", "gland=1,3")
    assert (status, "value 3" in errors) == (1, True)


def test_a_model_is_measured_on_the_phase_that_it_learned(run, volume_model, tmp_path):
    example = phantom(100)
    phases = [example.scan.voxels[:, ::-1], example.scan.voxels]
    (tmp_path / "data/images").mkdir(parents=True)
    for phase, voxels in enumerate(phases):
        write_series(tmp_path / "data/images/a", voxels, example.scan.grid, phase=phase)
    write_labels(example.labels, example.scan, "data/labels/a.nii.gz")
    weritas.save_model(replace(volume_model, card=replace(volume_model.card, phase=1)), "m.weritas")
    status, output, errors = run("evaluate", "data", "-o", "out", "--model", "m.weritas")
    assert (status, "Phase 1 was used" in errors) == (0, True)
    assert float(output.splitlines()[2].split()[1]) > 0.85


def test_a_model_is_measured_on_the_series_that_suits_it(run, volume_model, unseen_volume, tmp_path):
    scan = unseen_volume.scan
    for number, (name, voxels) in enumerate([("t1_tse", scan.voxels[:, ::-1]), ("t2_tse", scan.voxels)], 1):
        series = {"SeriesDescription": name, "SeriesNumber": number, "SeriesInstanceUID": f"2.25.9{number}"}
        write_series(tmp_path / "data/images/a" / name, voxels, scan.grid, **series)
    write_labels(unseen_volume.labels, scan, "data/labels/a.nii.gz")
    card = replace(volume_model.card, settings=replace(volume_model.card.settings, scan_kind="T2"))
    weritas.save_model(replace(volume_model, card=card), "m.weritas")
    status, _, errors = run("evaluate", "data", "-o", "out", "--model", "m.weritas")
    assert (status, "Series 2 t2_tse was used" in errors) == (0, True)
    assert workflow.evaluate_model("m.weritas", "data").mean("cascade", "dice") > 0.85


def test_compare_takes_a_folder_for_its_one_dicom_mask(run, unseen_volume, tmp_path):
    write_series(tmp_path / "scan", unseen_volume.scan.voxels, unseen_volume.scan.grid)
    scan = weritas.read_image("scan")
    for name in ("a.nii.gz", "download/1-1.dcm"):
        write_labels(replace(unseen_volume.labels, grid=scan.grid), scan, name)
    assert json.loads(run("compare", "a.nii.gz", "download", "--json")[1])["dice"] == 1


def test_the_demo_leaves_other_peoples_files_alone(run, tmp_path):
    (tmp_path / "scan.nii.gz").write_text("a patient")
    status, _, errors = run("demo", "-o", ".")
    assert (status, "scan.nii.gz exists" in errors) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a patient"]
