"""What a batch finds in a folder, and what it calls each case."""

import shutil

import numpy as np
import pytest
from engine.synthetic_dicom import item, save, write_series
from pydicom import uid
from weritas.batch.inputs import find_scans
from weritas.batch.naming import batch_names
from weritas.phantoms import phantom_grid

GRID = phantom_grid((3, 4, 4))


def study(folder, patient, date="20200101", number=1):
    uids = {"StudyInstanceUID": f"2.25.{date}", "SeriesInstanceUID": uid.generate_uid()}
    write_series(folder, np.ones(GRID.shape), GRID, number, PatientID=patient, StudyDate=date, **uids)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text")


def cases(folder, earlier=()):
    scans = find_scans([folder]).scans
    return dict(zip(batch_names(scans, dict(earlier)), scans, strict=True))


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ([("t2", "A"), ("adc", "A")], ["all"]),
        ([("anna/DICOM/1", "A"), ("anna/DICOM/2", "A"), ("ben/DICOM/1", "B")], ["anna", "ben"]),
        ([("site1/A/t2", "A"), ("site2/x/t2", "B"), ("site2/y/t2", "C")], ["A", "x", "y"]),
        ([("anna/1", "A"), ("anna/2", "A", "20210101"), ("ben/1", "B")], ["anna_1", "anna_2", "ben"]),
        ([("", "A"), ("", "../B"), ("", "A", "20210101")], ["A_20200101", "A_20210101", "B"]),
        ([("", ""), ("", "", "20210101")], ["20200101", "20210101"]),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_each_study_is_one_case(tmp_path, layout, names, zipped):
    root = tmp_path / "all"
    for number, (folder, *whose) in enumerate(layout):
        study(root / folder, *whose, number=number)
    found = cases(shutil.make_archive(root, "zip", root) if zipped else root)
    assert sorted(found) == names
    assert sum(len(scan.files) for scan in found.values()) == 3 * len(layout)
    assert all(scan.path.exists() for scan in found.values())


def test_everything_is_a_scan_or_is_named(tmp_path):
    root = tmp_path / "all"
    study(root / "anna" / "DICOM", "A")
    shutil.copytree(root / "anna", root / "again")
    study(tmp_path / "ben", "B")
    touch(tmp_path / "ben", "report.pdf")
    shutil.make_archive(root / "ben", "zip", tmp_path / "ben")
    study(tmp_path / "carl", "C")
    (root / "carl").symlink_to(tmp_path / "carl")
    (root / "circle").symlink_to(root)
    save(item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="2.25.9"), root / "anna" / "report.dcm")
    touch(root, "a.nii.gz", "deep/er/b.mhd", "deep/er/b.raw", "cut.zip", "lost/1.dcm", ".DS_Store")
    touch(root, "anna/viewer/icon.png", "anna/viewer/run.exe", "notes.txt", "a.seg.nrrd")
    assert sorted(cases(root)) == ["1", "a", "again", "anna", "b", "ben", "carl", "cut"]
    assert sorted(path.relative_to(root).as_posix() for path in find_scans([root]).passed_over) == [
        *("a.seg.nrrd", "anna/report.dcm", "anna/viewer", "ben.zip/report.pdf", "circle", "notes.txt")
    ]


def test_a_name_stays_with_its_patient(tmp_path):
    study(tmp_path / "anna", "A")
    earlier = {case: (scan.path, scan.study) for case, scan in cases(tmp_path).items()}
    study(tmp_path / "ben", "B")
    assert list(cases(tmp_path, earlier)) == [tmp_path.name, "ben"]

    for number, patient in enumerate(("P10", "P2")):
        study(flat := tmp_path / "flat", patient, number=number)
    earlier = {case: (scan.path, scan.study) for case, scan in cases(flat).items()}
    study(flat, "P1", number=0)
    assert list(cases(flat, earlier)) == ["P1", "P2"]
