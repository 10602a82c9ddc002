"""Every way in which the child process of a training can end."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import slicer
import weritas
from train_support import User, phantom_set
from weritas.model_file.archive import read_card
from weritas.phantoms import phantom
from WeritasTrainLib.running import process
from worker_support import (
    LAUNCHER,
    assert_nothing_left,
    earlier_model,
    interpreter,
    is_alive,
    launched_user,
    with_child,
)


@pytest.fixture
def user(desktop, tmp_path, monkeypatch):
    user = launched_user(desktop, tmp_path, monkeypatch)
    yield user
    user.trainer.cancel()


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


def test_a_crash_with_odd_bytes_is_told_in_plain_text(user, tmp_path, monkeypatch):
    with_child(monkeypatch, "sys.exit(3)")
    assert user.train().state == "crashed"
    assert user.trainer.notice.text.splitlines() == [
        "Training stopped unexpectedly. No new model was made; earlier ones are unchanged.",
        "<b>Out of luck \ufffd",
    ]
    assert not (tmp_path / "models").exists()
    assert_nothing_left(user, tmp_path)


def test_a_worker_of_another_version_is_ended(user, tmp_path, monkeypatch):
    news = '{"findings": [{"unheard_of": 1}], "halted": false}\\n'
    with_child(monkeypatch, f"(scratch / 'events.jsonl').write_text('{news}'); time.sleep(60)")
    assert user.train().state == "crashed" and "restart Slicer" in user.trainer.notice.text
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
