"""Folds, cross-validation, statistics and the report."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
import weritas
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score
from weritas import Case, Labels, Settings, Structure, WeritasError
from weritas.core.cases import Outline
from weritas.evaluation import cross_validation, outcomes, workflow
from weritas.evaluation.boundaries import boundary_points
from weritas.evaluation.folds import Fold, split
from weritas.evaluation.outcomes import ScoredCase
from weritas.evaluation.report import write_report
from weritas.evaluation.results import Evaluation
from weritas.evaluation.statistics import error_detection, limits_of_agreement, paired_test
from weritas.phantoms import phantom_grid

QUICK = {"settings": Settings(effort=0.03), "jobs": 1}


def listed_cases(patients, origins=None, **columns):
    return [
        Case(
            f"case{n}",
            str(patient),
            None,
            origins[n] if origins else "drawn",
            {k: v[n] for k, v in columns.items()},
        )
        for n, patient in enumerate(patients)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 8), st.sampled_from(["drawn", "corrected", "accepted"])), max_size=30),
    st.integers(2, 4),
    st.integers(0, 9),
)
def test_every_true_outline_is_tested_once_and_never_with_its_patient_in_training(more, count, seed):
    rows = [(patient, "drawn") for patient in range(4)] + more
    cases = listed_cases([row[0] for row in rows], [row[1] for row in rows])
    folds = split(cases, count, seed)
    tested = [case.name for fold in folds for case in fold.test]
    assert len(folds) == count
    assert sorted(tested) == sorted(case.name for case in cases if case.origin == "drawn")
    for fold in folds:
        held_out = {case.patient for case in fold.test}
        assert set(fold.training) == {case for case in cases if case.patient not in held_out}


def test_the_default_is_ten_folds_or_one_for_each_patient():
    assert [len(split(listed_cases(range(count)))) for count in (4, 25)] == [4, 10]


def test_a_column_gives_the_folds_however_a_spreadsheet_spelt_them():
    folds = split(listed_cases("aabcde", site=["1", "1.0", "01", "UCL", "ucl ", "10"]), "Site")
    assert [(fold.name, len(fold.test)) for fold in folds] == [("1", 3), ("10", 1), ("UCL", 2)]


@pytest.mark.parametrize(
    ("cases", "folds", "sentence"),
    [
        (listed_cases("abca", fold="0011"), "fold", "Patient a has both"),
        (listed_cases("abcd", fold=["0", "", "1", "1"]), "fold", "Case case1 has nothing"),
        (listed_cases("abcd", fold="0011"), "site", "not 'site': it has fold"),
        (listed_cases("abcd", fold="0000"), "fold", "leaves 0 cases"),
        (listed_cases("abcd"), 5, "4 patients cannot be split into 5"),
        (listed_cases("abcd"), 1, "from 2 to 4"),
        (listed_cases("aaaa"), None, "at least 2 patients"),
    ],
)
def test_folds_that_cannot_be_made_say_why(cases, folds, sentence):
    with pytest.raises(WeritasError, match=sentence):
        split(cases, folds)


def test_folds_of_ones_own_may_not_share_a_patient(slice_cases):
    with pytest.raises(WeritasError, match="both learns from and tests patient phantom04"):
        weritas.evaluate(slice_cases, folds=[Fold("0", tuple(slice_cases[:5]), tuple(slice_cases[4:]))])


def test_training_sees_neither_the_test_cases_nor_a_copy_of_one(slice_cases, trained, monkeypatch):
    seen = []
    monkeypatch.setattr(
        cross_validation,
        "train",
        lambda cases, **_: seen.append({c.name for c in cases}) or trained("profile", 2),
    )
    cases = [
        *slice_cases[:3],
        Case.of("copy", slice_cases[0].load()),
        replace(slice_cases[3], origin="accepted"),
    ]
    evaluation = weritas.evaluate(cases, methods="profile", jobs=1)
    fold_of = {outcome.case.name: int(outcome.fold) for outcome in evaluation.outcomes}
    assert fold_of["copy"] == fold_of["phantom00"]
    assert all(name not in seen[fold] for name, fold in fold_of.items())
    assert "phantom03" not in fold_of
    assert all("phantom03" in names for names in seen)


@pytest.mark.parametrize("error", [weritas.OrganNotFound("No gland."), np.linalg.LinAlgError("singular")])
def test_a_failed_case_stays_and_counts_with_dice_zero(slice_cases, trained, monkeypatch, error, tmp_path):
    def failing(scan, model):
        if scan is slice_cases[1].load().scan:
            raise error
        return weritas.Fit(scan, model)

    monkeypatch.setattr(outcomes, "Fit", failing)
    evaluation = workflow.evaluate_model(trained("profile", 2), slice_cases[:2])
    good, bad = evaluation.rows()
    assert (bad["dice"], bad["overlap"]) == (0, 0)
    assert evaluation.accuracy().dice == pytest.approx(good["dice"] / 2, abs=1e-5)
    assert str(error) in write_report(evaluation, tmp_path).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def evaluation(pair_slice_cases):
    structures = (Structure("<b>left</b>", 1), Structure("=right()", 2))
    few = Settings(effort=0.03, landmarks=12, levels=2)
    cases, again = [], []
    for number, case in enumerate(pair_slice_cases):
        example = case.load()
        labels = Labels(example.labels.masks, example.labels.grid, structures)
        name = f"=1+{number}<script>"
        cases.append(Case.of(name, replace(example, labels=labels), patient=f"p{number // 2}"))
        shifted = replace(labels, masks=np.roll(labels.masks, 2, axis=-1))
        again.append(Case.of(name, replace(example, labels=shifted)))
    return weritas.evaluate(
        cases, methods=["profile", "weritas"], folds=2, second_reader=again[:6], settings=few, jobs=1
    )


def test_there_is_a_row_for_each_case_method_and_structure(evaluation):
    assert evaluation.methods == ["profile", "weritas", "second reader"]
    assert len(evaluation.rows()) == (10 + 10 + 6) * 2
    assert 0.8 < evaluation.mean("second reader") < 0.9
    assert evaluation.mean("weritas") > 0.8
    assert evaluation.values("weritas").max() > 0.9


def test_the_stored_outline_is_the_one_that_was_scored(evaluation):
    outcome = evaluation.of("weritas")[3]
    truth = outcome.case.load().labels
    found = outcome.labels(truth).masks[1]
    dice = 2 * (found & truth.masks[1]).sum() / (found.sum() + truth.masks[1].sum())
    assert dice == pytest.approx(outcome.scores["=right()"]["dice"])


def test_the_report_is_whole_in_itself_and_names_stay_text(evaluation, tmp_path):
    page = write_report(evaluation, tmp_path).read_text(encoding="utf-8")
    assert {
        link[:1] if link[0] == "#" else link[:5] for link in re.findall(r'(?:src|href)="(.+?)"', page)
    } == {"#", "data:"}
    assert "<script" not in page
    assert "<b>" not in page
    for part in (
        "Worst: =1+",
        "Bland-Altman",
        "Shape modes",
        "Features chosen",
        "Figure 2(a)",
        "Figure 2(c)",
        "weritas less profile",
    ):
        assert part in page
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert np.mean([float(row["dice"]) for row in rows[:20]]) == pytest.approx(evaluation.mean(), abs=1e-5)


def test_the_results_do_not_depend_on_the_number_of_jobs(slice_cases):
    one, two = (
        weritas.evaluate(slice_cases[:6], methods="profile", folds=3, **QUICK | {"jobs": n}) for n in (1, 2)
    )
    assert one.values() == pytest.approx(two.values(), abs=1e-6)


def test_many_slices_of_one_patient_count_once_in_a_paired_test():
    random = np.random.default_rng(0)
    first, second = random.uniform(0.7, 0.9, (2, 5))
    cases = listed_cases(np.repeat(range(5), 20))
    made = [
        ScoredCase(case, "0", method, {"gland": {"dice": dice[int(case.patient)]}}, b"")
        for method, dice in (("a", first), ("b", second))
        for case in cases
    ]
    test = paired_test(Evaluation(made, phantom_grid(), "", {}), "a", "b")
    assert test.patients == 5
    assert test.difference == pytest.approx((second - first).mean())
    assert test.p == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_error_detection_is_the_area_under_the_roc_curve():
    random = np.random.default_rng(0)
    errors = random.exponential(size=500)
    confidence = np.round(random.normal(-errors, 2))
    found = error_detection(confidence, errors)
    assert found.auc == pytest.approx(roc_auc_score(errors >= found.large, -confidence))
    assert error_detection(-errors, errors).recall == 1
    assert error_detection(np.ones(500), errors).auc == 0.5


def test_limits_of_agreement():
    assert limits_of_agreement(np.array([11.0, 22, 33]), np.array([10.0, 20, 30])) == pytest.approx(
        (0.04, 2, 3.96)
    )


@pytest.mark.parametrize("method", ["cascade", "profile"])
def test_a_dataset_of_landmarks_gets_a_landmark_error(slice_cases, method):
    cases = []
    for case in slice_cases[:8]:
        example = case.load()
        edge = boundary_points(example.labels.masks[0], example.scan.grid)
        offsets = edge - edge.mean(axis=0)
        turns = np.exp(1j * np.arctan2(offsets[:, 1], offsets[:, 0]))[:, None]
        points = edge[(turns * np.exp(-2j * np.pi * np.arange(12) / 12)).real.argmax(axis=0)]
        cases.append(Case.of(case.name, replace(example, outlines=(Outline("gland", points),))))
    fold = Fold("0", tuple(cases[:6]), tuple(cases[6:]))
    evaluation = weritas.evaluate(cases, methods=method, folds=[fold], **QUICK)
    assert (
        evaluation.mean(method, "landmark_to_outline_mm") < evaluation.mean(method, "landmark_error_mm") < 3
    )
