"""One patient is never in two folds, and the checks run once before any training."""

from dataclasses import replace
from pathlib import Path

import pytest
import weritas
from engine.synthetic_dicom import write_series
from weritas import Case, WeritasError
from weritas.core.scan import Source
from weritas.datasets.second_reader import read_second_reader
from weritas.datasets.training_set import TrainingSet
from weritas.evaluation import cross_validation, workflow
from weritas.evaluation.folds import Fold, split
from weritas.formats.results import write_labels
from weritas.phantoms import phantom


def from_dicom(case, patient_id, code=None, study=""):
    example = case.load()
    source = Source(Path(), series_uid="1", patient_id=patient_id, study_uid=study)
    return Case.of(case.name, replace(example, scan=replace(example.scan, source=source)), code)


def groups(cases):
    codes = [case.patient for case in workflow.check(cases)]
    return [codes.index(code) for code in codes]


@pytest.mark.parametrize(
    ("ids", "codes", "expected", "unknown"),
    [
        (["7", "8", "7 ", "9"], [None] * 4, [0, 1, 0, 3], 0),
        (["7", "8", "7", "9"], "ABCB", [0, 1, 0, 1], 0),
        (["", "Anonymous", "ANONYMOUS", "000"], [None] * 4, [0, 1, 2, 3], 4),
        (["Anon1", "Anon2", "Anon2", ""], [None] * 4, [0, 1, 1, 3], 1),
        (["TRIAL"] * 4, [None] * 4, [0, 0, 0, 0], 0),
        (["TRIAL"] * 4, "ABCC", [0, 1, 2, 2], 0),
    ],
)
def test_headers_join_patients_unless_an_anonymiser_wrote_them(slice_cases, ids, codes, expected, unknown):
    cases = list(map(from_dicom, slice_cases, ids, codes))
    assert groups(cases) == expected
    assert len(workflow.check(cases).without_patient) == unknown


def test_scans_of_one_study_are_one_patient_even_without_an_id(slice_cases):
    assert groups(
        [from_dicom(case, "", study=uid) for case, uid in zip(slice_cases, "121", strict=False)]
    ) == [0, 1, 0]


def test_neither_a_column_nor_ones_own_folds_may_split_what_the_headers_join(slice_cases):
    cases = list(map(from_dicom, slice_cases, "123451"))
    cases = [replace(case, columns={"fold": str(n % 2)}) for n, case in enumerate(cases)]
    with pytest.raises(WeritasError, match="Patient phantom00 has both"):
        split(workflow.check(cases), "fold")
    with pytest.raises(WeritasError, match="both learns from and tests"):
        weritas.evaluate(cases, folds=[Fold("0", tuple(cases[:5]), tuple(cases[5:]))])


def test_a_training_set_remembers_the_patient_but_not_the_id(tmp_path):
    source = tmp_path / "in"
    for number, patient_id in enumerate(["MRN-4711", "MRN-0815", "MRN-4711"]):
        example = phantom(number)
        (source / f"images/{number}").mkdir(parents=True)
        write_series(
            source / f"images/{number}", example.scan.voxels, example.scan.grid, PatientID=patient_id
        )
        write_labels(example.labels, example.scan, source / f"labels/{number}.nii.gz")
    assert groups(source) == [0, 1, 0]
    (source / "cases.csv").write_text("case,Patient ID\n0,MRN-4711\n1,B\n2,MRN-4711\n")
    kept = TrainingSet.create(tmp_path / "set")
    kept.add_folder(source)
    assert [entry.patient for entry in kept.entries()] == ["case001", "B", "case001"]
    for seed, (patient_id, code) in enumerate([("MRN-0815", ""), ("MRN-4711", "mistyped")], 5):
        example = from_dicom(Case.of("", phantom(seed)), patient_id).load()
        TrainingSet.open(kept.folder).add(example.scan, labels=example.labels, patient=code)
    assert kept.entries()[3].patient == "B"
    assert groups(kept.folder) == [0, 1, 0, 1, 0]
    assert not any(b"MRN-" in path.read_bytes() for path in kept.folder.rglob("*.*"))


def test_another_patients_seg_is_neither_a_truth_nor_a_second_reader(tmp_path):
    example = phantom(0)
    for name, patient_id in (("set/images/a", "A"), ("other", "B")):
        (tmp_path / name).mkdir(parents=True)
        write_series(tmp_path / name, example.scan.voxels, example.scan.grid, PatientID=patient_id)
    other = weritas.read_image(tmp_path / "other")
    write_labels(replace(example.labels, grid=other.grid), other, tmp_path / "set/labels/a.dcm")
    dataset = weritas.read_dataset(tmp_path / "set")
    assert any(f.stops and "another patient" in f.text for f in workflow.check(dataset).findings)
    with pytest.raises(WeritasError, match="another patient"):
        read_second_reader(tmp_path / "set", dataset)[0].load()


@pytest.mark.parametrize("known", [True, False])
def test_folds_are_called_split_by_patient_only_if_all_are_known(slice_cases, trained, monkeypatch, known):
    model = trained("profile", 2)
    monkeypatch.setattr(cross_validation, "train", lambda *_, **__: model)
    cases = [
        Case.of(c.name, c.load(), f"P{n}" if known or n else None) for n, c in enumerate(slice_cases[:3])
    ]
    model, evaluation = workflow.with_accuracy(model, cases)
    assert model.card.accuracy.by_patient is known
    assert ("split by patient" if known else "split by case") in evaluation.design


def test_python_checks_once_and_tells_what_it_found(slice_dataset, slice_cases, monkeypatch, caplog):
    checked, run_checks = [], workflow.run_checks
    monkeypatch.setattr(workflow, "run_checks", lambda *a, **k: checked.append(1) or run_checks(*a, **k))
    monkeypatch.setattr(workflow, "models", lambda cases, *_, **__: [len(cases)])
    assert weritas.train(slice_dataset) == weritas.train(str(slice_dataset)) == 10
    assert weritas.train(workflow.check(slice_cases)) == 10
    assert (len(checked), caplog.messages) == (3, [])
    assert weritas.train([*slice_cases, slice_cases[0]]) == 11
    assert "Case phantom00 (2): The scan is a duplicate" in caplog.text


def test_python_refuses_what_the_checks_stop(pair_slice_cases):
    example = pair_slice_cases[0].load()
    swapped = replace(example, labels=replace(example.labels, masks=example.labels.masks[::-1]))
    for step in (weritas.train, weritas.evaluate):
        with pytest.raises(WeritasError, match="Left and right are swapped"):
            step([Case.of("x", swapped), *pair_slice_cases[1:]])


@pytest.mark.parametrize("cases", [None, 3, ["a.nii", "b.nii"], {"a": 1}])
def test_anything_else_in_place_of_cases_is_named(cases):
    for step in (weritas.train, weritas.evaluate):
        with pytest.raises(WeritasError, match="Give a dataset folder"):
            step(cases)
