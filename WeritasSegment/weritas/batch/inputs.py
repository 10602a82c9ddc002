"""Which scans a batch is given, and a name for each that no other shares."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from weritas.errors import WeritasError
from weritas.formats.names import PathLike, files_under, is_dicom, is_hidden, is_plain_image, stem

_FOLDERS_IN_A_NAME = 4


def scans_in(paths: Iterable[PathLike]) -> list[Path]:
    """One path for each scan. A folder of images stands for them, and a series' files count once."""
    found = [scan for path in map(Path, paths) for scan in _images_in(path) or [path]]
    distinct: dict[object, Path] = {}
    for path in found:
        distinct.setdefault(_identity(path) if len(found) > 1 else path, path)
    return list(distinct.values())


def absolute(path: Path) -> Path:
    """Without `..`, but a link keeps its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def case_names(sources: Sequence[Path], earlier: Mapping[Path, str]) -> list[str]:
    """The stem of each absolute path. Where stems are the same, the folders that differ go before them.

    A path keeps its `earlier` name. Letter case does not count, since on Windows and macOS it does not.
    """
    new = [source for source in sources if source not in earlier]
    taken = {name.casefold() for name in earlier.values()}
    names = dict(earlier)
    for depth in range(_FOLDERS_IN_A_NAME):
        tried = {source: _name(source, depth) for source in new if source not in names}
        uses = Counter(name.casefold() for name in tried.values())
        unique = {s: n for s, n in tried.items() if uses[n.casefold()] == 1 and n.casefold() not in taken}
        names |= unique
        taken |= {name.casefold() for name in unique.values()}
    for source in new:
        if source not in names:
            numbered = (f"{_name(source, 0)}_{number}" for number in count(1))
            names[source] = next(name for name in numbered if name.casefold() not in taken)
            taken.add(names[source].casefold())
    return [names[source] for source in sources]


def _name(source: Path, depth: int) -> str:
    folders = source.parts[1:-1][-depth:] if depth else ()
    # A name that starts like a hidden file's would be passed over later.
    return "_".join([*folders, stem(source)]).lstrip(".~") or "scan"


def _images_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        images = [path for path in sorted(folder.iterdir()) if is_plain_image(path) and not is_hidden(path)]
        if images and not any(is_dicom(path) for path in files_under(folder) if not is_plain_image(path)):
            return images
    return []


def _identity(path: Path) -> object:
    with suppress(OSError, WeritasError):
        if path.is_file() and not is_plain_image(path) and is_dicom(path):
            from weritas.formats.dicom.files import read_file, reading

            with reading(path):
                header = read_file(path)
                if "ImagePositionPatient" in header:
                    return absolute(path).parent, header.SeriesInstanceUID
    return absolute(path)
