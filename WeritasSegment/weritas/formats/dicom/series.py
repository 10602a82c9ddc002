"""Finding the series in a folder or a zip archive, and choosing one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.core.sequences import SeriesFacts, suited_series
from weritas.errors import WeritasError
from weritas.formats.dicom.archives import closing_archives, members
from weritas.formats.dicom.dynamic import first_phases, series_after
from weritas.formats.dicom.files import Frame, frames_of, is_scan, read_file, reading, standard_kind
from weritas.formats.dicom.index import IndexedFile, entries_of
from weritas.formats.limits import MAX_DICOM_FILES
from weritas.formats.names import files_under, is_dicom, is_hidden, is_zip
from weritas.geometry.view import Plane

_LISTED = 30


@dataclass(eq=False)
class Series:
    """Parallel frames of one size under one UID. `fault` is why some of its files could not be used.

    `next_uid` is that of the series after contrast, if this is the one before. A sample holds one file's
    frames, and `like_files` says how many files it stands for.
    """

    header: Dataset
    frames: list[Frame] = field(default_factory=list)
    fault: WeritasError | None = None
    next_uid: str = ""
    like_files: int = 1

    @property
    def uid(self) -> str:
        return str(self.header.get("SeriesInstanceUID") or "")

    @property
    def number(self) -> str:
        return str(self.header.get("SeriesNumber") or "")

    @property
    def description(self) -> str:
        return " ".join(str(self.header.get("SeriesDescription") or "").split())

    @property
    def name(self) -> str:
        return f"{self.number} {self.description}".strip() or self.uid

    @cached_property
    def facts(self) -> SeriesFacts:
        return self.frames[0].facts(len(self.frames) * self.like_files)


def series_of_file(path: Path) -> Series:
    """The series that one file belongs to, from the files beside it."""
    if not is_dicom(path):
        raise WeritasError(f"{path} is not an image that can be read: NIfTI, NRRD, MetaImage, DICOM or PNG.")
    header = read_file(path)
    with reading(path):
        if not is_scan(header):
            kind = standard_kind(header) or header.get("Modality")
            raise WeritasError(f"{path} is not a scan: it is DICOM of the kind {kind}.")
        own = frames_of(path, header)
    files = [path]
    # A radiograph, or a file that is a volume in itself, needs no others.
    if own[0].position is not None and len({str(frame.position) for frame in own}) == 1:
        files += [f for f in sorted(path.parent.iterdir()) if f != path and f.is_file() and not is_hidden(f)]
    (entries, *_), broken = _indexed(path, files)
    found = _series(entries, broken)
    return max((s for s in found if any(f.path == path for f in s.frames)), key=lambda s: len(s.frames))


def series_in_folder(
    folder: Path,
    wanted: str | None,
    plane: Plane | None,
    kind: str,
    files: Sequence[Path] = (),
    *,
    dynamic: bool = False,
) -> tuple[Series, tuple[str, ...]]:
    """The series that is `wanted`, the only one, or the only one that suits; and a note that says which.

    `folder` may be a zip archive. If `files` are given, it is as if it held no others.
    If a `dynamic` exam is wanted, the series with which it begins suits best.
    """
    files = files or (members(folder) if is_zip(folder) else _limited(folder))
    groups, broken = _indexed(folder, files)

    def matching(found: list[Series]) -> list[int]:
        if wanted:
            return _named(found, wanted)
        facts = [series.facts for series in found]
        firsts = first_phases(found) if dynamic and len({own.study for own in facts}) == 1 else []
        return firsts or suited_series(facts, plane, kind)

    def whole(tried: list[list[IndexedFile]]) -> list[Series]:
        return _without_inserts(_series([entry for group in tried for entry in group], broken))

    with reading(folder):
        # One header of each series is enough to choose by. The others are read only if that choice fails.
        group_of = {sample: group for group in groups if (sample := _sample(group))}
        samples = list(group_of)
        likely = [samples[index] for index in matching(samples)]
        if dynamic and not wanted and not first_phases(samples):
            likely = []  # One header may not show that its series has phases.
        found = whole([group_of[sample] for sample in likely]) if likely else []
        if suited := matching(found):
            found += [sample for sample in samples if sample not in likely]
        else:
            suited = matching(found := whole(groups))
        if len(suited) != 1:
            raise _ask(folder, found, wanted, len(suited))
        chosen = found[suited[0]]
        chosen.next_uid = series_after(chosen, samples)
        note = f"Series {chosen.name} was used, of the {len(found)} in the folder."
        return chosen, (note,) if len(found) > 1 else ()


@closing_archives()
def study_series(folder: Path, files: Sequence[Path]) -> list[Series]:
    """Each series among the `files` of a folder or an archive, by its number, with just one file's frames."""
    with reading(folder):
        found = filter(None, map(_sample, _indexed(folder, files)[0]))
        return sorted(found, key=lambda series: (len(series.number), series.number))


