"""What a batch's folder keeps, and for whom: resuming, nested structures, two runs, and version 1."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine.synthetic_dicom import stored, write_series
from weritas import WeritasError
from weritas.batch.jobs import Job
from weritas.batch.review import Review
from weritas.batch.run import run_batch
from weritas.cli.segment import run
from weritas.fitting.steps import Start
from weritas.formats.images import write_image
from weritas.formats.locks import sole_writer
from weritas.formats.tables import read_table
from weritas.phantoms import phantom

FIXTURES = Path(__file__).parents[1] / "fixtures"
JOB = Job(str(FIXTURES / "model_v1_nested.weritas"))


def table(folder):
    """The row of each case's whole prostate."""
    rows = read_table(folder / "measurements.csv", ("case",))
    return {row["case"]: row for row in rows if row["structure"] in ("prostate", "")}


def series(folder, seed, patient, number=1):
    scan = phantom(seed).scan
    write_series(folder, stored(scan.voxels), scan.grid, number, PatientID=patient)


@pytest.fixture
def scans(tmp_path):
    for seed, name in enumerate("ab", 100):
        write_image(phantom(seed).scan, tmp_path / "scans" / f"{name}.nii.gz")
    return tmp_path / "scans"


def test_a_mixed_folder_with_its_results_inside(scans, capsys):
    series(scans / "c", 100, "C")
    (scans / "notes.txt").write_text("seen")
    (scans / "b.nii.gz").write_text("not a scan")
    out = scans / "results"
    for resume in (False, True):
        assert run([scans], out, model=JOB.model, as_json=True, resume=resume) == 1
        printed = capsys.readouterr()
        assert [(Path(entry["source"]).name, entry["status"]) for entry in json.loads(printed.out)] == [
            *(("a.nii.gz", "ok"), ("b.nii.gz", "failed"), ("c", "ok"), ("notes.txt", "passed over"))
        ]
        assert f"Passed over {scans / 'notes.txt'}" in printed.err
    Review(out).accept("c")
    page = (out / "overview.html").read_text("utf-8")
    assert "notes.txt" in page and "notes.txt" in (out / "passed_over.csv").read_text("utf-8-sig")
    assert "b.nii.gz" in page and str(scans) not in page
    assert "ntom" not in (out / "records" / "c.json").read_text()


def test_patients_who_share_a_zip_get_dicom_results(tmp_path):
    for number, patient in enumerate("AB"):
        series(tmp_path / "flat", 100 + number, patient, number)
    archive = shutil.make_archive(tmp_path / "flat", "zip", tmp_path / "flat")
    run_batch([archive], tmp_path / "out", JOB, format="dicom-seg")
    assert [Review(tmp_path / "out").load(case)[0].source.patient_id for case in "AB"] == ["A", "B"]


def test_a_nested_structure_takes_nothing_from_its_parent(tmp_path, scans):
    out = tmp_path / "out"
    run_batch([scans / "a.nii.gz"], out, JOB)
    volume = table(out)["a"]["volume_ml"]
    run_batch([scans / "a.nii.gz"], out, JOB, resume=True, psa=6)
    review = Review(out)
    scan, labels = review.load("a")
    assert labels.masks[0].sum() * scan.grid.voxel_volume / 1000 == pytest.approx(float(volume), abs=0.001)
    review.accept("a", labels)
    row = table(out)["a"]
    assert (row["volume_ml"], row["edited"]) == (volume, "no")
    assert float(row["psa_density"]) == pytest.approx(6 / float(volume), abs=0.0001)
    (scans / "a.nii.gz").unlink()
    review.set_psa("a", None)
    assert "psa_density" not in table(out)["a"]


@pytest.mark.parametrize("kind", ["folder", "file"])
def test_nothing_passes_to_a_scan_that_has_replaced_another(tmp_path, kind):
    source, out = tmp_path / ("a" if kind == "folder" else "a.nii"), tmp_path / "out"

    def put(seed):
        series(source, seed, str(seed)) if kind == "folder" else write_image(phantom(seed).scan, source)
        for path in (source, *source.glob("*")):
            os.utime(path, (1e9, 1e9))

    put(100)
    [first] = run_batch([source], out, JOB, psa=6).records
    Review(out).accept("a")
    put(100)
    [same] = run_batch([source], out, JOB, resume=True).records
    assert (same.decision, same.psa) == ("accepted", 6)
    put(101)
    with pytest.raises(WeritasError, match="has changed"):
        Review(out).load("a")
    batch = run_batch([source], out, JOB, resume=True)
    [other] = batch.records
    assert (other.case, other.decision, other.psa) == ("a", "", None)
    assert other.report.measurements[0].size != first.report.measurements[0].size
    assert "PSA of a is not carried over" in batch.notes[0]
    assert (out / "replaced" / "a_1.nii.gz").is_file()


