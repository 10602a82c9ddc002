"""Finding out whether an image file holds all its voxels.

ITK fills a short NIfTI file with zeros, and returns noise from a damaged NRRD or MetaImage, without a word.
"""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from weritas.errors import WeritasError

_NIFTI_HEADER_BYTES = 348
_BLOCK = 1 << 20
_MAX_HEADER_BYTES = 1 << 24


@dataclass(frozen=True)
class Payload:
    """Where a file's voxels are. `encoding` is raw, gzip or zlib; any other is left to ITK."""

    file: Path
    offset: int
    encoding: str


def nifti_payload(path: Path) -> Payload | None:
    """The whole file, header included. None if it has no header, which ITK would complain of aloud."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        try:
            header = (gzip.GzipFile(fileobj=file) if packed else file).read(_NIFTI_HEADER_BYTES)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            return None
    return Payload(path, 0, "gzip" if packed else "raw") if header.endswith(b"n+1\0") else None


def nrrd_payload(path: Path) -> Payload:
    """What follows the header's first empty line, or the file that the header names."""
    fields, end = _header(path, ":", last="")
    encoding = fields.get("encoding", "").lower().replace("gzip", "gz").replace("gz", "gzip")
    return _payload(path, end, fields.get("data file", fields.get("datafile")), encoding)


def meta_payload(path: Path) -> Payload | None:
    """What follows the header's `ElementDataFile`, or the file that it names. None if there is none."""
    fields, end = _header(path, "=", last="elementdatafile")
    encoding = "zlib" if fields.get("compresseddata", "").lower() == "true" else "raw"
    if not (name := fields.get("elementdatafile")):
        return None
    return _payload(path, end, None if name.upper() == "LOCAL" else name, encoding)


def check_whole(payload: Payload, expected: int) -> None:
    """Refuse a payload of fewer than `expected` bytes, or one that fails its checksum."""
    try:
        with payload.file.open("rb") as file:
            file.seek(payload.offset)
            if payload.encoding == "raw":
                found = payload.file.stat().st_size - payload.offset
            elif payload.encoding in ("gzip", "zlib"):
                found = 0
                for block in _inflated(file, payload.encoding):
                    found += len(block)
                    if found > expected + _MAX_HEADER_BYTES:
                        break
            else:
                return
    except EOFError:
        found = 0
    except (zlib.error, gzip.BadGzipFile) as error:
        raise WeritasError(f"{payload.file} is damaged: its compressed voxels do not unpack.") from error
    if found < expected:
        raise WeritasError(f"{payload.file} is truncated: it ends before its last voxel. Copy it again.")


def ends_with_length(payload: Payload, expected: int) -> bool:
    """Whether a gzip file closes with its unpacked length, which a truncated one does not."""
    with payload.file.open("rb") as file:
        file.seek(-4, 2)
        return payload.encoding == "gzip" and int.from_bytes(file.read(), "little") == expected % 2**32


def _inflated(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    if encoding == "gzip":
        unpacked = gzip.GzipFile(fileobj=file)
        yield from iter(lambda: unpacked.read(_BLOCK), b"")
        return
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    while not stream.eof:
        packed = stream.unconsumed_tail or file.read(_BLOCK)
        block = stream.decompress(packed, _BLOCK)
        if not packed and not block:
            raise EOFError
        yield block


def _header(path: Path, separator: str, last: str) -> tuple[dict[str, str], int]:
    fields = {}
    with path.open("rb") as file:
        while file.tell() < _MAX_HEADER_BYTES and (line := file.readline(_MAX_HEADER_BYTES)):
            key, _, value = line.decode(errors="replace").partition(separator)
            fields[key.strip().lower()] = value.strip()
            if key.strip().lower() == last:
                break
        return fields, file.tell()


def _payload(path: Path, header_end: int, data_file: str | None, encoding: str) -> Payload:
    if data_file is None:
        return Payload(path, header_end, encoding)
    if data_file.startswith("LIST") or "%" in data_file:
        return Payload(path, header_end, "a file for each slice")
    if not (path.parent / data_file).is_file():
        raise WeritasError(f"{path} is only a header, and its voxels, in {data_file}, are not beside it.")
    return Payload(path.parent / data_file, 0, encoding)
