"""Do long work in short steps between the window's events. Threads barely run inside Slicer."""

from collections.abc import Generator

import qt

Work = Generator[float | None, None, None]
"""Yields after each short step: how many seconds to wait before the next, or None for no wait."""


class Stepper:
    """Runs one piece of work at a time, from a timer."""

    def __init__(self) -> None:
        self._work: Work | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._step)

    @property
    def running(self) -> bool:
        return self._work is not None

    def start(self, work: Work, delay: float = 0) -> None:
        """Drop the present work, and begin this after `delay` seconds."""
        self.stop()
        self._work = work
        self._timer.start(round(1000 * delay))

    def hurry(self) -> None:
        """Cut the present wait short."""
        if self._timer.isActive():
            self._timer.start(0)

    def stop(self) -> None:
        """Drop the work. Its `finally` clauses run."""
        work, self._work = self._work, None
        self._timer.stop()
        if work is not None and not work.gi_running:  # type: ignore[attr-defined]
            work.close()

    def _step(self) -> None:
        work = self._work
        if work is None:
            return
        try:
            wait = next(work)
        except BaseException as end:
            if self._work is work:
                self._work = None
            if not isinstance(end, StopIteration):
                raise
        else:
            if self._work is work:
                self._timer.start(round(1000 * (wait or 0)))
            else:
                work.close()  # It was stopped from within its own step.
