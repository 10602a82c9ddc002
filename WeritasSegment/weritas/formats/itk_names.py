"""Names that ITK can open. On Windows its libraries take only ASCII, so a copy stands in for any other."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weritas.errors import WeritasError
from weritas.formats.names import suffix

ASCII_ONLY = sys.platform == "win32"


@contextmanager
def itk_source(path: Path, voxel_file: Path) -> Iterator[str]:
    """For reading `path`, whose voxels are in `voxel_file`: itself, or a file beside it."""
    if _can_open(path):
        yield str(path)
        return
    with scratch_folder() as folder:
        if voxel_file != path:
            shutil.copyfile(voxel_file, folder / voxel_file.name)
        yield str(shutil.copyfile(path, folder / f"image{suffix(path)}"))


@contextmanager
def itk_target(path: Path) -> Iterator[str]:
    """For writing `path`, which is a single file with its extension in lower case."""
    if _can_open(path):
        yield str(path)
        return
    with scratch_folder() as folder:
        yield str(written := folder / f"image{suffix(path)}")
        content = written.read_bytes()
    path.write_bytes(content)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that ITK can open, gone when the block ends. Its failures are its own."""
    try:
        # The usual place is under the user's name. The system's own lets no user list another's files.
        usual = not ASCII_ONLY or tempfile.gettempdir().isascii()
        parent = None if usual else os.path.expandvars(r"%SYSTEMROOT%\Temp")
        with tempfile.TemporaryDirectory(prefix="weritas-", dir=parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise WeritasError(
            f"The folder for temporary files could not be written to: {error.strerror or error}. "
            "Free some space there, or set TMPDIR to another folder."
        ) from error


def _can_open(path: Path) -> bool:
    return str(path.absolute()).isascii() if ASCII_ONLY else str(path).isprintable()
