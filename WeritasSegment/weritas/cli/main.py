"""The `weritas` command: runs a sub-command, and turns whatever goes wrong into a sentence and a status."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

import click

from weritas.cli.commands import INTERRUPTED, app
from weritas.cli.terminal import note
from weritas.errors import WeritasError

FAILED = 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, by default the process's own. Gives the exit status."""
    if arguments is None:
        _prepare_process()
    try:
        status = app(arguments, prog_name="weritas", standalone_mode=False)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except click.ClickException as error:
        sentence = " ".join(error.format_message().split())
        context = getattr(error, "ctx", None)
        note(sentence + (f" See '{context.command_path} --help'." if context else ""))
        return error.exit_code
    except Exception as error:
        if os.environ.get("WERITAS_DEBUG"):
            raise
        note(_explained(error))
        return FAILED
    if status == INTERRUPTED:
        note("Stopped. No file was left half written.")
    return status or 0


def _explained(error: Exception) -> str:
    from concurrent.futures import BrokenExecutor

    if isinstance(error, WeritasError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Close other programs, or try --jobs 1."
    if isinstance(error, BrokenExecutor):
        return "A worker process was ended, perhaps for want of memory. Try --jobs 1."
    if isinstance(error, OSError) and error.strerror:
        return f"Reading or writing {error.filename or 'a file'} failed: {error.strerror}."
    cause = f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
    return (
        f"Weritas met a fault of its own ({cause}). Set WERITAS_DEBUG=1 to see where, and please report it."
    )


def _prepare_process() -> None:
    # As `fitting.blas` does, but without ever starting the threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries' objects for cycles, as they load and on exit, finds nothing and costs 15%.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it reuses smaller ones instead of mapping each array afresh.
    bytes(30_000_000)
    # A request to terminate unwinds as Ctrl-C does, so that temporary files and worker processes go too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A Windows pipe cannot encode every name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
