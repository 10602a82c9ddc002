"""Adding and renaming a training set's structures, without rewriting any case."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count

from weritas.datasets.layouts import folded
from weritas.datasets.marker import Marker
from weritas.datasets.structures import Naming
from weritas.errors import WeritasError


def structure_names(marker: Marker, naming: Naming) -> tuple[str, ...]:
    """Those that the cases have, then those that were added and are still to be outlined."""
    names = [structure.name for structure in naming.structures]
    return (*names, *(name for name in marker.added if folded(name) not in naming.indices))


def with_added(marker: Marker, naming: Naming, name: str) -> Marker:
    names = structure_names(marker, naming)
    name = _new(name, names)
    if len(naming.structures) == 1:
        # Alone, a structure may go by any name in each file. Beside another, those would be structures too.
        marker = _called(marker, naming, names[0], names[0])
    return replace(marker, added=(*marker.added, name))


def with_renamed(marker: Marker, naming: Naming, old: str, new: str) -> Marker:
    names = structure_names(marker, naming)
    others = [name for name in names if folded(name) != folded(old)]
    if len(others) == len(names):
        raise WeritasError(
            f"There is no structure '{old}'. The training set has: {', '.join(names) or 'none'}."
        )
    new = _new(new, others)
    added = tuple(new if folded(name) == folded(old) else name for name in marker.added)
    return replace(_called(marker, naming, old, new), added=added)


def as_stored(marker: Marker, names: Sequence[str]) -> tuple[Marker, list[str]]:
    """The names to write into a case's files, and the marker that reads them back as these.

    They differ only where a name is in use again that older files have for another structure.
    """
    renamed, stored = dict(marker.renamed), []
    for name in names:
        spellings = chain([name], (f"{name} (new{f' {n}' if n > 1 else ''})" for n in count(1)))
        stored.append(
            next(own for own in spellings if folded(renamed.get(folded(own), name)) == folded(name))
        )
        if stored[-1] != name:
            renamed[folded(stored[-1])] = name
    return replace(marker, renamed=renamed), stored


def _new(name: str, taken: Sequence[str]) -> str:
    name = " ".join(name.split())
    if not folded(name):
        raise WeritasError("A structure needs a name.")
    if name.isdecimal():
        raise WeritasError(
            f"'{name}' would be taken for a label value. Give the structure a name with a letter."
        )
    if folded(name) in map(folded, taken):
        raise WeritasError(f"There is a structure '{name}' already.")
    return name


def _called(marker: Marker, naming: Naming, old: str, new: str) -> Marker:
    """With every name in the files that stands for the structure `old` standing for `new`."""
    places = [n for n, own in enumerate(naming.structures) if folded(own.name) == folded(old)]
    meant = {key for key, index in naming.indices.items() if index in places}
    earlier = {key: new if folded(name) in meant else name for key, name in marker.renamed.items()}
    return replace(marker, renamed=dict.fromkeys(sorted(meant), new) | earlier)
