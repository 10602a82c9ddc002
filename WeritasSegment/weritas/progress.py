"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the fraction of the whole job that is finished, from 0 to 1."""


def silent(task: str, done: float) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, stop: float) -> Progress:
    """A reporter for the part of a job that runs from `start` to `stop`."""
    return lambda task, done: progress(task, start + done * (stop - start))
