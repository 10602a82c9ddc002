"""A name for each case of a batch that no other shares."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from weritas.batch.studies import Input
from weritas.formats.names import stem

_FOLDERS_IN_A_NAME = 4
_LONGEST_NAME_BYTES = 200


def batch_names(scans: Sequence[Input], earlier: Mapping[str, tuple[Path, str]]) -> list[str]:
    """A name for each scan, in a folder whose `earlier` cases had these sources and studies."""
    kept: dict[int, str] = {}
    # The same study in the same place; then what has replaced a scan; then a study that is found deeper.
    for part in (slice(2), slice(1), slice(1, 2)):
        taken = {*kept.values()}
        cases = {case: place[part] for case, place in earlier.items() if case not in taken}
        new = {index: (scan.path, scan.study)[part] for index, scan in enumerate(scans) if index not in kept}
        uses, case_of = Counter([*cases.values(), *new.values()]), {key: case for case, key in cases.items()}
        for index, key in new.items():
            if uses[key] == 2 and key in case_of and _may_inherit(scans[index], case_of[key], earlier):
                kept[index] = case_of[key]
    return case_names([scan.named_as for scan in scans], kept, earlier)


def _may_inherit(scan: Input, case: str, earlier: Mapping[str, tuple[Path, str]]) -> bool:
    """A PSA table goes by name, so a case that is named after one patient is never another's."""
    source, study = earlier[case]
    if study and study == scan.study:
        return source.is_relative_to(scan.path) or scan.path.is_relative_to(source)
    named_alike = re.search(rf"(^|_){re.escape(_name(scan.named_as, 0))}(_\d+)?$", case)
    return source == scan.path and bool(named_alike or not study)


def case_names(paths: Sequence[Path], earlier: Mapping[int, str], taken: Iterable[str] = ()) -> list[str]:
    """The stem of each absolute path. Where stems are the same, the folders that differ go before them.

    `earlier` has the names that some keep, by their index. Letter case does not count, since on Windows and
    macOS it does not.
    """
    used = {name.casefold() for name in (*earlier.values(), *taken)}
    names = dict(earlier)
    for depth in range(_FOLDERS_IN_A_NAME):
        tried = {index: _name(path, depth) for index, path in enumerate(paths) if index not in names}
        uses = Counter(name.casefold() for name in tried.values())
        unique = {i: n for i, n in tried.items() if uses[n.casefold()] == 1 and n.casefold() not in used}
        names |= unique
        used |= {name.casefold() for name in unique.values()}
    for index, path in enumerate(paths):
        if index not in names:
            numbered = (f"{_name(path, 0)}_{number}" for number in count(1))
            names[index] = next(name for name in numbered if name.casefold() not in used)
            used.add(names[index].casefold())
    return [names[index] for index in range(len(paths))]


def _name(path: Path, depth: int) -> str:
    folders = [stem(folder) for folder in path.parts[1:-1][-depth:]] if depth else []
    # A name that starts like a hidden file's would be passed over later.
    name = "_".join([*folders, stem(path)]).lstrip(".~") or "scan"
    return name if len(name.encode(errors="replace")) <= _LONGEST_NAME_BYTES else name[-50:].lstrip(".~")
