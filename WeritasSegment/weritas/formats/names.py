"""Telling kinds of file apart without reading them. Extensions count in any letter case."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike[str]

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
VOLUME_SUFFIXES = (
    *(".nii", ".nii.gz", ".hdr", ".hdr.gz"),
    *(".nrrd", ".nhdr", ".seg.nrrd", ".seq.nrrd", ".mha", ".mhd"),
)
# Headers whose voxels are in another file, and the usual extensions of that file.
HEADER_SUFFIXES = (".hdr", ".hdr.gz", ".nhdr", ".mhd")
VOXEL_SUFFIXES = (".img", ".img.gz", ".raw", ".raw.gz", ".zraw")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_DOUBLE_SUFFIXES = (
    *(".nii.gz", ".hdr.gz", ".img.gz", ".raw.gz"),
    *(".seg.nrrd", ".seq.nrrd", ".mrk.json", ".seg.dcm", ".rtstruct.dcm"),
)
_KNOWN_SUFFIXES = (
    *(*PICTURE_SUFFIXES, *VOLUME_SUFFIXES, *DICOM_SUFFIXES, *_DOUBLE_SUFFIXES),
    *(*VOXEL_SUFFIXES, ".fcsv", ".stl", ".zip"),
)
_SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "dicomdir")
_PREAMBLE = 128
# Files without the preamble start with an element of the meta or the identifying group.
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")


def suffix(path: PathLike) -> str:
    """The extension in lower case, with both parts of one such as `.nii.gz`."""
    name = Path(path).name.lower()
    return next((ending for ending in _DOUBLE_SUFFIXES if name.endswith(ending)), Path(name).suffix)


def absolute(path: PathLike) -> Path:
    """Without `..`, but a link keeps its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def stem(path: PathLike) -> str:
    """The name without the extension of a format that we know. Other dots stay."""
    name = absolute(path).name
    return name[: -len(suffix(name))] if suffix(name) in _KNOWN_SUFFIXES else name


def is_hidden(path: PathLike) -> bool:
    """Whether the operating system or an archive put it there, and not the user."""
    return _hides(Path(path).name)


def _hides(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def is_dicom(path: Path) -> bool:
    """Whether the file starts as DICOM does, whatever its name."""
    with path.open("rb") as file:
        return starts_as_dicom(file)


def starts_as_dicom(file: IO[bytes]) -> bool:
    """The same for an open file, which is left at its start."""
    start = file.read(_PREAMBLE + 4)
    file.seek(0)
    return start[_PREAMBLE:] == b"DICM" or (start[:2] in _FIRST_GROUPS and start[3:4] == b"\0")


def is_dicomdir(path: Path) -> bool:
    """Whether it is the index of a DICOM disc or export, which stands for its folder."""
    return stem(path).lower() == "dicomdir" and path.is_file()


def is_zip(path: Path) -> bool:
    return path.name.lower().endswith(".zip") and path.is_file()


def files_under(folder: Path) -> Iterator[Path]:
    """Every file below a folder that is not hidden, in order of name. A linked folder is entered once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (place := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(place)
        folders[:] = sorted(name for name in folders if not _hides(name))
        here = Path(parent)  # Parsing it again for each of a study's files would be slow.
        paths = (here / name for name in sorted(names) if not _hides(name))
        # `Path.is_file` raises an error for a link into a folder that may not be opened.
        yield from (path for path in paths if os.path.isfile(path))  # noqa: PTH113


def is_plain_image(path: Path) -> bool:
    """Whether it is named as an image in a format other than DICOM."""
    return suffix(path) in (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES) and not path.is_dir()