def _limited(folder: Path) -> list[Path]:
    files = list(islice(files_under(folder), MAX_DICOM_FILES + 1))
    if len(files) > MAX_DICOM_FILES:
        raise WeritasError(f"{folder} holds more than {MAX_DICOM_FILES:,} files. Give one study's folder.")
    return files


def _indexed(path: Path, files: Sequence[Path]) -> tuple[list[list[IndexedFile]], list[IndexedFile]]:
    """The files of each series of images, and those that could not be read."""
    entries = list(entries_of(files))
    groups: dict[object, list[IndexedFile]] = {}
    for entry in entries:
        if not (entry.other or entry.fault):
            groups.setdefault((entry.patient_id, entry.series_uid), []).append(entry)
    broken = [entry for entry in entries if entry.fault]
    if not groups:
        others = ", ".join(sorted({entry.other for entry in entries}))
        advice = f", only: {others}." if others else ". Unpack it first." if is_zip(path) else "."
        faults = (entry.fault for entry in broken if entry.fault)
        raise next(faults, WeritasError(f"{path} holds no DICOM images{advice}"))
    return list(groups.values()), broken


def _sample(entries: list[IndexedFile]) -> Series | None:
    """The series of the middle file alone, or of the next that can be read. None only if none can."""
    middle = len(entries) // 2
    for entry in entries[middle:] + entries[:middle]:
        with suppress(WeritasError):
            return replace(_series([entry], [])[0], like_files=len(entries))
    return None


def _series(entries: list[IndexedFile], broken: list[IndexedFile]) -> list[Series]:
    """From whole headers. A file that cannot be read is a fault of each series that it may belong to."""
    by_key: dict[tuple[object, ...], list[Series]] = {}
    seen, broken = set(), list(broken)
    for entry in entries:
        try:
            for frame in frames_of(entry.path, read_file(entry.path)):
                # A file that was copied twice is still one slice.
                identity = (
                    entry.study,
                    entry.series_uid,
                    entry.instance_uid,
                    frame.index,
                    str(frame.position),
                )
                if identity not in seen or not entry.instance_uid:
                    seen.add(identity)
                    _place(entry, frame, by_key)
        except WeritasError as error:
            broken.insert(0, replace(entry, fault=error))
    found = [series for group in by_key.values() for series in group]
    if not found:
        raise next(entry.fault for entry in broken if entry.fault)
    for series in found:
        folder = series.frames[0].path.parent
        own = (e for e in broken if (e.series_uid == series.uid if e.series_uid else e.path.parent == folder))
        series.fault = next((entry.fault for entry in own), None)
    return found


def _place(entry: IndexedFile, frame: Frame, by_key: dict[tuple[object, ...], list[Series]]) -> None:
    header = frame.header
    alone = frame.path if frame.position is None else None
    group = by_key.setdefault((entry.patient_id, entry.series_uid, header.Rows, header.Columns, alone), [])
    series = next((s for s in group if np.abs(s.frames[0].axes - frame.axes).max() < 0.005), None)
    if series is None:
        group.append(series := Series(header))
    series.frames.append(frame)


def _without_inserts(found: list[Series]) -> list[Series]:
    """Some scanners put one picture of the planning into a series of slices."""
    stacks = {series.uid for series in found if len(series.frames) > 2}
    inserts = [s for s in found if len(s.frames) == 1 and s.uid in stacks]
    return [s for s in found if s not in inserts or sum(other.uid == s.uid for other in inserts) > 1]


def _named(found: list[Series], wanted: str) -> list[int]:
    text = wanted.strip().casefold()
    names = [(s.uid, s.number, s.description.casefold(), s.name.casefold()) for s in found]
    exact = [index for index, own in enumerate(names) if text in own]
    return exact or [index for index, own in enumerate(names) if not text.isdecimal() and text in own[2]]


def _ask(folder: Path, found: list[Series], wanted: str | None, matches: int) -> WeritasError:
    ambiguous = len({s.number for s in found}) < len(found) or not all(s.number for s in found)
    found = sorted(found, key=lambda s: (len(s.number), s.number))
    lines = [
        f"  {s.name}: {s.facts.plane}, {s.facts.slices} images" + (f", UID {s.uid}" if ambiguous else "")
        for s in found[:_LISTED]
    ]
    lines += [f"  and {len(found) - _LISTED} more"] if len(found) > _LISTED else []
    if wanted:
        reason = f"{folder} holds {matches or 'no'} series called '{wanted}'"
    elif (studies := len({series.facts.study for series in found})) > 1:
        reason = (
            f"{folder} holds {studies} studies. A batch, into a folder, outlines each. Here one is needed"
        )
    else:
        reason = f"{folder} holds {len(found)} series, and no single one clearly suits"
    return WeritasError("\n".join([f"{reason}. Choose with --series, or give one of its files:", *lines]))
