"""Keeping some of a model's structures, such as one side."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.fitting.result import Result
from weritas.shapes.shape import Shape


def chosen_structures(structures: Sequence[Structure], names: Sequence[str]) -> list[int]:
    """The indices of those that `names` pick, by whole name or by a word such as "left". None picks all."""
    chosen: set[int] = set()
    for name in names:
        text = name.strip().casefold()
        own = [structure.name.casefold() for structure in structures]
        found = [index for index, whole in enumerate(own) if text == whole] or [
            index for index, whole in enumerate(own) if text in re.findall(r"[^\W_]+", whole)
        ]
        if not found:
            known = ", ".join(structure.name for structure in structures)
            raise WeritasError(f"The model has no structure '{name}'. It outlines: {known}.")
        chosen.update(found)
    return sorted(chosen) if names else list(range(len(structures)))


def only(result: Result, names: Sequence[str]) -> Result:
    """The result without the structures that `names` do not pick. The others keep their label values."""
    labels = result.labels
    kept = chosen_structures(labels.structures, names)
    if len(kept) == len(labels.structures):
        return result
    structures = tuple(labels.structures[index] for index in kept)
    kept_names = {structure.name for structure in structures}
    parts = result.shape.parts()
    return replace(
        result,
        shape=Shape.joined([parts[index] for index in kept]),
        labels=Labels(labels.masks[kept], labels.grid, structures),
        point_confidence=result.point_confidence[np.isin(result.shape.owner, kept)],
        cut_off=tuple(name for name in result.cut_off if name in kept_names),
        landmarks=tuple(outline for outline in result.landmarks if outline.structure in kept_names),
    )
