"""The headers of NRRD and MetaImage: their units, and whether all the voxels that they promise are there.

ITK takes a missing voxel size for 1 mm, ignores units, and returns noise from a damaged file without a word.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from weritas.errors import WeritasError
from weritas.formats.stored import damaged, truncated

_BLOCK = 1 << 20
_MAX_HEADER_BYTES = 1 << 24
_LENGTH = re.compile(r"([cmnuμ]?)m|(centi|milli|micro|nano|)met(?:er|re)s?|(micro)ns?")
_MILLIMETRES = {"": 1e3, "c": 10, "centi": 10, "m": 1, "milli": 1, "n": 1e-6, "nano": 1e-6}
_MILLIMETRES |= dict.fromkeys(("u", "μ", "micro"), 1e-3)


@dataclass(frozen=True)
class TextHeader:
    """The fields that the format itself defines. Keys that a converter copied in play no part.

    Attributes:
        file, offset: where the voxels start.
        encoding: raw, gzip or zlib; empty for any other form, which is left to ITK.
        sized_axes: how many axes of more than one voxel have a voxel size.
        millimetres: in the header's unit of length.
    """

    format: str
    file: Path
    offset: int
    encoding: str
    sized_axes: int
    millimetres: float
    colour: bool = False


def read_header(path: Path) -> TextHeader | None:
    """The header, or None if the file is neither NRRD nor MetaImage."""
    with path.open("rb") as file:
        start = file.peek()
        if start.startswith(b"NRRD"):
            return _nrrd(path, *_fields(file, ": ", last=""))
        if re.match(rb"[^\0]*\b(ObjectType|NDims)\s*[=:]", start) or b"ObjectType ".startswith(start):
            return _meta(path, *_fields(file, "[=:]", last="elementdatafile"))
    return None


def check_whole(header: TextHeader, expected: int) -> None:
    """Refuse voxels of fewer than `expected` bytes, or ones that fail their checksum."""
    found = header.file.stat().st_size - header.offset if header.encoding == "raw" else 0
    try:
        if header.encoding in ("gzip", "zlib"):
            with header.file.open("rb") as file:
                file.seek(header.offset)
                for block in _inflated(file, header.encoding):
                    found += len(block)
                    if found > expected + _MAX_HEADER_BYTES:
                        break
    except EOFError:
        found = -1
    except (zlib.error, gzip.BadGzipFile) as error:
        # Stray bytes after a whole archive do no harm.
        if not (found and str(error).startswith("Not a gzipped file")):
            raise damaged(header.file) from error
    if header.encoding and found < expected:
        raise truncated(header.file)


def state_unit(path: Path, millimetres: float, axes: int) -> None:
    """Add the unit of length, which ITK cannot write, to a file that ITK wrote with `axes` axes in space."""
    unit = {1e3: b"m", 10: b"cm", 1e-3: b"um", 1e-6: b"nm"}[millimetres]
    content = path.read_bytes()
    if content.startswith(b"NRRD"):
        line, before = b"\nspace units:" + b' "%s"' % unit * axes, b"\nspace origin:"
    else:
        line, before = b"\nDistanceUnits = " + unit, b"\nElementType ="
    path.write_bytes(content.replace(before, line + before, 1))


def _nrrd(path: Path, fields: dict[str, str], end: int | None) -> TextHeader:
    if end is None and "datafile" not in fields:
        raise truncated(path)
    encoding = fields.get("encoding", "").lower()
    if encoding in ("bz2", "bzip2"):
        raise WeritasError(f"{path} is packed with bzip2, which Weritas does not read. Save it with gzip.")
    encoding = {"raw": "raw", "gz": "gzip", "gzip": "gzip"}.get(encoding, "")
    steps = re.findall(r"\(.*?\)|\S+", fields.get("spacedirections") or fields.get("spacings", ""))
    sized = [not re.search("none|nan", step.lower()) for step in steps]
    if "spacedirections" in fields:
        units = re.findall('"(.*?)"', fields.get("spaceunits", ""))
    else:
        units = [
            unit
            for unit, has in zip(re.findall('"(.*?)"', fields.get("units", "")), sized, strict=False)
            if has
        ]
    if {unit.lower() for unit in units} & {"px", "pixel", "pixels"}:
        sized = []
    return TextHeader(
        "NRRD",
        *_voxels(
            path, end or 0, fields.get("datafile"), encoding if fields.get("lineskip", "0") == "0" else ""
        ),
        sum(has and size != "1" for has, size in zip(sized, fields.get("sizes", "").split(), strict=False)),
        _millimetres(path, units[: min(3, sum(sized))]),
        "rgb" in fields.get("kinds", "").lower(),
    )


def _meta(path: Path, fields: dict[str, str], end: int | None) -> TextHeader:
    if not (name := fields.get("elementdatafile")):
        raise truncated(path)
    yes = ("t", "T", "1")
    encoding = "zlib" if fields.get("compresseddata", "").startswith(yes) else "raw"
    binary = fields.get("binarydata", "true").startswith(yes)
    file, offset, encoding = _voxels(
        path, end or 0, None if name.upper() == "LOCAL" else name, encoding * binary
    )
    skipped = fields.get("headersize", "")
    steps = (fields.get("elementspacing") or fields.get("elementsize", "")).split()
    return TextHeader(
        "MetaImage",
        file,
        max(offset, int(skipped[:18])) if skipped.isdecimal() else offset,
        encoding,
        sum(size != "1" for size in fields.get("dimsize", "").split()[: len(steps)]),
        _millimetres(path, [fields.get("distanceunits", "")]),
    )


def _fields(file: BinaryIO, separator: str, last: str) -> tuple[dict[str, str], int | None]:
    """Values by key, in lower case and without spaces; and where the `last` key's line ends, if it comes."""
    fields = {}
    while file.tell() < _MAX_HEADER_BYTES and (line := file.readline(_MAX_HEADER_BYTES)):
        key, value, *_ = *re.split(separator, line.decode(errors="replace"), maxsplit=1), ""
        fields[key := "".join(key.lower().split())] = value.strip()
        if key == last:
            return fields, file.tell()
    return fields, None


def _voxels(path: Path, header_end: int, data_file: str | None, encoding: str) -> tuple[Path, int, str]:
    if data_file is None:
        return path, header_end, encoding
    if (path.parent / data_file).is_file():
        return path.parent / data_file, 0, encoding
    if data_file.startswith("LIST") or "%" in data_file:  # a file for each slice
        return path, header_end, ""
    raise WeritasError(f"{path} is only a header, and its voxels, in {data_file}, are not beside it.")


def _millimetres(path: Path, units: list[str]) -> float:
    matches = [_LENGTH.fullmatch(unit.strip("? ").casefold() or "mm") for unit in units]
    lengths = {match and _MILLIMETRES["".join(match.groups(""))] for match in matches}
    if None in lengths or len(lengths) > 1:
        raise WeritasError(f"{path} gives its voxel size in {', '.join(units)[:40]}. Save it in millimetres.")
    return max(filter(None, lengths), default=1)


def _inflated(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    if encoding == "gzip":
        unpacked = gzip.GzipFile(fileobj=file)
        yield from iter(lambda: unpacked.read1(_BLOCK), b"")
        return
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    while not stream.eof:
        packed = stream.unconsumed_tail or file.read(_BLOCK)
        block = stream.decompress(packed, _BLOCK)
        if not packed and not block:
            raise EOFError
        yield block
