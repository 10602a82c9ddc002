"""What the commands print. Results go to standard output; notes, errors and progress to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from weritas.progress import Progress

_SECONDS_BETWEEN_LOG_LINES = 15


def say(text: str = "") -> None:
    """Print a result."""
    print(text, flush=True)


def note(*sentences: str) -> None:
    """Print remarks or errors, one to a line."""
    for sentence in sentences:
        print(sentence, file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    say(json.dumps(value, indent=2, allow_nan=False))


def say_table(rows: Iterable[Sequence[str]]) -> None:
    """Print rows of equal length in aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, gone when the block ends. A log gets a line now and then instead."""
    if not sys.stderr.isatty():
        yield _LogLines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        job = bar.add_task("", total=1)
        yield lambda task, done: bar.update(job, description=task, completed=done)


class _LogLines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, task: str, done: float) -> None:
        if time.monotonic() - self._last > _SECONDS_BETWEEN_LOG_LINES:
            self._last = time.monotonic()
            note(f"{done:4.0%} {task}")
