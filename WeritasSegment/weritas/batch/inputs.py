"""Which scans the given files and folders hold, and what else is in them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from weritas.batch.folder import BatchFolder
from weritas.batch.phase_files import with_phases_joined
from weritas.batch.studies import Input, studies_in
from weritas.errors import WeritasError
from weritas.formats import names
from weritas.formats.dicom.archives import archive_of, closing_archives, members
from weritas.formats.dicom.files import read_file, reading
from weritas.formats.dicom.index import entries_of
from weritas.formats.images import header_of
from weritas.formats.names import PathLike, absolute, is_hidden, is_plain_image, is_zip, suffix

MAX_FILES = 2_000_000


@dataclass(frozen=True)
class Found:
    """The scans, and why each other file or folder is passed over."""

    scans: list[Input]
    passed_over: dict[Path, str]


@closing_archives()
def find_scans(paths: Iterable[PathLike], output: Path | None = None, *, dynamic: bool = False) -> Found:
    """Look through folders and zip archives, to any depth. What a batch wrote into `output` is left out.

    A path that is given, and holds no scan, is taken for one all the same: reading it will say why it is not.
    If scans are `dynamic`, the files of one exam's phases are one scan.
    """
    given = [path.parent if names.is_dicomdir(path) else path for path in map(absolute, paths)]
    own = BatchFolder(output).files() | {output} if output else set()
    scans: dict[object, Input] = {}
    passed_over: dict[Path, str] = {}
    for path in given:
        found = _search(path) if path.is_dir() or is_zip(path) else Found([], {})
        if found.scans or not (len(given) > 1 and (path in own or _holds_voxels(path))):
            for scan in found.scans or [Input(path, path)]:
                scans.setdefault(_identity(scan), scan)
            passed_over |= found.passed_over
    own |= {*output.parents} if output else set()
    own |= {scan.path for scan in scans.values() if not scan.files}
    cases, later = with_phases_joined([*scans.values()]) if dynamic else ([*scans.values()], {})
    return Found(cases, {path: why for path, why in passed_over.items() if path not in own} | later)


def _search(root: Path) -> Found:
    listed = [root] if is_zip(root) else list(islice(names.files_under(root), MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise WeritasError(f"{root} holds more than {MAX_FILES:,} files. Give the folder of the scans.")
    batches = {
        file.parent.parent for file in listed if (file.parent.name, file.suffix) == ("records", ".json")
    }
    results = {file for batch in batches for file in BatchFolder(batch).files()}
    reasons = dict.fromkeys(batches | results, "the results of a batch")
    files: list[Path] = []  # Each is a scan, or fails as one.
    unnamed: list[Path] = []  # Only their content tells whether they are DICOM.
    for path in listed:
        if results and not results.isdisjoint((path, path.parent)):
            continue
        if suffix(path) == ".seg.nrrd":
            reasons[path] = "a segmentation"
        elif is_plain_image(path):
            files.append(path)
        elif not _holds_voxels(path):
            try:
                unnamed += members(path) if is_zip(path) else [path]
            except WeritasError:
                files.append(path)
    entries = list(entries_of(unnamed))
    reasons |= {entry.path: f"DICOM, but no scan ({entry.other})" for entry in entries if entry.other}
    pictures = {path for path in files if suffix(path) in names.PICTURE_SUFFIXES}
    studies = studies_in(root, entries, [path for path in files if path not in pictures])
    # A disc or an export comes with thumbnails, and with its viewer's icons.
    homes = {study.path for study in studies}
    extras = {path for path in pictures if not homes.isdisjoint(path.parents)}
    reasons |= dict.fromkeys(extras, "a picture in the folder of a DICOM study")
    used = {file for study in studies for file in study.files}
    for entry in (entry for entry in entries if entry.fault and entry.path not in used):
        if archive_of(entry.path) or not homes.isdisjoint(entry.path.parents):
            reasons[entry.path] = "a DICOM file that cannot be read"
        else:
            files.append(entry.path)
    files = [path for path in files if path not in extras]
    return Found(
        sorted(studies + [Input(path, path) for path in files], key=lambda scan: scan.named_as),
        {path: reasons.get(path) or _kind_of(path) for path in _beside(root, used | {*files})},
    )


def _beside(root: Path, used: set[Path]) -> list[Path]:
    """All else under `root`. A folder or an archive with nothing `used` in it counts once."""
    folders = {folder for parent in {path.parent for path in used} for folder in (parent, *parent.parents)}
    rest = set()
    for folder in (folder for folder in folders if folder.is_relative_to(root)):
        if is_zip(folder):
            for member in members(folder):
                steps = (*reversed(member.parents), member)
                rest.add(next(path for path in steps if path not in folders))
        elif folder.is_dir():
            rest.update(folder.iterdir())
    return sorted(path for path in rest - used - folders if not (is_hidden(path) or _holds_voxels(path)))


def _kind_of(path: Path) -> str:
    if path.is_dir():
        with suppress(OSError):
            return "a folder without further scans" if any(path.iterdir()) else "an empty folder"
        return "a folder that cannot be opened"
    if path.is_symlink() and not path.exists():
        return "a link to nothing"
    if not path.exists() or is_zip(path):
        return "no DICOM image, which is all that is read from an archive"
    return "not a kind of scan that can be read"


def _holds_voxels(path: Path) -> bool:
    """Whether it is the other half of a header beside it."""
    return not is_plain_image(path) and header_of(path) is not None


def _identity(scan: Input) -> object:
    """The same for the files of one series, and for a study that is reached in two ways."""
    path = scan.path
    with suppress(OSError, WeritasError):
        if not scan.files and path.is_file() and not is_plain_image(path) and names.is_dicom(path):
            with reading(path):
                header = read_file(path)
                if "ImagePositionPatient" in header:
                    return path.parent, header.get("PatientID"), header.SeriesInstanceUID
    return scan.files or path
