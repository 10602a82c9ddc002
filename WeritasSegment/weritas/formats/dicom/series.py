"""Finding the series in a folder, and choosing one."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.core.sequences import SeriesFacts, suited_series
from weritas.errors import WeritasError
from weritas.formats.dicom.files import (
    SEGMENTATIONS,
    STRUCTURE_SET,
    Frame,
    frames_of,
    read_file,
    reading,
)
from weritas.formats.limits import MAX_DICOM_FILES
from weritas.formats.names import DICOM_SUFFIXES, files_under, is_dicom, is_hidden, suffix
from weritas.geometry.view import Plane

_LISTED = 30


@dataclass(eq=False)
class Series:
    """Parallel frames of one size under one UID. `fault` is why some of its files could not be used."""

    header: Dataset
    frames: list[Frame] = field(default_factory=list)
    fault: WeritasError | None = None

    @property
    def uid(self) -> str:
        return str(self.header.SeriesInstanceUID)

    @property
    def number(self) -> str:
        return str(self.header.get("SeriesNumber") or "")

    @property
    def description(self) -> str:
        return " ".join(str(self.header.get("SeriesDescription") or "").split())

    @property
    def name(self) -> str:
        return f"{self.number} {self.description}".strip() or self.uid

    @property
    def facts(self) -> SeriesFacts:
        return self.frames[0].facts(len(self.frames))


def series_of_file(path: Path) -> Series:
    """The series that one file belongs to, from the files beside it."""
    if not is_dicom(path):
        raise WeritasError(f"{path} is not an image that can be read: NIfTI, NRRD, MetaImage, DICOM or PNG.")
    header = read_file(path)
    with reading(path):
        if not _is_scan(header):
            raise WeritasError(f"{path} is not a scan: it is DICOM of the kind {header.get('Modality')}.")
        own = frames_of(path, header)
    # A radiograph, or a file that is a volume in itself, needs no others.
    files = [path]
    if own[0].position is not None and len({str(frame.position) for frame in own}) == 1:
        files += [f for f in sorted(path.parent.iterdir()) if f != path and f.is_file() and not is_hidden(f)]
    found = _grouped(files)
    return max((s for s in found if any(f.path == path for f in s.frames)), key=lambda s: len(s.frames))


def series_in_folder(
    folder: Path, wanted: str | None, plane: Plane | None, kind: str
) -> tuple[Series, tuple[str, ...]]:
    """The series that is `wanted`, the only one, or the only one that suits; and a note that says which."""
    files = list(islice(files_under(folder), MAX_DICOM_FILES + 1))
    if len(files) > MAX_DICOM_FILES:
        raise WeritasError(f"{folder} holds more than {MAX_DICOM_FILES:,} files. Give one study's folder.")
    found = _grouped(files)
    if not found:
        raise WeritasError(f"{folder} holds no DICOM images.")
    with reading(folder):
        found = _without_inserts(found)
        suited = _named(found, wanted) if wanted else _suited(found, plane, kind)
        if len(suited) != 1:
            raise _ask(folder, found, wanted, len(suited))
        note = f"Series {suited[0].name} was used, of the {len(found)} in the folder."
    return suited[0], (note,) if len(found) > 1 else ()


def _is_scan(header: Dataset) -> bool:
    """Whether it should hold an image. One whose header breaks off is taken to."""
    kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    if kind in (*SEGMENTATIONS, STRUCTURE_SET) or header.get("Modality") == "RTDOSE":
        return False
    return "Rows" in header or "SeriesInstanceUID" not in header or "Image Storage" in kind.name


def _grouped(files: list[Path]) -> list[Series]:
    by_key: dict[tuple[object, ...], list[Series]] = {}
    seen, faults = set(), {}
    for path in files:
        header = Dataset()
        try:
            with reading(path):
                if not is_dicom(path):
                    if suffix(path) in DICOM_SUFFIXES:
                        raise EOFError
                    continue
                header = read_file(path)
                if not _is_scan(header):
                    continue
                for frame in frames_of(path, header):
                    # A file that was copied twice is still one slice.
                    identity = (header.get("SOPInstanceUID"), frame.index, str(frame.position))
                    if identity not in seen or not identity[0]:
                        seen.add(identity)
                        _place(frame, by_key)
        except WeritasError as error:
            faults[path] = (error, header)
    found = [series for group in by_key.values() for series in group]
    for path, (fault, header) in faults.items():
        if not found:
            raise fault
        for series in found:
            if _may_belong(path, header, series):
                series.fault = series.fault or fault
    return found


def _may_belong(path: Path, header: Dataset, series: Series) -> bool:
    """Whether a file that could not be read may be one of the series' slices."""
    try:
        with reading(path):
            return series.uid.startswith(header.SeriesInstanceUID)
    except WeritasError:
        return path.parent == series.frames[0].path.parent


def _place(frame: Frame, by_key: dict[tuple[object, ...], list[Series]]) -> None:
    header = frame.header
    alone = frame.path if frame.position is None else None
    group = by_key.setdefault((header.SeriesInstanceUID, header.Rows, header.Columns, alone), [])
    series = next((s for s in group if np.abs(s.frames[0].axes - frame.axes).max() < 0.005), None)
    if series is None:
        group.append(series := Series(header))
    series.frames.append(frame)


def _without_inserts(found: list[Series]) -> list[Series]:
    """Some scanners put one picture of the planning into a series of slices."""
    stacks = {series.uid for series in found if len(series.frames) > 2}
    inserts = [s for s in found if len(s.frames) == 1 and s.uid in stacks]
    return [s for s in found if s not in inserts or sum(other.uid == s.uid for other in inserts) > 1]


def _named(found: list[Series], wanted: str) -> list[Series]:
    text = wanted.strip().casefold()
    exact = [s for s in found if text in (s.uid, s.number, s.description.casefold(), s.name.casefold())]
    return exact or [s for s in found if not text.isdecimal() and text in s.description.casefold()]


def _suited(found: list[Series], plane: Plane | None, kind: str) -> list[Series]:
    return [found[index] for index in suited_series([series.facts for series in found], plane, kind)]


def _ask(folder: Path, found: list[Series], wanted: str | None, matches: int) -> WeritasError:
    ambiguous = len({s.number for s in found}) < len(found) or not all(s.number for s in found)
    found = sorted(found, key=lambda s: (len(s.number), s.number))
    lines = [
        f"  {s.name}: {s.facts.plane}, {len(s.frames)} images" + (f", UID {s.uid}" if ambiguous else "")
        for s in found[:_LISTED]
    ]
    lines += [f"  and {len(found) - _LISTED} more"] if len(found) > _LISTED else []
    if wanted:
        reason = f"{folder} holds {matches or 'no'} series called '{wanted}'"
    else:
        reason = f"{folder} holds {len(found)} series, and no single one clearly suits"
    return WeritasError("\n".join([f"{reason}. Choose with --series, or give one of its files:", *lines]))
