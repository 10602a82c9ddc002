"""Spreading training over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock
from typing import TypeVar

from weritas.progress import Progress, silent

Outcome = TypeVar("Outcome")
Tick = Callable[[float], None]
"""A task calls it with the share of its own work that is done. It raises once the whole job is given up."""


class _GivenUp(Exception):
    pass


def run_tasks(
    tasks: Sequence[Callable[[Tick], Outcome]], jobs: int | None, title: str, progress: Progress = silent
) -> list[Outcome]:
    """Run tasks on `jobs` threads, None being one for each core, and give their outcomes in order.

    Threads share the images, and numpy lets them run side by side. Each has one BLAS thread, so the
    outcome does not depend on `jobs`.
    """
    from threadpoolctl import threadpool_limits

    shares = [0.0] * len(tasks)
    given_up, lock = Event(), Lock()

    def run(number: int) -> Outcome:
        def tick(done: float) -> None:
            if given_up.is_set():
                raise _GivenUp
            with lock:
                shares[number] = done
                progress(title, sum(shares) / len(shares))

        outcome = tasks[number](tick)
        tick(1.0)
        return outcome

    with threadpool_limits(1), ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        try:
            return list(pool.map(run, range(len(tasks))))
        finally:
            given_up.set()
