"""Files of volumes, each to its reader or writer. Only NRRD and MetaImage wait for ITK to load."""

from collections.abc import Mapping
from pathlib import Path

from weritas.arrays import Array
from weritas.errors import WeritasError
from weritas.formats import nifti, text_headers
from weritas.formats.names import is_dicom, suffix
from weritas.formats.stored import Stored
from weritas.geometry.grid import Grid

_OTHER_CONTENT = {
    b"PK\3\4": "it is a zip archive",
    b"\x1f\x8b": "it is a gzip archive of something else",
    b"BZh": "it is a bzip2 archive",
    b"version https://git-lfs": "it is a Git LFS pointer to a file that was not downloaded",
}


def read_volumes(path: Path) -> Stored:
    """Every volume in the file, once its header and length are checked. The content tells the format."""
    try:
        if header := text_headers.read_header(path):
            from weritas.formats.itk_files import read_with_itk

            return read_with_itk(path, header)
        if (nifti_header := nifti.read_header(path)) is not None:
            return nifti.read_nifti(path, nifti_header)
    except MemoryError as error:
        raise WeritasError(f"{path} is too large for the memory that is free.") from error
    except OSError as error:
        raise WeritasError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    with path.open("rb") as file:
        start = file.read(32)
    causes = [cause for magic, cause in _OTHER_CONTENT.items() if start.startswith(magic)]
    causes += ["it is DICOM, so end its name with .dcm"] * is_dicom(path)
    raise WeritasError(": ".join([f"{path} is not a NIfTI, NRRD or MetaImage file", *causes[:1]]) + ".")


def has_two_axes(path: Path) -> bool:
    """Whether the file stores its slice as a 2D image, and not as a volume one voxel thick."""
    if header := text_headers.read_header(path):
        from weritas.formats.itk_files import axis_count

        return axis_count(path, header) == 2
    return (nifti_header := nifti.read_header(path)) is not None and bool(nifti_header["dim"][0] == 2)


def write_volumes(
    volumes: Array, grid: Grid, path: Path, *, flat: bool = False, fields: Mapping[str, str] | None = None
) -> None:
    """Write `volumes` `[layer, k, j, i]` in the format that the extension names.

    With `flat`, the one slice is stored as a 2D image. `fields` go into the header; NIfTI has only "descrip".
    """
    fields = fields or {}
    if suffix(path).startswith(".nii"):
        nifti.write_nifti(volumes, grid, path, flat=flat, descrip=fields.get("descrip", ""))
    else:
        from weritas.formats.itk_files import write_with_itk

        write_with_itk(volumes, grid, path, flat, fields)
