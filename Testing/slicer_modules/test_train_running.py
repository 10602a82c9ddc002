"""Training from the panel: findings, results, and every way in which a run can end."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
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
from WeritasTrainLib.running import process
from WeritasTrainLib.running.history import Training, copy_whole, remove_old_interims

# As Slicer's launcher on Linux (ctkAppLauncher.cpp), but with the arguments of that of 5.10 on Windows.
LAUNCHER = """
import subprocess, sys
arguments = [argument.encode("ascii", "replace").decode() for argument in sys.argv[2:]]
interpreter = subprocess.Popen([sys.executable, *arguments])
with open(sys.argv[1], "w") as file:
    file.write(str(interpreter.pid))
if interpreter.wait() < 0:
    sys.exit(f"error: [{sys.executable}] exit abnormally - Report the problem.")
sys.exit(interpreter.returncode)
"""
WORKER = """
import os, sys, time
def main(scratch, folder, models):
    (scratch / "model.weritas").write_bytes(b"half a model")
    with open(scratch / "events.jsonl", "a") as news:
        news.write('{"stage": "train", "done": 0}\\n{"stage": "train", "do')
    os.write(1, b"\\xff\\xfe\\x00 odd \\x1b[2J\\n" * 20000 + b"<b>Out of luck \\xe4\\n")
    """


@pytest.fixture
def user(desktop, tmp_path, monkeypatch):
    """With a set of five slices open."""
    keep_models_in(tmp_path / "models")
    (tmp_path / "Müller").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "Müller"))
    launcher = [sys.executable, "-c", LAUNCHER, str(tmp_path / "pid")]
    monkeypatch.setattr(process, "python_command", lambda: launcher)
    user = User(desktop)
    user.open_set(phantom_set(tmp_path / "glands", 5, dimensions=2))
    user.choose("cascade")
    yield user
    user.trainer.cancel()


def with_child(monkeypatch, ending):
    """Replace the worker module in the child, which still starts and ends as it really does."""
    name = "WeritasTrainLib.running.worker"
    fake = f"import sys, types; fake = sys.modules[{name!r}] = types.ModuleType('fake'); "
    monkeypatch.setattr(process, "_START", f"{fake}exec({WORKER + ending!r}, vars(fake)); {process._START}")


def interpreter(tmp_path):
    """The ID of the launcher's child."""
    return int((tmp_path / "pid").read_text())


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def assert_nothing_left(user, tmp_path):
    user.desktop.wait_until(lambda: not is_alive(interpreter(tmp_path)), timeout=30)
    assert not list((tmp_path / "Müller").iterdir())
    assert user.trainer.train_button.enabled and not user.trainer.train_button.isHidden()


def earlier_model(tmp_path):
    model = tmp_path / "models" / "glands v1.weritas"
    model.parent.mkdir()
    model.write_bytes(b"earlier")
    return model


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


def test_skipping_the_accuracy_ends_the_real_worker_and_keeps_the_whole_model(user, tmp_path):
    user.choose("cascade", folds=5)
    user.press(user.trainer.train_button)
    run = user.trainer.run
    user.wait_for_training(lambda: run.stage == "measure")
    assert user.trainer.status.text.startswith("Measuring its accuracy") and is_alive(interpreter(tmp_path))
    user.press(user.trainer.cancel_button)
    assert user.trainer.notice.text == "The model is ready, but its accuracy was not measured."
    assert weritas.load_model(user.results.training.model).card.accuracy is None
    assert_nothing_left(user, tmp_path)


@pytest.mark.parametrize("way", ["cancel", "reload", "kill", "open another set"])
def test_an_interrupted_run_leaves_no_worker_and_no_model(user, tmp_path, monkeypatch, way):
    with_child(monkeypatch, "time.sleep(120)")
    earlier = earlier_model(tmp_path)
    user.press(user.trainer.train_button)
    user.desktop.wait_until(lambda: user.trainer.status.text == "Training the model…")
    assert is_alive(interpreter(tmp_path))

    if way == "cancel":
        user.press(user.trainer.cancel_button)
    elif way == "kill":
        os.kill(interpreter(tmp_path), signal.SIGKILL)
        user.desktop.wait_until(lambda: not user.trainer.running)
        assert user.trainer.notice.text.endswith("The computer may have run out of memory.")
    elif way == "open another set":
        user.open_set(phantom_set(tmp_path / "other", 2, dimensions=2))
    else:
        user.desktop.reload("WeritasTrain")
        user = User(user.desktop)
    assert_nothing_left(user, tmp_path)
    assert list(earlier.parent.iterdir()) == [earlier] and earlier.read_bytes() == b"earlier"
    assert user.results.training is None


