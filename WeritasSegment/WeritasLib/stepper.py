"""Do long work in short steps between the window's events."""

import gc
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from threading import Lock
from typing import Any, TypeVar

import qt
from weritas.fitting import one_blas_thread

Work = Generator[float | None, None, None]
"""Yields after each short step: how many seconds to wait before the next, or None for no wait."""

_Value = TypeVar("_Value")
_STEP_SECONDS = 0.015
_TURN = Lock()
_UNDER_WAY: set[Future[Any]] = set()


def in_thread(function: Callable[[], _Value]) -> Generator[None, None, _Value]:
    """Work that gives the function's value. It must touch neither the scene nor Qt, and cannot be cancelled.

    Slicer's event loop holds Python's lock, so a thread runs only while a step waits for it.
    """

    def ended(future: Future[_Value]) -> None:
        _UNDER_WAY.discard(future)
        if not _UNDER_WAY:
            gc.enable()

    gc.disable()  # A collection in the thread would destroy Qt's and VTK's objects there.
    pool = ThreadPoolExecutor(1)
    _UNDER_WAY.add(future := pool.submit(one_blas_thread()(function)))
    future.add_done_callback(ended)
    pool.shutdown(wait=False)
    while not wait([future], _STEP_SECONDS).done:
        yield
    return future.result()


def steps_in_thread(steps: Iterator[_Value]) -> Iterator[_Value | None]:
    """The engine's `steps`, each taken as by `in_thread`, with None for every wait."""
    while (step := (yield from in_turn(partial(next, steps, None)))) is not None:
        yield step


def in_turn(function: Callable[[], _Value]) -> Generator[None, None, _Value]:
    """As `in_thread`, but after any call that dropped work has left running: they may share a fit."""

    def locked() -> _Value:
        with _TURN:
            return function()

    return in_thread(locked)


def single_shot(action: Callable[[], object]) -> qt.QTimer:
    """A timer that calls `action` once after each start. Starting it again puts the call off."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", action)
    return timer


class Stepper:
    """Runs one piece of work at a time, from a timer."""

    def __init__(self) -> None:
        self._work: Work | None = None
        self._timer = single_shot(self._step)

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

    def finish(self) -> None:
        """Do the rest of the work at once."""
        while self._work is not None and not self._work.gi_running:  # type: ignore[attr-defined]
            self._step()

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
            pause = next(work)
        except BaseException as end:
            if self._work is work:
                self._work = None
            if not isinstance(end, StopIteration):
                raise
        else:
            if self._work is work:
                self._timer.start(round(1000 * (pause or 0)))
            else:
                work.close()  # It was stopped from within its own step.
