"""Both ends of a child process that gets its paths on standard input, and ends when that closes.

`PythonSlicer` is only a launcher. Killing it would leave the interpreter running, and on Windows that of
Slicer 5.10 garbles arguments that are not ASCII. It does pass on its standard input.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

_START = (
    "import json, sys; sys.path[:0], module, paths = json.loads(input()); "
    "from WeritasTrainLib.running.process import serve; serve(module, paths)"
)
_SECONDS_TO_END = 5
# The launcher prints this and exits with 1 if a signal ends the interpreter (ctkAppLauncher.cpp).
_LAUNCHER_SAW_KILL = "exit abnormally - Report the problem."
_LOG_TAIL_BYTES = 8000


def python_command() -> list[str]:
    """Slicer's own Python, without the application."""
    return [shutil.which("PythonSlicer") or sys.executable]


class WorkerProcess:
    """Runs `module.main(*paths)` at a low priority, so that Slicer stays quick. Its output goes to `log`.

    Args:
        packages: folders to import from first. Slicer does not pass its module folders on, and its launcher
            puts installed packages before PYTHONPATH.
    """

    def __init__(self, module: str, packages: Sequence[Path], paths: Sequence[Path], log: Path) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS
        self._log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                [*python_command(), "-c", _START],
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                creationflags=flags,
            )
        assert self._child.stdin is not None
        self._input = self._child.stdin
        self._input.write(json.dumps([packages, module, paths], default=str).encode() + b"\n")

    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._child.poll()

    def was_killed(self) -> bool:
        """Whether a signal ended it, as one does when memory runs out."""
        return (self.exit_code() or 0) < 0 or self.last_output().endswith(_LAUNCHER_SAW_KILL)

    def last_output(self) -> str:
        with self._log.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
            text = file.read().decode(errors="replace")
        return "".join(letter for letter in text if letter.isprintable() or letter == "\n").strip()

    def end(self) -> None:
        """Call it also after the child has exited by itself."""
        self._input.close()
        try:
            self._child.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:  # The interpreter still ends, once its present C call returns.
            self._child.kill()
            self._child.wait()


def serve(module: str, paths: Sequence[str]) -> None:
    """The child's entry. Its input closes when Slicer cancels, quits or crashes."""
    # On Windows, a library that looks at descriptor 0 as it loads would wait behind a pending read.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_when_closed, args=[parent], daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)
    import_module(module).main(*map(Path, paths))  # Importing is slow, so only once it can be cancelled.


def _exit_when_closed(descriptor: int) -> NoReturn:
    os.read(descriptor, 1)
    os._exit(1)
