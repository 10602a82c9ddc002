"""Keeping some of a model's structures, such as one side."""

from collections.abc import Sequence

from weritas.core.anatomy import words_of
from weritas.core.labels import Structure
from weritas.errors import WeritasError


def chosen_structures(structures: Sequence[Structure], names: Sequence[str]) -> list[int]:
    """The indices of those that `names` pick, by whole name, or by a word such as "left". None picks all."""
    chosen: set[int] = set()
    for name in [names] if isinstance(names, str) and names else names:
        text = name.strip().casefold()
        found = [index for index, own in enumerate(structures) if text == own.name.casefold()] or [
            index
            for index, own in enumerate(structures)
            if text in (*words_of(own.name), *filter(None, [own.anatomy, own.side]))
        ]
        if not found:
            known = ", ".join(structure.name for structure in structures)
            raise WeritasError(f"The model has no structure '{name}'. It outlines: {known}.")
        chosen.update(found)
    return sorted(chosen) if names else list(range(len(structures)))
