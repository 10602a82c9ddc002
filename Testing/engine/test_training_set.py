"""The dataset folder that is edited case by case."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine.synthetic_dicom import stored, write_series
from PIL import Image
from weritas import Structure, WeritasError, read_dataset
from weritas.core.cases import Outline
from weritas.datasets import training_set
from weritas.datasets.training_set import TrainingSet
from weritas.formats.results import write_labels
from weritas.geometry.view import View
from weritas.phantoms import phantom
from weritas.shapes.contours import contour_source, outline_of
from weritas.shapes.curves import equally_spaced
from weritas.training.checks import run_checks

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "training_set_v1"


@pytest.fixture
def example():
    return phantom(0, dimensions=2)


@pytest.fixture
def outlines(example):
    view = View.of(example.scan.grid)
    points = view.to_ras(equally_spaced(outline_of(contour_source(example, view, 0)), 8))
    return [Outline("gland", points, ("front", *(f"DOE JOHN-{n}" for n in range(2, 9))))]


@pytest.fixture
def kept(tmp_path):
    return TrainingSet.create(tmp_path / "Prüfung 前列腺")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_line_reads_what_was_saved(kept, example, outlines):
    picture = replace(example.scan, phase=2, grid=replace(example.scan.grid, unit="px"))
    kept.add(picture, labels=example.labels, patient="=P1", origin="accepted")
    kept.add(example.scan, outlines=outlines, patient="=P1")
    waiting = kept.add(example.scan)
    kept.set_left_out(kept.add(example.scan, labels=example.labels), True)

    dataset = read_dataset(kept.folder)
    assert [(c.name, c.patient, c.origin) for c in dataset] == [
        ("case001", "=P1", "accepted"),
        ("case002", "=P1", "drawn"),
    ]
    assert dataset.structures == (Structure("gland", 1),)
    assert waiting in " ".join(dataset.notes)
    first, second = (case.load() for case in dataset)
    assert (first.scan.phase, first.scan.grid.unit, second.scan.grid.unit) == (2, "px", "mm")
    np.testing.assert_array_equal(first.scan.voxels, example.scan.voxels)
    np.testing.assert_array_equal(first.labels.masks, example.labels.masks)
    np.testing.assert_array_equal(second.outlines[0].points, outlines[0].points)
    assert second.outlines[0].names[:2] == ("front", "2")
    assert not any(b"DOE" in content for content in contents(kept.folder).values())


def test_a_case_is_reopened_edited_and_left_out(kept, example, outlines):
    name = kept.add(example.scan)
    assert not kept.entries()[0].outlined
    assert kept.load(name).labels.structures == ()
    kept.set_outline(name, labels=example.labels, origin="accepted")
    kept.set_outline(name, outlines=outlines, origin="corrected")
    kept.set_patient(name, " P7 ")
    kept.set_left_out(name, True)
    (entry,) = TrainingSet.open(kept.folder).entries()
    assert (entry.patient, entry.origin, entry.left_out) == ("P7", "corrected", True)
    assert (entry.has_labels, entry.has_landmarks) == (False, True)
    assert len(kept.load(name).outlines) == 1
    assert list(kept.folder.glob("replaced/*/case001.seg.nrrd"))


def test_a_dataset_made_elsewhere_keeps_its_columns_and_masks(tmp_path, slice_dataset, example):
    folder = shutil.copytree(slice_dataset, tmp_path / "set")
    before = contents(folder)
    opened = TrainingSet.open(folder)
    assert contents(folder) == before
    opened.set_outline("phantom01", labels=example.labels)
    dataset = read_dataset(folder)
    assert [case.columns["fold"] for case in dataset] == ["0", "1"] * 5
    np.testing.assert_array_equal(dataset[1].load().labels.masks, example.labels.masks)
    assert before[folder / "labels" / "phantom01.nii.gz"] in contents(folder / "replaced").values()
    with pytest.raises(WeritasError, match="already holds cases"):
        TrainingSet.create(folder)


def test_adding_a_folder_names_what_it_could_not_copy(kept, tmp_path, slice_dataset):
    source = shutil.copytree(slice_dataset, tmp_path / "source")
    (source / "images" / "phantom03.nii.gz").write_bytes(b"")
    added, (note,) = kept.add_folder(source)
    assert len(added) == 9 and "phantom03" in note
    assert kept.add_folder(source)[0][0] == "case001"
    assert [case.patient for case in read_dataset(kept.folder)].count("phantom00") == 2


def test_no_name_is_kept_from_dicom(kept, tmp_path, real_data):
    import pydicom

    series = shutil.copytree(real_data / "formats/dicom_seg_ct/series", tmp_path / "in/images/DOE_JOHN")
    for path in series.iterdir():
        header = pydicom.dcmread(path)
        header.PatientName = header.PatientID = "DOE^JOHN"
        header.save_as(path)
    (tmp_path / "in/labels").mkdir()
    shutil.copy(real_data / "formats/dicom_seg_ct/liver_seg.nrrd", tmp_path / "in/labels/DOE_JOHN.nrrd")
    assert kept.add_folder(tmp_path / "in")[0] == ["case001"]
    assert not any(
        "DOE" in str(path) or b"JOHN" in content for path, content in contents(kept.folder).items()
    )


@pytest.mark.parametrize("step", ["write_table", "write_image", "write_seg_nrrd"])
def test_a_failed_save_loses_nothing(kept, example, outlines, monkeypatch, step):
    name = kept.add(example.scan, outlines=outlines)

    def fail(*_):
        raise WeritasError("The disk is full.")

    monkeypatch.setattr(training_set, step, fail)
    with pytest.raises(WeritasError):
        kept.add(example.scan, labels=example.labels)
    if step != "write_image":
        with pytest.raises(WeritasError):
            kept.set_outline(name, labels=example.labels, origin="accepted")
    (case,) = read_dataset(kept.folder)
    assert len(case.load().outlines) == 1


def test_landmarks_that_outline_nothing_replace_nothing(kept, example, outlines):
    name = kept.add(example.scan, outlines=outlines)
    before = contents(kept.folder)
    with pytest.raises(WeritasError, match="fewer than 3"):
        kept.set_outline(name, outlines=[Outline("gland", outlines[0].points[:2])])
    assert contents(kept.folder) == before


def test_landmarks_on_a_jpeg_with_a_print_size_stay_on_their_pixels(kept):
    (kept.folder / "images").mkdir()
    Image.linear_gradient("L").save(kept.folder / "images" / "a.jpg", dpi=(72, 72))
    points = kept.scan("a").grid.to_ras([[0, 10, 10], [0, 200, 30], [0, 90, 240]])
    kept.set_outline("a", outlines=[Outline("gland", points)])
    np.testing.assert_allclose(kept.load("a").outlines[0].points, points)


def test_opening_and_checking_need_only_what_slicer_ships():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['skimage', 'sklearn', 'joblib', 'matplotlib']))\n"
        "from weritas.datasets.training_set import read_dataset\n"
        "from weritas.training.checks import run_checks\n"
        "from weritas.training.findings import require_trainable\n"
        "require_trainable(run_checks(read_dataset(sys.argv[1])).findings)"
    )
    subprocess.run([sys.executable, "-c", script, VERSION_1], check=True)


def test_an_outline_can_be_marked_as_cut_off_on_purpose(kept):
    example = phantom(0)
    masks = example.labels.masks.copy()
    masks[:, :8] = masks[:, 11:] = False
    name = kept.add(example.scan, labels=replace(example.labels, masks=masks))
    for flat in (False, True):
        kept.set_flat_ends(name, flat)
        findings = run_checks(read_dataset(kept.folder), for_training=False).findings
        assert any(finding.stops for finding in findings) is not flat


def test_a_dicom_case_that_is_copied_in_keeps_its_flat_ends_but_no_free_text(kept, tmp_path):
    example, folder = phantom(0), tmp_path / "in"
    write_series(folder / "images" / "a", stored(example.scan.voxels), example.scan.grid)
    write_labels(example.labels, example.scan, folder / "labels" / "a.nrrd")
    (folder / "cases.csv").write_text("case,patient,flat_ends,remark\na,P1,yes,John Doe\n")
    kept.add_folder(folder)
    (case,) = read_dataset(kept.folder)
    assert case.columns["flat_ends"] == "yes" and "remark" not in case.columns


def test_a_newer_format_is_refused(kept):
    (kept.folder / "training_set.json").write_text('{"version": 3}')
    with pytest.raises(WeritasError, match="newer"):
        TrainingSet.open(kept.folder)


def test_format_version_1_still_opens():
    entries = TrainingSet.open(VERSION_1).entries()
    assert [(e.patient, e.origin, e.left_out, e.has_labels, e.has_landmarks, e.phase) for e in entries] == [
        ("A", "drawn", False, True, False, None),
        ("A", "corrected", False, False, True, None),
        ("B", "accepted", False, True, False, 1),
        ("C", "drawn", True, True, False, None),
        ("D", "drawn", False, False, False, None),
    ]
    dataset = read_dataset(VERSION_1)
    assert dataset.structures == (Structure("gland", 1),)
    assert [int(case.load().labels.masks.sum()) for case in dataset] == [343, 629, 369]
