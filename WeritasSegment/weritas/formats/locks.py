"""One run at a time for each output. The system ends a lock with its process, so none goes stale."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import fsencode
from pathlib import Path

from weritas.errors import WeritasError


@contextmanager
def sole_writer(output: Path, *, folder: bool = False) -> Iterator[None]:
    """Refuse at once if another run is writing this file, or `folder`. Nothing is left behind."""
    from filelock import FileLock, Timeout

    place = output.resolve() if folder else output.parent.resolve()
    name = b"" if folder else fsencode(output.name.casefold())
    path = place / f".weritas-{zlib.crc32(name):08x}.lock"
    made = [parent for parent in path.parents if not parent.exists()]
    lock = FileLock(path, timeout=0)
    try:
        place.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise WeritasError(
            f"Another run is writing {output}. Wait for it to end, or choose another name."
        ) from error
    except OSError as error:
        raise WeritasError(f"{output} cannot be written: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, but there releasing removes it.
            path.unlink()
        lock.release()
        with suppress(OSError):
            for parent in made:
                parent.rmdir()
