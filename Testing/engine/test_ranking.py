"""Which scan of a folder to outline next."""

from dataclasses import replace

import numpy as np
import weritas
from engine.synthetic_dicom import stored, write_series
from weritas.batch import read_input, scans_to_outline
from weritas.datasets import TrainingSet
from weritas.formats import study_series
from weritas.formats.images import write_image
from weritas.phantoms import phantom


def test_the_least_sure_scan_comes_first_and_those_outlined_are_left_out(slice_model, tmp_path):
    clean, done = (phantom(seed, dimensions=2) for seed in (100, 101))
    voxels = clean.scan.voxels
    noise = np.random.default_rng(0).normal(0, 0.3 * voxels.std(), voxels.shape)
    scans = {
        "a clean": clean.scan,
        "b done": done.scan,
        "d noisy": replace(clean.scan, voxels=voxels + noise),
        "e empty": phantom(102, dimensions=2, organ=False).scan,
    }
    for name, scan in scans.items():
        write_image(scan, tmp_path / f"{name}.nii.gz")
    (tmp_path / "c broken.nii.gz").write_bytes(b"no scan")
    training_set = TrainingSet.create(tmp_path / "set")
    training_set.add(done.scan, labels=done.labels)

    ranked = weritas.rank_scans(tmp_path, slice_model, outlined=training_set)
    assert [scan.path.name[0] for scan in ranked] == list("edac")
    assert ranked[0].confidence == 0 and "Nothing in the scan" in ranked[0].problem
    assert ranked[2].confidence == weritas.segment(ranked[2].path, slice_model).confidence
    assert ranked[3].confidence is None and "c broken" in ranked[3].problem


def test_a_study_gives_the_series_asked_for_or_else_the_one_that_suits(slice_model, tmp_path):
    scan = phantom(0).scan
    for number, description in ((10, "t2_tse_tra"), (9, "t1_vibe")):
        write_series(tmp_path, stored(scan.voxels), scan.grid, number, SeriesDescription=description)
    card = replace(slice_model.card, settings=weritas.Settings(scan_kind="T2"))
    (study,) = scans_to_outline(tmp_path, None, card)
    assert [series.name for series in study_series(study.path, study.files)] == ["9 t1_vibe", "10 t2_tse_tra"]
    assert read_input(study, card, "t1_vibe").source.series == "9 t1_vibe"
    assert read_input(study, card, "FLAIR").source.series == "10 t2_tse_tra"
