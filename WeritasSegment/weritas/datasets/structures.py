"""One list of structures for a dataset, from what each of its files calls them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from weritas.core.labels import Structure
from weritas.datasets.layouts import folded
from weritas.errors import WeritasError

# The names that Slicer and planning systems give to anything new.
_STOCK_NAME = re.compile(r"(|f|cc|oc|segment|roi|markups\w*|closed ?curve|curve|point ?list)[ _\-]?\d*")


@dataclass(frozen=True)
class Naming:
    """A dataset's structures, and the index of the one that each folded name in a file stands for."""

    structures: tuple[Structure, ...]
    indices: Mapping[str, int]


def says_nothing(name: str, case: str) -> bool:
    """Whether a name is a label value, a program's stock name or just the case's."""
    return bool(_STOCK_NAME.fullmatch(folded(name))) or folded(name) == folded(case)


def selected_naming(selection: Mapping[str, Sequence[int | str]]) -> Naming:
    """The structures that the user chose, numbered from 1."""
    structures = tuple(Structure(name, label) for label, name in enumerate(selection, 1))
    indices = {folded(str(part)): index for index, parts in enumerate(selection.values()) for part in parts}
    return Naming(structures, indices | {folded(name): index for index, name in enumerate(selection)})


def found_naming(
    files: Sequence[tuple[str, Sequence[Structure]]],
    values: Mapping[str, Sequence[int]],
    several: bool = False,
) -> Naming:
    """Merge what each file holds, given with its case's name. Landmarks have no label value, and give 0.

    `values` are the names that a dataset's description gives to label values. Unless the dataset is known
    to have `several` structures, files of one structure each may call it anything.
    """
    described = {numbers[0]: name for name, numbers in values.items() if len(numbers) == 1}
    parts = [(case, part) for case, own in files for part in own]
    numbers = Counter(int(part.name) for _, part in parts if _is_number(part.name))
    names = Counter(part.name for case, part in parts if not says_nothing(part.name, case))
    alone = not several and all(len(own) <= 1 for _, own in files)
    if parts and alone and len(set(map(folded, names))) <= 1 and len(set(numbers) - {255}) <= 1:
        label = min(numbers, default=min((part.label for _, part in parts if part.label), default=1))
        name = described.get(label) or (names.most_common(1)[0][0] if names else str(label))
        return Naming((Structure(name, label),), {folded(part.name): 0 for _, part in parts})

    name_of = _names_of_values([part for _, part in parts]) | described
    meanings = {
        folded(part.name): name_of.get(int(part.name), part.name) if _is_number(part.name) else part.name
        for _, part in reversed(parts)
    }
    _refuse_unmatched(files, meanings)
    wishes: dict[str, Structure] = {}
    for _, part in sorted(parts, key=lambda pair: (not _is_number(pair[1].name), not pair[1].label)):
        name = meanings[folded(part.name)]
        wishes.setdefault(
            folded(name), Structure(name, int(part.name) if _is_number(part.name) else part.label)
        )
    wished = {wish.label for wish in wishes.values()}
    free = (label for label in count(1) if label not in wished)
    by_label: dict[int, str] = {}
    for wish in wishes.values():
        by_label[wish.label if wish.label and wish.label not in by_label else next(free)] = wish.name
    parents = {
        meanings[folded(part.name)]: meanings.get(folded(part.inside), "") for _, part in parts if part.inside
    }
    structures = tuple(
        Structure(name, label, inside=parents.get(name, "")) for label, name in sorted(by_label.items())
    )
    position = {folded(structure.name): index for index, structure in enumerate(structures)}
    return Naming(structures, {key: position[folded(name)] for key, name in meanings.items()})


def _is_number(name: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]{0,8}", name))


def _names_of_values(parts: Sequence[Structure]) -> dict[int, str]:
    """Where segments with one name always have one label value, plain label images mean the same by it."""
    pairs = {(folded(part.name), part.label): part.name for part in parts if part.label}
    pairs = {key: name for key, name in pairs.items() if not _is_number(name)}
    uses = Counter(item for pair in pairs for item in pair)
    return {label: name for (key, label), name in pairs.items() if uses[key] == uses[label] == 1}


def _refuse_unmatched(files: Sequence[tuple[str, Sequence[Structure]]], meanings: Mapping[str, str]) -> None:
    numbered, named = [], []
    for case, own in files:
        names = [meanings[folded(part.name)] for part in own]
        if "" in names:
            raise WeritasError(
                f"The landmarks of case {case} have no name, and the dataset has several structures. "
                f"Put them in landmarks/{case}/, in a file named after their structure."
            )
        if names and all(map(_is_number, names)):
            numbered.append((case, names))
        elif names and not any(map(_is_number, names)):
            named.append((case, names))
    if numbered and named:
        (first, numbers), (second, names) = numbered[0], named[0]
        raise WeritasError(
            f"Case {first} has the label values {', '.join(numbers[:8])}, but case {second} has the names "
            f"{', '.join(names[:8])}. Say which is which, with --label NAME=VALUE for each structure."
        )
