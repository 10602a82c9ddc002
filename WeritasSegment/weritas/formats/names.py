"""What a file's name says. Extensions count in any letter case."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".seg.nrrd", ".seq.nrrd", ".mha", ".mhd")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_DOUBLE_SUFFIXES = (".nii.gz", ".seg.nrrd", ".seq.nrrd", ".mrk.json", ".seg.dcm", ".rtstruct.dcm")
_KNOWN_SUFFIXES = (*PICTURE_SUFFIXES, *VOLUME_SUFFIXES, *DICOM_SUFFIXES, *_DOUBLE_SUFFIXES, ".fcsv", ".stl")
_SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "dicomdir")


def suffix(path: PathLike) -> str:
    """The extension in lower case, with both parts of one such as `.nii.gz`."""
    name = Path(path).name.lower()
    return next((ending for ending in _DOUBLE_SUFFIXES if name.endswith(ending)), Path(name).suffix)


def stem(path: PathLike) -> str:
    """The name without the extension of a format that we know. Other dots stay."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 - "." needs a name, and a link keeps its own
    return name[: -len(suffix(name))] if suffix(name) in _KNOWN_SUFFIXES else name


def is_hidden(path: PathLike) -> bool:
    """Whether the operating system or an archive put it there, and not the user."""
    name = Path(path).name
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES
