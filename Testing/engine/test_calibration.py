"""Ranges, calibrated confidence, and where to check in words."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from PIL import Image
from weritas.batch.jobs import Job
from weritas.batch.run import run_batch
from weritas.core.calibration import ErrorCalibration, HeldOut
from weritas.core.labels import Labels, Structure
from weritas.describe import describe
from weritas.evaluation.calibration import with_calibrations
from weritas.evaluation.outcomes import fitted_outcome
from weritas.fitting.places import slices_in_words
from weritas.formats.images import write_image
from weritas.formats.tables import read_table
from weritas.phantoms import phantom_cases, phantom_grid
from weritas.reporting.case_report import CaseReport
from weritas.reporting.drawing import overlay
from weritas.reporting.text import report_text

FIXTURES = Path(__file__).parents[1] / "fixtures"


def simulated(random, patients, scans=1):
    """Fits whose true loss is twice the implied one, and whose error in size grows with it."""
    return [
        HeldOut(str(patient), np.exp(-loss), np.exp(-2 * loss), 40, 40 * np.exp(error * loss))
        for patient in range(patients)
        for error, loss in [(random.standard_t(4), 0.05 * random.lognormal(0, 0.3))] * scans
    ]


@pytest.mark.parametrize(("patients", "scans"), [(9, 1), (19, 1), (9, 3), (99, 1)])
def test_a_range_holds_an_unseen_truth_nine_times_in_ten(patients, scans):
    random, held = np.random.default_rng(0), []
    for _ in range(200):
        calibration = ErrorCalibration.learn("a", simulated(random, patients, scans))
        for new in simulated(random, 10):
            factor = calibration.size_factor(new.implied_dice)
            held.append(new.size / factor <= new.true_size <= new.size * factor)
    assert np.mean(held) == pytest.approx(0.9, abs=0.025)


def test_few_patients_or_many_misses_give_no_range_but_a_confidence():
    random = np.random.default_rng(0)
    few = ErrorCalibration.learn("a", simulated(random, 8, scans=5))
    assert few.size_factor(0.95) is None
    assert few.confidence(0.9) == pytest.approx(0.81)
    missed = [replace(own, size=0) for own in simulated(random, 5)]
    assert ErrorCalibration.learn("a", missed + simulated(random, 20)).size_error is None


@pytest.fixture(scope="module")
def unmeasured():
    return weritas.load_model(FIXTURES / "model_v1_cascade_volumes.weritas")


def with_own(model, *fields):
    name = model.card.structures[0].name
    return replace(model, card=replace(model.card, calibrations=(ErrorCalibration(name, *fields),)))


def test_a_model_gives_a_range_only_once_it_is_measured(unmeasured, unseen_volume, tmp_path):
    before = weritas.segment(unseen_volume.scan, unmeasured)
    assert before.size_factors == (None,)
    assert "never measured" in before.range_note
    assert "never measured" in dict(describe(unmeasured.card))["Ranges"]

    outcomes = [fitted_outcome(case, unmeasured, "") for case in phantom_cases(15)[6:]]
    too_few = with_calibrations(unmeasured.card, outcomes[:8])
    assert "at least 9" in too_few.range_note([too_few.structures[0].name])
    assert with_calibrations(too_few, outcomes, structures=["another"]) == too_few

    weritas.save_model(replace(unmeasured, card=with_calibrations(too_few, outcomes)), tmp_path / "a.weritas")
    after = weritas.segment(unseen_volume.scan, tmp_path / "a.weritas")
    assert np.array_equal(after.mask, before.mask)
    assert 1 < after.size_factors[0] < 1.3 and not after.range_note
    assert after.confidence == pytest.approx(np.median([own.dice for own in outcomes]), abs=0.01)
    assert after.implied_dice == before.confidences != after.confidences


def test_doubt_goes_by_the_model_s_own_usual_confidence(unmeasured, unseen_volume):
    loss = -np.log(weritas.segment(unseen_volume.scan, unmeasured).confidence)
    rough = weritas.segment(unseen_volume.scan, with_own(unmeasured, 20, 6.0, loss, 1.1 * loss, 1.0))
    assert rough.confidence < 0.88 and not rough.doubtful
    exact = weritas.segment(unseen_volume.scan, with_own(unmeasured, 20, 0.5, loss, 0.9 * loss, 1.0))
    assert exact.confidence > 0.88 and [flag.kind for flag in exact.flags] == ["low_confidence"]


def test_every_output_has_the_ranges_until_the_mask_is_edited(unmeasured, unseen_volume, tmp_path):
    card = replace(unmeasured.card, structures=(Structure("prostate", 1),))
    model = with_own(replace(unmeasured, card=card), 20, 1.0, 0.1, 1.0, 2.0)
    write_image(unseen_volume.scan, tmp_path / "a.nii")
    scan = weritas.read_image(tmp_path / "a.nii")
    result = weritas.segment(scan, model)
    report, factor = CaseReport.of(result, psa=6), result.implied_dice[0] ** -2
    (numbers,) = report.as_json()["measurements"]
    low, high = numbers["volume_ml"] / factor, numbers["volume_ml"] * factor
    assert numbers["volume_range_ml"] == pytest.approx([low, high], abs=0.002)
    assert numbers["psa_density_range"] == pytest.approx([6 / high, 6 / low], abs=0.0001)
    assert f"Volume range (90%): {low:.1f} to {high:.1f} mL" in report_text(report)
    assert dict(report.lines())["Check first"] == result.where_to_check != ""
    assert "volume_range_ml" not in report.edited_to(result.labels).as_json()["measurements"][0]

    weritas.save_model(model, tmp_path / "a.weritas")
    (record,) = run_batch(
        [tmp_path / "a.nii"], tmp_path / "out", Job(str(tmp_path / "a.weritas")), jobs=1
    ).records
    (row,) = read_table(tmp_path / "out" / "measurements.csv", ("volume_range_ml",))
    assert list(map(float, row["volume_range_ml"].split())) == pytest.approx([low, high], abs=0.01)
    assert record.report.places in (tmp_path / "out" / "overview.html").read_text(encoding="utf-8")
    marked = overlay(scan, result.labels, to_check=record.report.slices_to_check)
    assert np.array_equal(Image.open(tmp_path / "out" / "pictures" / "a.png"), marked)
    assert not np.array_equal(marked, overlay(scan, result.labels))


@pytest.mark.parametrize(
    ("name", "flip", "indices", "words"),
    [
        ("prostate", (), [14, 2, 12, 15, 13], "the base (slices 12 to 15) and the apex (2)"),
        ("prostate", (0,), [14, 2, 12, 15, 13], "the apex (slices 12 to 15) and the base (2)"),
        ("prostate", (), [8, 17, 0], "the mid-gland (slice 8), the base (17) and the apex (0)"),
        ("liver", (), [14, 2, 12, 3, 13], "slices 2, 3 and 12 to 14"),
        ("prostate", (), [], ""),
    ],
)
def test_slices_are_named_by_their_part_of_the_organ(name, flip, indices, words):
    grid = phantom_grid((18, 8, 8), (3.0, 1.0, 1.0), flip=flip)
    masks = np.zeros((1, *grid.shape), bool)
    masks[0, 2:16, 2:6, 2:6] = True
    assert slices_in_words(indices, Labels(masks, grid, (Structure(name, 1),)), "axial") == words
