"""Reading a zip archive in place, so that no patient's files are ever unpacked to a disk.

A member has the path that it would have if the archive were a folder: `study.zip/DICOM/IM1`.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from weritas.errors import WeritasError
from weritas.formats.limits import MAX_DICOM_FILES
from weritas.formats.names import is_hidden, is_zip

MAX_UNPACKED_BYTES = 20_000_000_000
# Scans pack to a third or so. Only small archives, of mostly empty images, may do far better.
_MAX_PACKING_RATIO, _ANY_RATIO_BELOW_BYTES = 100, 200_000_000
_READABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED = 1  # a bit of a member's flags


@contextmanager
def closing_archives() -> Iterator[None]:
    """An archive stays open from one member to the next, until this block or decorated function ends."""
    try:
        yield
    finally:
        _opened.cache_clear()


def members(archive: Path) -> list[Path]:
    """Its files that are not hidden, in order of name."""
    return sorted(_listing(archive)[1])


def archive_of(path: Path) -> Path | None:
    """The archive that `path` is, or lies in."""
    return next((place for place in (path, *path.parents) if is_zip(place)), None)


def open_file(path: Path) -> IO[bytes]:
    """A file on disk, or a member of an archive."""
    try:
        return path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        if (archive := archive_of(path)) is None:
            raise
    opened, entries = _listing(archive)
    return opened.open(entries[path])


def _listing(archive: Path) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
    status = archive.stat()
    return _opened(archive, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _opened(archive: Path, size: int, changed: int) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
    try:
        opened = zipfile.ZipFile(archive)
    except OSError as error:
        raise WeritasError(f"{archive} cannot be opened: {error.strerror}.") from error
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise WeritasError(f"{archive} is truncated, or is not a whole zip archive.") from error
    files = [entry for entry in opened.infolist() if not entry.filename.endswith("/")]
    unpacked = sum(entry.file_size for entry in files)
    most = min(MAX_UNPACKED_BYTES, max(_ANY_RATIO_BELOW_BYTES, _MAX_PACKING_RATIO * size))
    if len(files) > MAX_DICOM_FILES or unpacked > most:
        raise WeritasError(
            f"{archive} unpacks to {len(files):,} files and {unpacked / 1e6:,.0f} MB, where the limits for "
            f"its size are {MAX_DICOM_FILES:,} and {most / 1e6:,.0f} MB. Unpack it first."
        )
    if any(entry.flag_bits & _ENCRYPTED for entry in files):
        raise WeritasError(f"{archive} is locked with a password. Unpack it first.")
    if any(entry.compress_type not in _READABLE for entry in files):
        raise WeritasError(f"{archive} is packed by a method that cannot be read here. Unpack it first.")
    entries = {}
    for entry in files:
        parts = [part for part in entry.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if parts and not any(map(is_hidden, parts)):
            entries[archive.joinpath(*(part.replace(":", "_") for part in parts))] = entry
    return opened, entries
