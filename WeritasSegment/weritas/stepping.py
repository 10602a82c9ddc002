"""Running work that is written as a generator of short steps."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")
Item = TypeVar("Item")
Other = TypeVar("Other")


def finish(work: Generator[Any, None, Outcome]) -> Outcome:
    """Run `work` to its end, and give what it returns."""
    while True:
        try:
            next(work)
        except StopIteration as stop:
            return stop.value


def mapped(
    work: Generator[Item, None, Outcome], change: Callable[[Item], Other]
) -> Generator[Other, None, Outcome]:
    """The same work with each step changed."""
    while True:
        try:
            step = next(work)
        except StopIteration as stop:
            return stop.value
        yield change(step)
