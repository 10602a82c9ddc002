"""Sorting DICOM files into studies, and finding the folder that each is named after."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from weritas.formats.dicom.archives import archive_of, closing_archives, members
from weritas.formats.dicom.index import IndexedFile, entries_of
from weritas.formats.names import files_under, is_zip, stem


@dataclass(frozen=True)
class Input:
    """One scan, or one DICOM study to choose a scan from.

    Attributes:
        path: the absolute path to read. Several studies may share a folder or an archive.
        named_as: the path that its case is named after. It need not exist.
        files: of a study.
        study: a digest that tells one patient's study from any other; empty if it is no study.
        post: the file of its first phase after contrast.
    """

    path: Path
    named_as: Path
    files: tuple[Path, ...] = ()
    study: str = ""
    post: Path | None = None


def studies_in(root: Path, entries: Sequence[IndexedFile], other_scans: Sequence[Path]) -> list[Input]:
    """Each study is read from, and named after, the highest folder under `root` that holds no other scan.

    Studies that share a folder are named after their patient's ID, and their date if need be.
    """
    groups = _grouped(entries)
    folders = [_common_folder(group) for group in groups]
    below: dict[Path, list[str | None]] = defaultdict(list)  # the patient of each scan under a folder
    for folder, patient in (
        *((folder, group[0].patient_id) for folder, group in zip(folders, groups, strict=True)),
        *((path.parent, None) for path in other_scans),
    ):
        for place in (folder, *folder.parents):
            below[place].append(patient)
    broken = defaultdict(list)
    for entry in (entry for entry in entries if entry.fault):
        broken[entry.path.parent].append(entry.path)
    visits = Counter((folder, group[0].patient_id) for folder, group in zip(folders, groups, strict=True))

    studies = []
    for folder, group in zip(folders, groups, strict=True):
        patient, date = _as_name(group[0].patient_id), _as_name(group[0].date)
        chain = [place for place in (folder, *folder.parents) if place.is_relative_to(root)]
        own = [place for place in chain if len(below[place]) == 1] or [folder]
        home = own[-1]
        if sum(other is not None for other in below[folder]) > 1:
            several = visits[folder, group[0].patient_id] > 1
            named_as = folder / ("_".join(filter(None, [patient, date * several])) or stem(folder))
        elif home != root and patient in map(stem, own):
            named_as = next(place for place in own if stem(place) == patient)
        else:
            named_as = home
        # One patient's folder, with a folder in it for each visit, names them all.
        theirs = [place for place in chain[:-1] if {*below[place]} == {group[0].patient_id}]
        if named_as == home and theirs and theirs[-1] in home.parents and patient:
            named_as = theirs[-1].with_name(f"{stem(theirs[-1])}_{home.name}")
        files = [entry.path for entry in group]
        files += [path for parent in sorted({file.parent for file in files}) for path in broken[parent]]
        studies.append(Input(archive_of(home) or home, named_as, tuple(files), _digest(group[0])))
    return studies


@closing_archives()
def files_of_study(path: Path, digest: str) -> list[Path]:
    """Those in a folder or an archive, which may hold other studies too."""
    entries = entries_of(members(path) if is_zip(path) else files_under(path))
    return [entry.path for entry in entries if _digest(entry) == digest]


def _digest(entry: IndexedFile) -> str:
    """Tells studies apart without saying whose they are."""
    return hashlib.sha256(repr(entry.study).encode()).hexdigest()[:16]


def _grouped(entries: Sequence[IndexedFile]) -> list[list[IndexedFile]]:
    """The images of each study, in order of date. What lies in an archive is a study by itself."""
    archives = {folder: archive_of(folder) for folder in {entry.path.parent for entry in entries}}
    groups = defaultdict(list)
    for entry in (entry for entry in entries if not (entry.other or entry.fault)):
        groups[entry.study, archives[entry.path.parent]].append(entry)
    copies = [copy for group in groups.values() for copy in _copies(group)]
    return sorted(copies, key=lambda group: (group[0].date, group[0].study))


def _copies(study: list[IndexedFile]) -> Iterator[list[IndexedFile]]:
    """A study may be spread over folders. But folders that hold the same images are separate cases."""
    depth = len(_common_folder(study).parts)
    branches = defaultdict(list)
    for entry in study:
        branches[entry.path.parent.parts[depth : depth + 1]].append(entry)
    images = {frozenset(entry.instance_uid for entry in branch) for branch in branches.values()}
    if len(branches) > 1 and () not in branches and frozenset.intersection(*images) - {""}:
        for branch in branches.values():
            yield from _copies(branch)
    else:
        yield study


def _common_folder(entries: list[IndexedFile]) -> Path:
    return Path(os.path.commonpath(list({entry.path.parent for entry in entries})))


def _as_name(text: str) -> str:
    """A header's text as part of a file's name, on any system."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", text).strip("_")[:64]
