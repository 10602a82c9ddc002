"""The child process of a training, behind a launcher like Slicer's."""

import subprocess
import sys
import tempfile

from train_support import User, keep_models_in, phantom_set
from WeritasTrainLib.running import process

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


def launched_user(desktop, tmp_path, monkeypatch):
    """With a set of five slices open. Trainings start through a launcher, as in Slicer."""
    keep_models_in(tmp_path / "models")
    (tmp_path / "Müller").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "Müller"))
    launcher = [sys.executable, "-c", LAUNCHER, str(tmp_path / "pid")]
    monkeypatch.setattr(process, "python_command", lambda: launcher)
    user = User(desktop)
    user.open_set(phantom_set(tmp_path / "glands", 5, dimensions=2))
    user.choose("cascade")
    return user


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
