"""Training from the panel: findings, results, earlier models and missing libraries."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
import weritas
from train_support import User, give_model, keep_models_in, phantom_set
from weritas.model_file.archive import read_card
from weritas.phantoms import phantom
from WeritasTrainLib.running.history import Training, copy_whole, remove_old_interims
from worker_support import (
    assert_nothing_left,
    earlier_model,
    launched_user,
    with_child,
)


@pytest.fixture
def user(desktop, tmp_path, monkeypatch):
    user = launched_user(desktop, tmp_path, monkeypatch)
    yield user
    user.trainer.cancel()


def picture(label):
    return label.grab().toImage()


def test_results_of_a_contour_method(user, tmp_path):
    training_set = user.widget.logic.training_set
    training_set.set_outline("case005", labels=training_set.load("case005").labels, origin="corrected")
    earlier = earlier_model(tmp_path)
    user.choose("weritas", report=True)
    user.press(user.trainer.train_button)
    results = user.results
    user.wait_for_training(lambda: results.training is not None)
    assert user.trainer.running and results.use_button.enabled, "the model should come before its accuracy"
    assert results.accuracy.text == "Accuracy: being measured…"

    user.desktop.open("Data")
    user.wait_for_training()
    user = User(user.desktop)
    assert user.trainer.notice.text == "Finished."
    training = results.training
    assert training.model.name == "glands v2.weritas" and earlier.read_bytes() == b"earlier"
    accuracy = read_card(training.model).accuracy
    assert accuracy.cases == 4 and "a model began" in results.explanation.text
    assert accuracy.dice == pytest.approx(np.mean([score.dice for score in training.scores]))
    assert results.accuracy.text == f"Accuracy: Dice {accuracy.dice:.2f}" and accuracy.dice > 0.5

    results.worst.label.linkActivated("0")
    user.settle()
    assert user.editor.draft.volume.GetName() == min(training.scores, key=lambda score: score.dice).case
    results.box.collapsed = results.modes.box.collapsed = results.features.box.collapsed = False
    user.settle()
    mean, first_map = picture(results.modes.picture), picture(results.features.picture)
    results.modes.sliders[0].setValue(30)
    results.features.list.setCurrentIndex(1)
    assert picture(results.modes.picture) != mean and picture(results.features.picture) != first_map
    results.modes.sliders[0].setValue(0)
    assert picture(results.modes.picture) == mean

    user.press(results.report_button)
    assert user.desktop.opened_urls == [training.report.as_uri()] and "case001" in training.report.read_text()
    user.press(results.copy_button, tmp_path / "for a colleague")
    assert weritas.load_model(tmp_path / "for a colleague.weritas").card.accuracy == accuracy
    user.cases.table.item(0, 0).setCheckState(qt.Qt.Unchecked)
    user.settle()
    assert user.trainer.update_button.visible
    assert_nothing_left(user, tmp_path)


def test_training_goes_on_from_the_last_model_only_while_cases_are_added(user):
    def went_on(*included):
        for row in range(5):
            user.cases.table.item(row, 0).setCheckState(qt.Qt.Checked if row in included else qt.Qt.Unchecked)
        user.settle()
        assert user.train().state == "finished"
        return any("went on from" in note for note in read_card(user.results.training.model).notes)

    user.choose("cascade", folds=1)
    assert not went_on(0, 1, 2)
    assert went_on(0, 1, 2, 3)
    assert not went_on(1, 2, 3, 4), "a case that was left out must be forgotten"
    mend(user, "case002")
    assert not went_on(0, 1, 2, 3, 4), "and so must an outline that was wrong"


def mend(user, name):
    training_set = user.widget.logic.training_set
    labels = training_set.load(name).labels
    training_set.set_outline(name, labels=replace(labels, masks=np.roll(labels.masks, 1, axis=-1)))
    user.refresh()


def test_the_panel_says_when_the_cases_differ_from_those_learned(user):
    training_set, update = user.widget.logic.training_set, user.trainer.update_button
    training_set.set_left_out("case005", True)
    user.choose("cascade", folds=1)
    user.train()
    assert not update.visible
    training_set.set_left_out("case005", False)
    user.choose("cascade", folds=2)
    user.train()
    assert "trained afresh" in user.results.explanation.text

    labels = training_set.load("case002").labels
    mend(user, "case002")
    assert update.visible and user.trainer.status.text == "The model has yet to learn the latest cases."
    training_set.set_outline("case002", labels=labels)
    user.refresh()
    assert not update.visible


def test_a_training_of_the_first_release_is_shown_and_judged_by_its_files(user, tmp_path):
    model, folder = earlier_model(tmp_path), tmp_path / "glands" / "trainings" / "1"
    model.write_bytes(next(Path(__file__).parents[1].glob("fixtures/model_v1_*.weritas")).read_bytes())
    cases = [f"case00{number}" for number in range(1, 6)]
    summary = {"model": model.name, "cases": cases, "features": [], "scores": [["case003", 0.5, ""]]}
    folder.mkdir(parents=True)
    (folder / "summary.json").write_text(json.dumps(summary))
    user.refresh()
    assert "case003" in user.results.worst.label.text and not user.trainer.update_button.visible
    mend(user, "case002")
    assert user.trainer.update_button.visible


def test_cases_that_look_wrong_are_named_before_training(user, tmp_path):
    training_set, example = user.widget.logic.training_set, phantom(7, dimensions=2)
    training_set.add(example.scan, labels=replace(example.labels, masks=example.labels.masks & False))
    training_set.add(training_set.scan("case001"), labels=training_set.load("case001").labels)
    user.refresh()
    user.choose("cascade", folds=1)

    assert user.train().state == "halted"
    assert [row[0] for row in user.table() if row[2].startswith("Looks wrong")] == ["case006", "case007"]
    assert "is empty" in user.trainer.links.label.text and user.trainer.anyway_button.isHidden()
    assert not (tmp_path / "models").exists()
    user.trainer.links.label.linkActivated("1")
    user.settle()
    assert user.editor.draft.volume.GetName() == "case007"

    user.cases.table.item(5, 0).setCheckState(qt.Qt.Unchecked)
    user.settle()
    assert "is empty" not in user.trainer.links.label.text
    assert user.train(user.trainer.anyway_button).state == "finished"
    assert read_card(user.results.training.model).cases == 6
    assert user.results.accuracy.text == "Accuracy: not measured"


def test_only_old_interim_models_that_no_outline_needs_are_removed(tmp_path):
    training_set, models = phantom_set(tmp_path / "glands", 0), keep_models_in(tmp_path / "models")
    (tmp_path / "any").write_bytes(b"a model")
    kept = Training.next(training_set.folder, models)
    copy_whole(tmp_path / "any", kept.model)
    kept.save()
    interims = [give_model(training_set, tmp_path / "any") for _ in range(6)]
    used = interims[0].kept_in(models)
    remove_old_interims(training_set.folder, models, {str(interims[1].model)})
    assert list(Training.all(training_set.folder, models)) == [*interims[:2:-1], interims[1], kept]
    assert used.read_bytes() == b"a model"
    (taken := models / interims[5].model.name).write_bytes(b"another of that name")
    assert interims[5].kept_in(models).name == "glands v7 (2).weritas" and taken.read_bytes() != b"a model"


@pytest.fixture
def without(monkeypatch):
    """Make libraries look absent, and record what pip is asked for."""
    installed = []

    def hide(*names):
        for name in names:
            monkeypatch.setitem(sys.modules, name, None)
        monkeypatch.setattr(slicer.util, "pip_install", installed.append)
        return installed

    return hide


def test_nothing_is_installed_or_trained_after_a_refusal(user, without, monkeypatch):
    with_child(monkeypatch, "pass")
    installed = without("sklearn", "threadpoolctl")
    user.choose("weritas+forest")
    user.press(user.trainer.train_button, False)
    assert (
        "threadpoolctl, scikit-learn" in user.trainer.notice.text
        and "Nothing was installed" in user.trainer.notice.text
    )
    assert user.trainer.run is None and not installed

    user.choose("cascade")
    user.press(user.trainer.train_button, True)
    assert (
        user.trainer.run is not None
        and installed[0][0] == "threadpoolctl"
        and "scikit-learn" not in installed[0]
    )


def test_cascade_trains_and_is_measured_without_the_reports_libraries(user, without, monkeypatch, tmp_path):
    absent = tmp_path / "absent"
    absent.mkdir()
    for name in (
        "matplotlib",
        "jinja2",
        "sklearn",
        "joblib",
        "click",
        "rich",
        "highdicom",
        "slicer",
        "qt",
        "vtk",
    ):
        (absent / f"{name}.py").write_text(f"raise ModuleNotFoundError('No module {name}', name='{name}')")
    monkeypatch.setenv("PYTHONPATH", str(absent))
    installed = without("matplotlib")
    user.choose("cascade", report=True)
    user.desktop.answer(False)
    assert user.train().state == "finished" and not installed
    assert "There is no report" in user.trainer.notice.text and not user.results.report_button.enabled
    assert len(user.results.training.scores) == 5 and user.results.features.box.isHidden()
