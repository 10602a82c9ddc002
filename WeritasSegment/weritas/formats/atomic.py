"""Writing a file so that it is either whole and new, or as it was."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from weritas.errors import WeritasError
from weritas.formats.names import PathLike, suffix

_REPLACE_ATTEMPTS = 5


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A hidden name beside `path`, with its extension, that replaces `path` if the block succeeds.

    Missing folders are made. A failure of the disk becomes a `WeritasError` that names `path`.
    """
    path = Path(path)
    temporary = path.with_name(f".weritas-{secrets.token_hex(6)}{suffix(path)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        _replace(temporary, path)
    except OSError as error:
        raise WeritasError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _replace(temporary: Path, path: Path) -> None:
    # On Windows a virus scanner holds a new file open for a moment, and an open file cannot be replaced.
    for attempt in range(_REPLACE_ATTEMPTS):
        with suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(0.05 * attempt)
    raise OSError("it is read-only, or open in another program")
