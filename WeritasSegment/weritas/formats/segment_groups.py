"""Which of a file's segments make up each structure."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.formats.names import is_plain_image
from weritas.formats.segments import Segment, short_name

Selection = Mapping[str, Sequence[int | str]]
"""For each structure's name, the label values or segment names that make it up."""

Groups = dict[Structure, list[Segment]]


def by_name(segments: list[Segment]) -> Groups:
    """Segments of one name and side are one structure. It keeps its value, unless another has taken that."""
    named: dict[str, list[Segment]] = {}
    sides = Counter(name for name, _ in {(own.structure.name, own.structure.side) for own in segments})
    for segment in segments:
        name, side = segment.structure.name, segment.structure.side
        named.setdefault(f"{side} {name}" if side and sides[name] > 1 else name, []).append(segment)
    spare = max((segment.structure.label for segment in segments), default=0)
    groups: Groups = {}
    for name, members in named.items():
        label = members[0].structure.label
        if label < 1 or any(label == taken.label for taken in groups):
            label = spare = spare + 1
        groups[replace(members[0].structure, name=name, label=label)] = members
    return groups


def by_structure(path: Path, segments: list[Segment], structures: Sequence[Structure]) -> Groups:
    """By name; by as much of the name as DICOM holds; or else, for a renamed segment, by value."""
    groups: Groups = {structure: [] for structure in structures}
    keys: list[Callable[[Structure], object]] = [lambda s: s.name, lambda s: short_name(s.name)]
    # DICOM numbers its segments from 1, whatever their labels were.
    for key in [*keys, lambda s: s.label] if is_plain_image(path) else keys:
        for structure in structures:
            if not groups[structure]:
                groups[structure] = [own for own in segments if key(own.structure) == key(structure)]
                segments = [own for own in segments if own not in groups[structure]]
    if segments and (lacking := [structure for structure in structures if not groups[structure]]):
        raise _no_such_segment(path, segments, lacking[0].name)
    return groups


def by_selection(path: Path, segments: list[Segment], selection: Selection) -> Groups:
    return {
        Structure(name, label): [segment for key in keys for segment in _matching(path, segments, key)]
        for label, (name, keys) in enumerate(selection.items(), 1)
    }


def absent_values(path: Path, segments: list[Segment], selection: Selection) -> list[int]:
    keys = [key for keys in selection.values() for key in keys]
    return sorted({int(key) for key in keys if not _matching(path, segments, key)})


def _matching(path: Path, segments: list[Segment], key: int | str) -> list[Segment]:
    text = str(key).strip().casefold()
    if named := [segment for segment in segments if segment.structure.name.strip().casefold() == text]:
        return named
    if not text.isdecimal():
        raise _no_such_segment(path, segments, str(key))
    valued = [segment for segment in segments if segment.structure.label == int(text)]
    if len(valued) > 1:
        names = " and ".join(f"'{segment.structure.name}'" for segment in valued)
        raise WeritasError(f"In {path}, {names} both have the value {key}. Choose by name instead.")
    return valued


def _no_such_segment(path: Path, segments: list[Segment], name: str) -> WeritasError:
    names = ", ".join(dict.fromkeys(segment.structure.name for segment in segments)) or "nothing"
    return WeritasError(f"{path} has no segment named '{name}'. It holds: {names}.")
