"""Whose image each DICOM file is, from the start of its header alone. A study has thousands of files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag

from weritas.errors import WeritasError
from weritas.formats.dicom.archives import open_file
from weritas.formats.dicom.files import is_scan, read_file, reading, standard_kind
from weritas.formats.names import DICOM_SUFFIXES, starts_as_dicom, suffix

_KEYWORDS = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "StudyDate")
_TAGS = [Tag(keyword) for keyword in _KEYWORDS]
_LAST_TAG = int(max(_TAGS))
# Parsing even that much of a study takes longer than outlining it. So it is done once for all files with the
# same bytes for SOP class, patient ID, study and series. A mere reference to a series is not followed by a
# study ID or series number, as these are. A file that this pattern misses is parsed.
_IDENTIFIERS = re.compile(
    rb"(?>.*?\x08\0\x16\0.{4}(?P<kind>[\d.]+)\0?\x08\0\x18\0.{4}(?P<instance>[\d.]+))"
    rb"(?>.*?\x10\0\x20\0.{4}(?P<patient>[^\0-\x1f]*))"
    rb".*?\x20\0\x0d\0.{4}(?P<study>[\d.]+)\0?\x20\0\x0e\0.{4}(?P<series>[\d.]+)\0?\x20\0[\x10\x11]\0",
    re.DOTALL,
)
_START_BYTES = 8192


@dataclass(frozen=True)
class IndexedFile:
    """One DICOM file.

    Attributes:
        date: of the study, as the header has it.
        other: what it holds, if that is no scan, such as "Segmentation".
        fault: why it could not be read. Then nothing else is known of it.
    """

    path: Path
    patient_id: str = ""
    study_uid: str = ""
    series_uid: str = ""
    instance_uid: str = ""
    date: str = ""
    other: str = ""
    fault: WeritasError | None = None

    @property
    def study(self) -> tuple[str, str]:
        return self.patient_id, self.study_uid


def entries_of(paths: Iterable[Path]) -> Iterator[IndexedFile]:
    """Of those files that are DICOM, or are named so."""
    parsed: dict[object, IndexedFile | None] = {}
    for path in paths:
        try:
            with reading(path), open_file(path) as file:
                found = starts_as_dicom(file) and _IDENTIFIERS.match(file.read(_START_BYTES))
                key = found.group("kind", "patient", "study", "series") if found else None
                if found and (like := parsed.get(key)):
                    entry: IndexedFile | None = replace(
                        like, path=path, instance_uid=found["instance"].decode()
                    )
                else:
                    entry = parsed[key] = _entry(path)
        except WeritasError as error:
            entry = IndexedFile(path, fault=error)
        if entry:
            yield entry


def _entry(path: Path) -> IndexedFile | None:
    complete = False

    def is_past(tag: BaseTag, vr: str | None, length: int) -> bool:
        nonlocal complete
        complete = int.__gt__(tag, _LAST_TAG)  # A tag's own comparison would double the time.
        return complete

    with open_file(path) as file:
        if not starts_as_dicom(file):
            if suffix(path) in DICOM_SUFFIXES:
                raise EOFError
            return None
        header = read_partial(cast(BinaryIO, file), is_past, force=True)
    kind = standard_kind(header)
    # Only the rest of the header tells whether a maker's own kind of file holds an image.
    if not is_scan(header if kind else read_file(path)):
        return IndexedFile(path, other=kind or "other data")
    if not complete:
        raise EOFError
    # Identifiers are compared, and seldom shown, so pydicom's slow checks of their form are skipped.
    patient, study, series, instance, date = (
        _text(getattr(header.get_item(tag), "value", None) or "") for tag in _TAGS
    )
    return IndexedFile(path, patient, study, series, instance, date)


def _text(value: bytes | str) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip("\0 ")
