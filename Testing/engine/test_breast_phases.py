"""The phases of a breast exam in every form that they come in, on the command line and in a batch."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import weritas
from engine.synthetic_dicom import write_series
from weritas import WeritasError, read_image
from weritas.batch.phase_files import with_phases_joined
from weritas.batch.review import Review
from weritas.batch.studies import Input
from weritas.breast_phantom import breast_exam
from weritas.cli.main import main
from weritas.formats.contrast import phase_after
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.formats.results import write_labels
from weritas.phantoms import phantom_grid

GRID = phantom_grid((32, 44, 72), (4.5, 4.5, 4.5), centre=(0, 5, 0))
AS_THE_MODEL = {"plane": "axial", "kind": "T1 DCE", "usual_phase": 0}


@pytest.fixture(scope="module")
def exam():
    return breast_exam(GRID)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives the JSON, or the error."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        main([*line.split(), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) if out else err

    return command


def enhancement(entry):
    return [own.get("bpe_percent") for own in entry["measurements"][:2]]


def test_a_4d_file_gives_its_first_phase_that_took_up_contrast(exam, tmp_path):
    phases = [
        exam.before.voxels,
        breast_exam(GRID, seed=1).before.voxels,
        exam.after.voxels,
        2 * exam.after.voxels,
    ]
    sitk.WriteImage(sitk.JoinSeries([sitk.GetImageFromArray(own) for own in phases]), tmp_path / "dce.nii")
    assert phase_after(read_image(tmp_path / "dce.nii", **AS_THE_MODEL)).phase == 2
    assert phase_after(read_image(tmp_path / "dce.nii", phase=2)) is None


@pytest.mark.parametrize("one_series", [True, False])
def test_a_study_gives_its_dynamic_series_and_no_other(exam, tmp_path, one_series):
    before, after, grid = (
        exam.before.voxels[14:18],
        exam.after.voxels[14:18],
        replace(GRID, shape=(4, 44, 72)),
    )
    write_series(tmp_path, before + 1, grid, 2, SeriesDescription="ax t1", FlipAngle=90)
    write_series(tmp_path, before + 2, grid, 3, SeriesDescription="ax t2")
    write_series(tmp_path, after - before, grid, 4, 1, SeriesDescription="vibrant_SUB")
    for phase, (number, voxels) in enumerate(((7, before), (701, after), (8, 2 * after))):
        write_series(
            tmp_path,
            voxels,
            grid,
            7 if one_series else number,
            phase,
            SeriesDescription="vibrant",
            Laterality="L",
        )
    scan = read_image(tmp_path, **AS_THE_MODEL)
    assert np.array_equal(scan.voxels, before) and scan.source.side == "left"
    assert np.array_equal(phase_after(scan).voxels, after)


def test_another_patients_phase_is_refused(exam, tmp_path):
    for name in "ab":
        write_series(tmp_path / name, exam.before.voxels[:3], GRID, PatientID=name)
    with pytest.raises(WeritasError, match="another patient"):
        phase_after(read_image(tmp_path / "a"), tmp_path / "b")


@pytest.mark.parametrize(
    ("files", "cases"),
    [
        ("a_post2 a_post1 a_pre b_pre", {"a": ("a_pre", "a_post1"), "b_pre": ("b_pre", None)}),
        ("Pre Post", {"exam": ("Pre", "Post")}),
        ("p1-pre-contrast p1-post-contrast", {"p1": ("p1-pre-contrast", "p1-post-contrast")}),
        ("x_phase10 x_phase2 x_phase1", {"x": ("x_phase1", "x_phase2")}),
        ("DUKE_001_0000 DUKE_001_0001", {"DUKE_001": ("DUKE_001_0000", "DUKE_001_0001")}),
        ("case_0000 case_0001", None),
        ("a_post1 a_post2", None),
        ("prefix postal", None),
    ],
)
def test_files_named_as_phases_make_one_case(files, cases):
    paths = [Path("exam", f"{name}.nii") for name in files.split()]
    joined, later = with_phases_joined([Input(path, path) for path in paths])
    found = {own.named_as.stem: (own.path.stem, own.post and own.post.stem) for own in joined}
    assert found == (cases or {name: (name, None) for name in files.split()})
    assert {*later, *(path for own in joined for path in (own.path, own.post) if path)} == {*paths}


def test_segment_and_measure_agree_on_the_enhancement(exam, run):
    write_image(exam.before, "exam/pre.nii")
    write_image(exam.after, "exam/post.nii")
    outlined = run("segment exam -o m.nii.gz -m breast --report r.txt")
    assert enhancement(outlined) == pytest.approx([36, 36], abs=4)
    assert "Background enhancement" in Path("r.txt").read_text("utf-8")
    measured = run("measure m.nii.gz --image exam/pre.nii --post exam/post.nii")
    assert enhancement(measured) == pytest.approx(enhancement(outlined), abs=0.1)
    assert measured["flags"] == outlined["flags"]
    assert "swapped" in run("segment exam/post.nii --post exam/pre.nii -o n.nii -m breast")
    assert "only where a breast" in run("segment exam/pre.nii --post exam/post.nii -o n.nii")
    assert "input" in run("segment exam/pre.nii --post exam/post.nii -o exam/post.nii -m breast --force")
    assert not Path("n.nii").exists()


def test_a_batch_keeps_the_enhancement_through_review_and_resuming(run):
    exam = breast_exam(GRID, sides=["left"])
    write_image(exam.before, "in/a_pre.nii")
    write_image(exam.after, "in/a_post.nii")
    [first] = run("segment in -o out -m breast")
    assert first["case"] == "a" and first["flags"] == ["missing"]
    review = Review("out")
    labels = review.load("a")[1]
    labels.masks[1, :16] = False
    edited = review.accept("a", labels).report.measurements[0].numbers()
    assert edited["density_percent"] < 0.7 * first["measurements"][0]["density_percent"]
    assert edited["bpe_percent"] == pytest.approx(enhancement(first)[0], abs=3)
    write_image(exam.after, "in/a_post.nii")
    assert run("segment in -o out -m breast --resume")[0]["edited"]
    write_image(breast_exam(GRID, sides=["left"], uptake=0.8).after, "in/a_post.nii")
    assert enhancement(run("segment in -o out -m breast --resume")[0])[0] > 60


@pytest.mark.parametrize("name", ["m.nii.gz", "m.nrrd", "m.seg.nrrd", "m.seg.dcm", "m.rtstruct.dcm"])
def test_every_format_gives_back_the_sides_and_the_density(exam, tmp_path, name):
    write_series(tmp_path / "scan", exam.before.voxels, GRID)
    scan, structures = read_image(tmp_path / "scan"), weritas.load_model("breast").card.structures
    labels = weritas.Labels.from_label_map(exam.truth, scan.grid, structures)
    write_labels(labels, scan, tmp_path / name)
    read = read_labels(tmp_path / name, scan)[0]
    assert read.structures == structures
    assert [own.numbers() for own in weritas.measure(read)] == [
        own.numbers() for own in weritas.measure(labels)
    ]