def test_an_update_outlives_the_scene_and_goes_on_after_slicer_closes(user, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        with_child(patch, "time.sleep(120)")
        user.trainer.options.automatic_box.setChecked(True)
        user.load(example := phantom(5, dimensions=2))
        user.draw(example, [(0, 0)])
        user.press(user.editor.save_button)
        user.desktop.wait_until(lambda: user.trainer.run.stage == "train")
        slicer.mrmlScene.Clear(0)
        user.settle()
        assert user.trainer.status.text == "Your model is learning…" and is_alive(interpreter(tmp_path))
    user.desktop.reload("WeritasTrain")
    user = User(user.desktop, updated=True)
    user.wait_for_training()
    user.settle()
    assert user.trainer.status.text == "Your model has learned from 6 scans."
    assert not (tmp_path / "models").exists(), "a model joins the user's own only when it is used"
    user.press(user.results.use_button)
    assert read_card(tmp_path / "models" / "glands v1.weritas").cases == 6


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


def test_a_crash_with_odd_bytes_is_told_in_plain_text(user, tmp_path, monkeypatch):
    with_child(monkeypatch, "sys.exit(3)")
    assert user.train().state == "crashed"
    assert user.trainer.notice.text.splitlines() == [
        "Training stopped unexpectedly. No new model was made; earlier ones are unchanged.",
        "<b>Out of luck \ufffd",
    ]
    assert not (tmp_path / "models").exists()
    assert_nothing_left(user, tmp_path)


def test_a_python_that_does_not_start_is_reported(user, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "python_command", lambda: [str(tmp_path / "PythonSlicer")])
    user.press(user.trainer.train_button)
    assert "PythonSlicer" in user.trainer.notice.text and not list((tmp_path / "Müller").iterdir())


def test_an_allocation_that_fails_gets_the_hint_about_memory(user, monkeypatch):
    with_child(monkeypatch, "raise MemoryError")
    assert user.train().state == "crashed" and "run out of memory" in user.trainer.notice.text


def test_the_worker_ends_when_slicer_dies(tmp_path, monkeypatch):
    with_child(monkeypatch, "time.sleep(120)")
    fake_slicer = f"""
import pathlib, sys
from WeritasTrainLib.running import process
process._START, folder = {process._START!r}, pathlib.Path(sys.argv[1])
process.python_command = lambda: [sys.executable, "-c", {LAUNCHER!r}, folder / "pid"]
module = "WeritasTrainLib.running.worker"
worker = process.WorkerProcess(module, [pathlib.Path.cwd()], [folder] * 3, folder / "log")
input()
"""
    command, modules = [sys.executable, "-c", fake_slicer, tmp_path], Path(process.__file__).parents[2]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=modules) as application:
        while not (tmp_path / "events.jsonl").exists():
            assert application.poll() is None
            time.sleep(0.05)
        assert is_alive(interpreter(tmp_path))
        application.kill()
    deadline = time.monotonic() + 30
    while is_alive(interpreter(tmp_path)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_time_left_counts_down_from_the_progress_so_far(user, monkeypatch):
    with_child(monkeypatch, "time.sleep(120)")
    user.press(user.trainer.train_button)
    run = user.trainer.run
    user.desktop.wait_until(lambda: run.stage == "train")
    run._stage_began -= 60
    with (run._scratch / "events.jsonl").open("a") as news:
        news.write('ne": 0.25}\n')
    user.desktop.wait_until(lambda: user.trainer.bar.value == 25)
    assert user.trainer.status.text == "Training the model… About 3 minutes left."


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
