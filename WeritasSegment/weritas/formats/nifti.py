"""NIfTI files: versions 1 and 2, single or as a pair, packed or not, whatever the name says.

ITK reads a short file as zeros and NaN as 0, refuses rounded axes and version 2, and cannot write a qform
that differs from the sform. Slicer has no nibabel.
"""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from weritas.arrays import Array
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.limits import check_image_size
from weritas.formats.names import suffix
from weritas.formats.nifti_header import LAYOUTS, nifti_grid, place
from weritas.formats.stored import Stored, companion, damaged, truncated
from weritas.geometry.grid import Grid

_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}
_TYPES |= {1024: "i8", 1280: "u8", 1792: "c16"}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_LAYOUT_BY_START = {
    size.to_bytes(4, order): layout.newbyteorder(order)
    for size, layout in LAYOUTS.items()
    for order in ("little", "big")
}
_GZIP = b"\x1f\x8b\x08"
_BLOCK = 1 << 20
_MAX_EXTRA_BYTES = 1 << 28  # of extensions before the voxels, or of padding after them
_INTENT_CODE, _VECTOR = slice(68, 70), 1007
_MAX_AXIS = 32767


def read_header(path: Path) -> np.void | None:
    """The header, or None if the file does not start with one."""
    with _unpacked(path) as file:
        start = file.read(4)
        if len(start) < 4:
            raise truncated(path)
        if (layout := _LAYOUT_BY_START.get(start)) is None:
            return None
        header: np.void = np.frombuffer(start + _read(path, file, layout.itemsize - 4), layout)[0]
    if header["magic"] not in (b"n+1", b"n+2", b"ni1", b"ni2"):
        raise WeritasError(
            f"{path} is in the Analyze 7.5 format, which does not tell left from right. "
            "Load it in Slicer, check the sides, and save it as NIfTI or NRRD."
        )
    return header


@np.errstate(all="ignore")  # A damaged header holds absurd numbers, which the checks then refuse.
def read_nifti(path: Path, header: np.void) -> Stored:
    """Every volume in the file, with its values scaled as the header says."""
    if not 1 <= header["dim"][0] <= 7 or not 0 <= header["vox_offset"] <= _MAX_EXTRA_BYTES:
        raise WeritasError(f"{path} is damaged: its header does not say where its voxels are.")
    size = header["dim"][1 : header["dim"][0] + 1].tolist()
    code = int(header["datatype"])
    channels = _COLOUR_CHANNELS.get(code, 1)
    count = channels * math.prod(max(length, 1) for length in size[3:])
    check_image_size(path, size[:3], count)
    if code not in _TYPES and channels == 1:
        raise WeritasError(
            f"{path} has voxels of {header['bitpix']} bits, of a type that Weritas does not read. "
            "Save it with ordinary integers or floating-point numbers."
        )
    dtype = np.dtype(_TYPES.get(code, "u1")).newbyteorder(header.dtype["sizeof_hdr"].byteorder)
    grid, notes = nifti_grid(path, header)
    voxel_file, offset = path, int(header["vox_offset"])
    if b"+" in header["magic"]:
        offset = offset or header.dtype.itemsize + 4
    elif image := companion(path, (".img", ".img.gz")):
        voxel_file = image
    else:
        raise WeritasError(f"{path} is only a header, and its voxels, in an .img file, are not beside it.")
    with _unpacked(voxel_file) as file:
        file.seek(offset)
        values = np.frombuffer(_read(voxel_file, file, count * math.prod(grid.shape) * dtype.itemsize), dtype)
        _read_to_checksum(file)
    values = values.astype(dtype.newbyteorder("="), copy=False)
    volumes = (values.reshape(-1, channels).T if channels > 1 else _scaled(values, header)).reshape(
        count, *grid.shape
    )
    fields = {"descrip": header["descrip"].partition(b"\0")[0].decode(errors="replace")}
    return Stored(
        volumes, grid, tuple(dict.fromkeys([path, voxel_file])), count == channels > 1, fields, notes
    )


def write_nifti(volumes: Array, grid: Grid, path: Path, *, flat: bool = False, descrip: str = "") -> None:
    """Write `volumes` `[layer, k, j, i]` as NIfTI-1. With `flat`, the one slice is stored as a 2D image."""
    if max(volumes.shape) > _MAX_AXIS:
        raise WeritasError(f"{path} cannot hold over {_MAX_AXIS:,} voxels in a row. Write NRRD.")
    volumes = np.ascontiguousarray(volumes, volumes.dtype.newbyteorder("<"))
    start = bytearray(352)
    header = np.frombuffer(start, LAYOUTS[348], 1)[0]
    header["sizeof_hdr"], header["vox_offset"], header["magic"], header["scl_slope"] = 348, 352, b"n+1", 1
    header["dim"] = 5 if len(volumes) > 1 else 2 if flat else 3, *grid.shape[::-1], 1, len(volumes), 1, 1
    header["datatype"] = {name: code for code, name in _TYPES.items()}[volumes.dtype.str[1:]]
    header["bitpix"], header["descrip"] = 8 * volumes.itemsize, descrip.encode()[:79]
    if len(volumes) > 1:
        start[_INTENT_CODE] = _VECTOR.to_bytes(2, "little")
    place(path, header, grid)
    packed = suffix(path).endswith(".gz")
    with (
        atomic_path(path) as temporary,
        temporary.open("wb") as plain,
        gzip.GzipFile("", "wb", 2, plain, mtime=0) if packed else nullcontext(plain) as file,
    ):
        file.write(start)
        file.write(volumes.data)


@contextmanager
def _unpacked(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        except EOFError as error:
            raise truncated(path) from error
        except (zlib.error, gzip.BadGzipFile) as error:
            raise damaged(path) from error


def _read(path: Path, file: BufferedIOBase, count: int) -> bytearray:
    """Block by block, so that a header which claims too much takes no memory."""
    data = bytearray()
    while len(data) < count:
        if not (block := file.read(min(_BLOCK, count - len(data)))):
            raise truncated(path)
        data += block
    return data


def _read_to_checksum(file: BufferedIOBase) -> None:
    try:
        file.seek(_MAX_EXTRA_BYTES, 1)
    except gzip.BadGzipFile as error:
        # Stray bytes after a whole archive do no harm.
        if not str(error).startswith("Not a gzipped file"):
            raise


def _scaled(values: Array, header: np.void) -> Array:
    slope, intercept = np.nan_to_num(
        [float(header["scl_slope"]), float(header["scl_inter"])], posinf=0, neginf=0
    )
    if slope == 0 or (slope, intercept) == (1, 0):
        return values
    scaled = values if values.dtype.kind in "fc" else np.empty(len(values), np.float32)
    for first in range(0, len(values), _BLOCK):
        scaled[first : first + _BLOCK] = values[first : first + _BLOCK] * slope + intercept
    return scaled
