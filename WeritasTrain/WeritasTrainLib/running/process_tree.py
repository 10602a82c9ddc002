"""A child process that ends together with every process that it started.

Killing the child alone is not enough: `PythonSlicer` is a launcher that starts the real interpreter, and
libraries may start workers of their own.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


class ProcessTree:
    """Starts `command` at a low priority, so that Slicer stays quick, with all its output going to `log`."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=sys.platform != "win32",
                creationflags=flags,
            )
        self._members = _Members(self._child.pid)

    def exit_code(self) -> int | None:
        """The child's, or None while it runs."""
        return self._child.poll()

    def end(self) -> None:
        """End whatever is left of the tree. Call it once, also after the child has exited by itself."""
        self._members.end()
        self._child.kill()
        self._child.wait()


if sys.platform == "win32":
    import ctypes
    import struct
    from ctypes.wintypes import HANDLE

    _EXTENDED_LIMITS = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _SET_QUOTA_AND_TERMINATE = 0x0101

    class _Members:
        """A job object. Windows ends its members when the handle closes, as it does if Slicer crashes."""

        def __init__(self, leader: int) -> None:
            self._kernel = kernel = ctypes.WinDLL("kernel32")
            kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = HANDLE
            self._job = HANDLE(kernel.CreateJobObjectW(None, None))
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION of 64-bit Windows, with only LimitFlags set.
            limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)
            kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, len(limits))
            process = HANDLE(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, leader))
            kernel.AssignProcessToJobObject(self._job, process)
            kernel.CloseHandle(process)

        def end(self) -> None:
            self._kernel.CloseHandle(self._job)

    def serve(owner: int) -> None:
        """Nothing to do in the child: the job object and the flags of its start see to it."""

else:

    class _Members:
        """A process group."""

        def __init__(self, leader: int) -> None:
            self._group = leader

        def end(self) -> None:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for zombies
                os.killpg(self._group, signal.SIGKILL)

    def serve(owner: int) -> None:
        """In the child: give way to the process `owner`, and end the whole tree if that one dies."""

        def watch() -> None:
            with suppress(ProcessLookupError):
                while True:
                    os.kill(owner, 0)
                    time.sleep(0.5)
            _Members(os.getpgrp()).end()

        os.nice(5)
        threading.Thread(target=watch, daemon=True).start()
