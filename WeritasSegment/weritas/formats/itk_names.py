"""Names by which ITK finds the very file that is meant. Where its own will not do, a copy stands in.

On Windows, ITK's libraries open only ASCII paths. Its NIfTI library also rejects `.Nii`, and takes the voxels
of `a.nii.gz` from `a.nii` if both exist.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weritas.formats.names import suffix

ASCII_ONLY = sys.platform == "win32"


@contextmanager
def itk_source(path: Path, voxel_file: Path) -> Iterator[str]:
    """For reading `path`, whose voxels are in `voxel_file`: itself, or a file beside it."""
    ending = suffix(path)
    twin = ending == ".nii.gz" and path.with_suffix("").exists()
    if _can_open(path) and (path.name.endswith(ending) or ".nii" not in ending) and not twin:
        yield str(path)
        return
    with scratch_folder() as folder:
        if voxel_file != path:
            shutil.copyfile(voxel_file, folder / voxel_file.name)
        yield str(shutil.copyfile(path, folder / f"image{ending}"))


@contextmanager
def itk_target(path: Path) -> Iterator[str]:
    """For writing `path`, which is a single file with its extension in lower case."""
    if _can_open(path):
        yield str(path)
        return
    with scratch_folder() as folder:
        yield str(written := folder / f"image{suffix(path)}")
        shutil.copyfile(written, path)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that ITK can open, gone when the block ends."""
    with tempfile.TemporaryDirectory(prefix="weritas-") as folder:
        if sys.platform == "win32" and not folder.isascii():
            import ctypes

            # The folder is under the user's name, which has an ASCII short form.
            short = ctypes.create_unicode_buffer(1024)
            ctypes.windll.kernel32.GetShortPathNameW(folder, short, len(short))
            folder = short.value or folder
        yield Path(folder)


def _can_open(path: Path) -> bool:
    return str(path.absolute()).isascii() if ASCII_ONLY else str(path).isprintable()
