"""A job in a child process, which reports through a file in a scratch folder."""

import json
import logging
import shutil
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

import weritas
from weritas.errors import WeritasError

from WeritasTrainLib.running.process import WorkerProcess

State = Literal["running", "finished", "halted", "refused", "crashed", "cancelled"]
JOB = "job.json"
_EVENTS = "events.jsonl"
_LOG = "output.log"
_POLL_SECONDS = 0.1
_PACKAGES = Path(weritas.__file__).parents[1], Path(__file__).parents[2]


def emit(scratch: Path, **event: object) -> None:
    """In the child: tell Slicer something."""
    with (scratch / _EVENTS).open("a", encoding="ascii") as file:
        file.write(json.dumps(event, default=str) + "\n")


@contextmanager
def reporting_the_end(scratch: Path) -> Iterator[None]:
    """In the child, round all its work."""
    try:
        yield
    except WeritasError as error:
        emit(scratch, error=str(error))
    emit(scratch, finished=True)


class ChildRun(ABC):
    """Starts `module.main(scratch, *paths)` at once. Call `poll` from a timer, or `wait` in a script.

    Attributes:
        state: "refused" and "crashed" come with `error`: the engine's own sentence, or the last line that
            the child printed. It is empty if the child was killed or ran out of memory.
    """

    def __init__(self, module: str, job: str, paths: Sequence[Path]) -> None:
        self.state: State = "running"
        self.error = ""
        self._read = 0
        self._ending: State = "finished"
        self._lock = threading.Lock()  # A panel polls in a thread, and cancels outside it.
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="weritas-training-"))
        try:
            (scratch / JOB).write_text(job, encoding="utf-8")
            (scratch / _EVENTS).touch()
            self._process = WorkerProcess(module, _PACKAGES, [scratch, *paths], scratch / _LOG)
        except OSError:
            shutil.rmtree(scratch, ignore_errors=True)
            raise

    def poll(self) -> bool:
        """Take in what the child has done since the last call, and tell whether it is still running."""
        with self._lock:
            if self.state == "running":
                self._take_in()
            return self.state == "running"

    def wait(self) -> Self:
        """Block until the run has ended."""
        try:
            while self.poll():
                time.sleep(_POLL_SECONDS)
        finally:
            self.cancel()
        return self

    def cancel(self) -> None:
        """End the child. What it has already handed over stays."""
        with self._lock:
            if self.state == "running":
                self._end("cancelled")

    @abstractmethod
    def _handle(self, event: dict[str, Any]) -> None:
        """Take in one event. The scratch folder lasts until the one that holds "finished" is handled."""

    def _take_in(self) -> None:
        exit_code = self._process.exit_code()  # Asked first, so that no last event is missed.
        try:
            for event in self._unread_events():
                self._handle(event)
                if "error" in event:
                    self.error, self._ending = event["error"], "refused"
                elif "finished" in event:
                    self._end(self._ending)
        except (WeritasError, OSError) as error:
            self.error = str(error)
            self._end("refused")
        except (TypeError, LookupError):
            logging.exception("Weritas: a worker's news was not understood.")
            self.error = "If Weritas was updated while Slicer was open, restart Slicer."
            self._end("crashed")
        if self.state == "running" and exit_code is not None:
            output = self._process.last_output()
            self.error = output.rpartition("\n")[2][:300]
            if self._process.was_killed() or "MemoryError" in self.error:
                self.error = ""
            logging.warning("Weritas: a worker ended with code %s. Its last output:\n%s", exit_code, output)
            self._end("crashed")

    def _unread_events(self) -> list[dict[str, Any]]:
        with (self._scratch / _EVENTS).open("rb") as file:
            file.seek(self._read)
            whole, line_end, _still_being_written = file.read().rpartition(b"\n")
        self._read += len(whole + line_end)
        return [json.loads(line) for line in whole.splitlines()]

    def _end(self, state: State) -> None:
        self._process.end()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.state = state