def test_scans_that_were_moved_keep_their_cases_and_no_other_takes_one(tmp_path, scans):
    series(scans / "c", 100, "C")
    (scans / "broken.nii").write_text("not a scan")
    run_batch(scans, out := tmp_path / "out", JOB, jobs=1)
    for case in "abc":
        Review(out).accept(case)
    moved = scans.rename(tmp_path / "moved")
    write_image(phantom(102).scan, moved / "b.nii.gz")
    run_batch(moved, out, JOB, resume=True, jobs=1)
    reviews = {case: row["review"] for case, row in table(out).items()}
    assert reviews == {"a": "accepted", "b": "accepted", "c": "accepted", "broken": "", "moved_b": ""}
    assert Review(out).load("c")[0].source.path == moved / "c"


def test_resuming_needs_the_same_start_and_series(tmp_path):
    for number in (1, 2):
        series(tmp_path / "a", 100 + number, "A", number)
    out, job = tmp_path / "out", replace(JOB, series="1", start=Start(rotation=2))
    run_batch([tmp_path / "a"], out, job)
    assert Review(out).records[0].job == job
    for change, message in (({"start": None}, "another start"), ({"series": "2"}, "another series")):
        with pytest.raises(WeritasError, match=message):
            run_batch([tmp_path / "a"], out, replace(job, **change), resume=True)
    assert run_batch([tmp_path / "a"], out, replace(job, series="9"), resume=True).records[0].series == "1"


def test_a_redo_that_fails_leaves_no_mask(tmp_path, scans):
    run_batch([scans / "a.nii.gz"], out := tmp_path / "out", JOB)
    (scans / "a.nii.gz").write_text("not a scan")
    run_batch([scans / "a.nii.gz"], out, JOB, force=True, format="nrrd")
    assert table(out)["a"]["status"] == "failed"
    assert [path.name for path in out.rglob("a.*")] == ["a.json"]


def test_a_second_run_is_refused_and_a_review_goes_on(tmp_path, scans):
    def meanwhile(task, done):
        if done == 0.5:
            with pytest.raises(WeritasError, match="Another run"):
                run_batch([scans], out, JOB, force=True)
            Review(out).reject("a")

    run_batch([scans], out := tmp_path / "out", JOB, progress=meanwhile)
    assert [(row["status"], row["review"]) for row in table(out).values()] == [("ok", "rejected"), ("ok", "")]
    with sole_writer(mask := tmp_path / "new" / "m.nrrd"), pytest.raises(WeritasError, match="Another run"):
        run([scans / "a.nii.gz"], mask, model=JOB.model, force=True)
    assert not mask.parent.exists() and not list(out.glob(".*"))


@pytest.fixture
def released(tmp_path, scans):
    """Made of `scans` by version 0.1.0. Case a got a PSA, which hollowed its gland, and was accepted."""
    out = Path(shutil.copytree(FIXTURES / "batch_v1", tmp_path / "results"))
    for path in (out / "records").glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"model": JOB.model}))
    return out


def test_a_version_1_folder_is_reviewed(released):
    before, review = table(released), Review(released)
    scan, labels = review.load("b")
    assert labels.masks[0].sum() * scan.grid.voxel_volume / 1000 == pytest.approx(
        float(before["b"]["volume_ml"]), abs=0.001
    )
    review.accept("b", labels)
    after = table(released)
    assert before["b"].keys() <= after["b"].keys()
    for column in ("status", "volume_ml", "psa_density", "transverse_mm", "confidence", "doubtful", "edited"):
        assert [row[column] for row in after.values()] == [row[column] for row in before.values()]
    assert review.accept("a").report.measurements[0].size == pytest.approx(23.338, abs=0.001)


def test_a_version_1_folder_resumes(released, scans):
    before, mask = table(released), (released / "a.nii.gz").stat()
    write_image(phantom(102).scan, scans / "b.nii.gz")
    a, b = run_batch([scans], released, JOB, resume=True).records
    assert (released / "a.nii.gz").stat().st_mtime_ns == mask.st_mtime_ns
    assert (a.case, a.decision, a.psa) == ("a", "accepted", 6)
    gland, zone = (sizes.size for sizes in a.report.measurements)
    assert np.isclose(gland, float(before["a"]["volume_ml"]) + zone, atol=0.001)
    assert (b.case, table(released)["b"]["volume_ml"] != before["b"]["volume_ml"]) == ("b", True)
