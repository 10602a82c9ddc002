"""What goes through SimpleITK: NRRD, MetaImage and compressed DICOM. ITK is slow to import."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from weritas.arrays import Array
from weritas.errors import WeritasError
from weritas.formats import text_headers
from weritas.formats.atomic import atomic_path
from weritas.formats.itk_names import itk_source, itk_target, scratch_folder
from weritas.formats.limits import check_image_size
from weritas.formats.stored import ConvertedGrid, Stored, check_axes, without_warnings
from weritas.formats.text_headers import TextHeader, check_whole
from weritas.geometry.grid import Grid

_IMAGE_IO = {"NRRD": "NrrdImageIO", "MetaImage": "MetaImageIO"}
_OTHER_UNIT = "The header's unit is not mm, and was converted. Slicer ignores it, and shows another size."


def stored_in(image: sitk.Image, name: str) -> Stored:
    """The volumes of an image in memory. Components and a fourth axis count as phases."""
    components = image.GetNumberOfComponentsPerPixel()
    check_image_size(name, image.GetSize()[:3], components * math.prod(image.GetSize()[3:]))
    space = list(range(image.GetDimension()))[:3]
    grid = _grid(name, image, space)
    colour = image.GetPixelID() == sitk.sitkVectorUInt8 and components in (3, 4) and grid.dimensions == 2
    return Stored(_volumes(image, space, grid), grid, (), colour)


def axis_count(path: Path, header: TextHeader) -> int:
    with _reader(path, header) as reader:
        return int(reader.GetDimension())


def read_compressed_dicom(save: Callable[[Path], None]) -> Array | None:
    """The pixels of the DICOM file that `save` writes, or None if ITK cannot decode them."""
    with scratch_folder() as folder:
        save(path := folder / "image.dcm")
        try:
            with _quiet():
                return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
        except RuntimeError:
            return None


def write_with_itk(volumes: Array, grid: Grid, path: Path, flat: bool, fields: Mapping[str, str]) -> None:
    """As `volume_files.write_volumes`."""
    axes = 2 if flat else 3
    voxels = np.moveaxis(volumes[:, 0] if flat else volumes, 0, -1)
    image = sitk.GetImageFromArray(voxels if len(volumes) > 1 else voxels[..., 0], isVector=len(volumes) > 1)
    # In its scan's own unit, a mask lies on the scan whether a program heeds units or not.
    origin, spacing, direction = (grid.as_stored if isinstance(grid, ConvertedGrid) else grid).to_lps()
    image.SetOrigin(origin[:axes].tolist())
    image.SetSpacing(spacing[:axes].tolist())
    image.SetDirection(direction.reshape(3, 3)[:axes, :axes].ravel().tolist())
    for key, value in fields.items():
        image.SetMetaData(key, value)
    with atomic_path(path) as temporary:
        temporary.touch()  # Python says why a folder cannot be written to; ITK does not.
        with itk_target(temporary) as name, _quiet():
            try:
                sitk.WriteImage(image, name, useCompression=True)
                # ITK does not always notice a full disk.
                if (header := text_headers.read_header(Path(name))) is None:
                    raise RuntimeError
                check_whole(header, volumes.nbytes)
            except (RuntimeError, WeritasError) as error:
                raise OSError("the disk may be full") from error
        if isinstance(grid, ConvertedGrid):
            text_headers.state_unit(temporary, grid.millimetres, axes)


def read_with_itk(path: Path, header: TextHeader) -> Stored:
    """As `volume_files.read_volumes`."""
    try:
        with _reader(path, header) as reader:
            fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
            kinds = fields if header.format == "NRRD" else {}
            axes = range(reader.GetDimension())
            space = [axis for axis in axes if kinds.get(f"NRRD_kinds[{axis}]") not in ("time", "list")][:3]
            size = [reader.GetSize()[axis] for axis in space]
            values = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
            check_image_size(path, size, values // max(math.prod(size), 1))
            check_whole(header, values * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent())
            grid = _in_header_unit(path, _grid(path, reader, space), header)
            volumes = _volumes(reader.Execute(), space, grid)
    except RuntimeError as error:
        if "allocate memory" in str(error):
            raise MemoryError from error
        # The NRRD library's last line is the cause, after the names of functions. MetaImage gives none.
        cause = re.sub(r"(.*\): |\[nrrd\] )(\w+: )?", "", str(error).strip().splitlines()[-1])[:200].rstrip(
            "."
        )
        cause = cause if header.format == "NRRD" else "its header is not valid, or does not fit its voxels"
        raise WeritasError(f"{path} could not be read as {header.format}: {cause}.") from error
    notes = (_OTHER_UNIT,) * (header.millimetres != 1)
    return Stored(volumes, grid, tuple(dict.fromkeys([path, header.file])), header.colour, fields, notes)


def _in_header_unit(path: Path, grid: Grid, header: TextHeader) -> Grid:
    if not header.sized_axes:
        return replace(grid, unit="px")
    if header.sized_axes < sum(length > 1 for length in grid.shape):
        raise WeritasError(
            f"{path} gives no usable voxel size along one axis. Export it again with all three."
        )
    if (scale := header.millimetres) == 1:
        return grid
    return ConvertedGrid(grid.shape, np.diag([scale, scale, scale, 1]) @ grid.ijk_to_ras, millimetres=scale)


@contextmanager
def _reader(path: Path, header: TextHeader) -> Iterator[sitk.ImageFileReader]:
    with itk_source(path, header.file) as name, _quiet():
        reader = sitk.ImageFileReader()
        reader.SetImageIO(_IMAGE_IO[header.format])
        reader.SetFileName(name)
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


def _volumes(image: sitk.Image, space: list[int], grid: Grid) -> Array:
    """`[volume, k, j, i]`, where `space` lists ITK's axes `i`, `j` and perhaps `k`."""
    last = image.GetDimension() - 1
    voxels = np.moveaxis(
        sitk.GetArrayFromImage(image), [last - axis for axis in space], [-1, -2, -3][: len(space)]
    )
    return voxels.reshape(-1, *grid.shape)


def _grid(path: Path | str, reader: sitk.ImageFileReader | sitk.Image, space: list[int]) -> Grid:
    count = len(space)
    size, origin, spacing, direction = np.ones(3, int), np.zeros(3), np.ones(3), np.eye(3)
    size[:count] = np.take(reader.GetSize(), space)
    spacing[:count] = np.take(reader.GetSpacing(), space)
    origin[:count] = reader.GetOrigin()[:count]
    direction[:count, :count] = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1))[:count, space]
    grid = Grid.from_lps(size.tolist(), origin, spacing, direction)
    check_axes(path, grid.steps if np.isfinite(origin).all() else np.zeros((3, 3)))
    return grid
