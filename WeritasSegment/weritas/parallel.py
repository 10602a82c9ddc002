"""Spreading training over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Generic, TypeVar

from weritas.progress import Progress, silent

Returned = TypeVar("Returned")
Tick = Callable[[float], None]
"""A task calls it with the fraction of its own work that is done. It raises once the job is cancelled."""


class _Cancelled(Exception):
    pass


@dataclass(eq=False)
class Task(Generic[Returned]):
    """Work that keeps its outcome, so that tasks of different kinds can run together.

    Attributes:
        long: whether to start it before the others, so that the cores finish together.
    """

    work: Callable[[Tick], Returned]
    long: bool = False
    outcome: Returned = field(init=False)

    def __call__(self, tick: Tick) -> None:
        self.outcome = self.work(tick)


def run_tasks(
    tasks: Sequence[Callable[[Tick], Returned]], jobs: int | None, title: str, progress: Progress = silent
) -> list[Returned]:
    """Run tasks on `jobs` threads, None being one for each core, and give their outcomes in order.

    Threads share the images, and numpy lets them run side by side. Each has one BLAS thread, so the
    outcome does not depend on `jobs`.
    """
    from threadpoolctl import threadpool_limits

    fractions = [0.0] * len(tasks)
    cancelled, lock = Event(), Lock()

    def run(number: int) -> Returned:
        def tick(done: float) -> None:
            if cancelled.is_set():
                raise _Cancelled
            with lock:
                fractions[number] = done
                progress(title, sum(fractions) / len(fractions))

        outcome = tasks[number](tick)
        tick(1.0)
        return outcome

    with threadpool_limits(1), ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        try:
            return list(pool.map(run, range(len(tasks))))
        finally:
            cancelled.set()
