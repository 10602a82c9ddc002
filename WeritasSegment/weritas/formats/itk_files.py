"""NIfTI, NRRD and MetaImage files, through SimpleITK."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from weritas.arrays import Array
from weritas.errors import WeritasError
from weritas.formats import integrity
from weritas.formats.atomic import atomic_path
from weritas.formats.itk_names import itk_source, itk_target, scratch_folder
from weritas.formats.limits import check_size
from weritas.formats.names import suffix
from weritas.formats.stored import Stored, check_axes, without_warnings
from weritas.geometry.grid import Grid, swap_ras_lps

_NIFTI = ("NIfTI", "NiftiImageIO", integrity.nifti_payload)
_NRRD = ("NRRD", "NrrdImageIO", integrity.nrrd_payload)
_META = ("MetaImage", "MetaImageIO", integrity.meta_payload)
_NIFTI_HEADER = 352
_NIFTI_COLOUR_TYPES = ("128", "2304")
# Without it, ITK refuses a NIfTI file whose axes were rounded. We judge the skew ourselves.
_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"


def read_volumes(path: Path) -> Stored:
    """Every volume in the file, once its header and its length have been checked."""
    kind, _, find_payload = _format(path)
    payload = find_payload(path)
    wrong = WeritasError(f"{path} is damaged, truncated, or not a {kind} file.")
    if payload is None:
        raise wrong
    try:
        with _reader(path, payload) as reader:
            fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
            space = [axis for axis in range(reader.GetDimension()) if not _is_time(fields, axis)][:3]
            size = [reader.GetSize()[axis] for axis in space]
            values = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
            if len(size) < 2 or values == 0:
                raise WeritasError(f"{path} holds no image, only {values} values.")
            check_size(path, size, values // math.prod(size))
            _check_payload(payload, reader, fields, values)
            grid = _grid(path, reader, space, fields)
            image = reader.Execute()
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            raise WeritasError(f"{path} is too large for the memory that is free.") from error
        integrity.check_whole(payload, 0)
        raise wrong from error
    voxels = sitk.GetArrayFromImage(image)
    last = image.GetDimension() - 1
    voxels = np.moveaxis(voxels, [last - axis for axis in space], [-1, -2, -3][: len(space)])
    colour = fields.get("datatype") in _NIFTI_COLOUR_TYPES or "RGB" in fields.get(
        "NRRD_pixel_original_kind", ""
    )
    files = tuple(dict.fromkeys([path, payload.file]))
    return Stored(voxels.reshape(-1, *grid.shape), grid, files, colour, fields)


def stored_in(image: sitk.Image, name: str) -> Stored:
    """The volumes of an image in memory. Components and a fourth axis count as phases."""
    grid = _grid(name, image, list(range(image.GetDimension()))[:3], {})
    components = image.GetNumberOfComponentsPerPixel()
    voxels = sitk.GetArrayFromImage(image)
    volumes = (np.moveaxis(voxels, -1, 0) if components > 1 else voxels).reshape(-1, *grid.shape)
    colour = image.GetPixelID() == sitk.sitkVectorUInt8 and components in (3, 4) and grid.dimensions == 2
    return Stored(volumes, grid, (), colour)


def has_two_axes(path: Path) -> bool:
    """Whether the file stores its slice as a 2D image, and not as a volume one voxel thick."""
    if (payload := _format(path)[2](path)) is None:
        return False
    with _reader(path, payload) as reader:
        return bool(reader.GetDimension() == 2)


def read_compressed_dicom(save: Callable[[Path], None]) -> Array | None:
    """The pixels of the DICOM file that `save` writes, or None if ITK cannot decode them."""
    with scratch_folder() as folder:
        save(path := folder / "image.dcm")
        try:
            with _quiet():
                return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
        except RuntimeError:
            return None


def write_volumes(
    volumes: Array, grid: Grid, path: Path, *, flat: bool = False, fields: Mapping[str, str] | None = None
) -> None:
    """Write `volumes` `[layer, k, j, i]` in the format that the extension names.

    With `flat`, the one slice is stored as a 2D image. `fields` go into an NRRD header.
    """
    axes = 2 if flat else 3
    voxels = np.moveaxis(volumes[:, 0] if flat else volumes, 0, -1)
    image = sitk.GetImageFromArray(voxels if len(volumes) > 1 else voxels[..., 0], isVector=len(volumes) > 1)
    origin, spacing, direction = grid.to_lps()
    image.SetOrigin(origin[:axes].tolist())
    image.SetSpacing(spacing[:axes].tolist())
    image.SetDirection(direction.reshape(3, 3)[:axes, :axes].ravel().tolist())
    for key, value in (fields or {}).items():
        image.SetMetaData(key, value)
    with atomic_path(path) as temporary:
        temporary.touch()  # Python says why a folder cannot be written to; ITK does not.
        try:
            with itk_target(temporary) as name, _quiet():
                sitk.WriteImage(image, name, useCompression=True)
            # ITK does not always notice a full disk.
            payload = _format(path)[2](temporary) or integrity.Payload(temporary, 0, "raw")
            integrity.check_whole(payload, volumes.nbytes + (_NIFTI_HEADER if _format(path) is _NIFTI else 0))
        except (RuntimeError, WeritasError) as error:
            raise OSError("the disk may be full") from error


def _format(path: Path) -> tuple[str, str, Callable[[Path], integrity.Payload | None]]:
    ending = suffix(path)
    return _NIFTI if ending.startswith(".nii") else _META if ending.startswith(".mh") else _NRRD


@contextmanager
def _reader(path: Path, payload: integrity.Payload) -> Iterator[sitk.ImageFileReader]:
    with itk_source(path, payload.file) as name, _quiet(), ExitStack() as stack:
        reader = sitk.ImageFileReader()
        reader.SetImageIO(_format(path)[1])
        reader.SetFileName(name)
        try:
            reader.ReadImageInformation()
        except RuntimeError:
            os.environ[_PERMISSIVE] = "1"
            stack.callback(os.environ.pop, _PERMISSIVE)
            reader.ReadImageInformation()
        yield reader


@contextmanager
def _quiet() -> Iterator[None]:
    with without_warnings():
        shown = sitk.ProcessObject.GetGlobalWarningDisplay()
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(shown)


def _is_time(fields: Mapping[str, str], axis: int) -> bool:
    return fields.get(f"NRRD_kinds[{axis}]") in ("time", "list")


def _check_payload(
    payload: integrity.Payload, reader: sitk.ImageFileReader, fields: Mapping[str, str], values: int
) -> None:
    if "vox_offset" not in fields:
        bytes_each = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        integrity.check_whole(payload, values * bytes_each)
        return
    voxels = math.prod(max(int(fields[f"dim[{axis}]"]), 1) for axis in range(1, int(fields["dim[0]"]) + 1))
    expected = int(float(fields["vox_offset"])) + voxels * int(fields["bitpix"]) // 8
    # ITK does check a NIfTI file's checksum, so a whole one need not be unpacked twice.
    if not integrity.ends_with_length(payload, expected):
        integrity.check_whole(payload, expected)


def _grid(
    path: Path | str, reader: sitk.ImageFileReader | sitk.Image, space: list[int], fields: Mapping[str, str]
) -> Grid:
    count = len(space)
    size, origin, spacing, direction = np.ones(3, int), np.zeros(3), np.ones(3), np.eye(3)
    size[:count] = np.take(reader.GetSize(), space)
    spacing[:count] = np.take(reader.GetSpacing(), space)
    origin[:count] = reader.GetOrigin()[:count]
    direction[:count, :count] = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1))[:count, space]
    if int(fields.get("sform_code", 0)) > 0 and count == 3:
        # Faced with a shear, ITK falls back on the qform or, where it is permissive, turns the axes wrongly.
        steps = np.array([fields[f"srow_{row}"].split()[:3] for row in "xyz"], float).T
        if steps.any():
            check_axes(path, steps)
        if fields.get("ITK_sform_corrected") == "YES":
            left, _, right = np.linalg.svd(swap_ras_lps(steps / np.linalg.norm(steps, axis=1)[:, None]).T)
            direction = left @ right
    grid = Grid.from_lps(size.tolist(), origin, spacing, direction)
    check_axes(path, grid.steps if np.isfinite(origin).all() else np.zeros((3, 3)))
    return grid
