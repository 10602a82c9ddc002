"""What the training cases have in common: their structures, how those lie to each other, and their scales."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.cases import Example
from weritas.core.labels import Labels, Structure, ancestors, descendants
from weritas.core.nesting import DRAWN_INSIDE, nested
from weritas.errors import WeritasError
from weritas.features.prepared import Scales
from weritas.geometry.boxes import size_of
from weritas.geometry.grid import Unit
from weritas.geometry.view import Plane, View, acquired_plane
from weritas.training_data.masks import cut_masks
from weritas.training_data.relations import Relations, with_remainders, with_wholes
from weritas.wording import listed


@dataclass(frozen=True)
class Survey:
    """What one model is to learn.

    Attributes:
        structures: those that get a shape. They alone set the `scales`.
        inner: those that lie inside them and are learned as classes of voxels. A case may lack these.
        overlapping: pairs of indices into `all_structures`.
        remainder_thickness: volume over surface of the thinnest part that children leave of a parent, mm.
        incomplete: the places of the cases that lack one of the `structures`.
    """

    structures: tuple[Structure, ...]
    dimensions: int
    plane: Plane
    unit: Unit
    phase: int | None
    scales: Scales
    overlapping: tuple[tuple[int, int], ...]
    inner: tuple[Structure, ...] = ()
    remainder_thickness: float = 0.0
    incomplete: tuple[int, ...] = ()

    @property
    def all_structures(self) -> tuple[Structure, ...]:
        """As the model's card lists them."""
        return self.structures + self.inner

    def completed(self, labels: Labels) -> Labels:
        """A case's masks as `all_structures`. A whole that was not outlined is the union of its parts."""
        structures, given = self.all_structures, [structure.name for structure in labels.structures]
        if not self.inner:
            return Labels(labels.masks, labels.grid, structures)
        masks: Bools = np.zeros((len(structures), *labels.grid.shape), bool)
        for mask, structure in zip(masks, structures, strict=True):
            if structure.name in given:
                mask[...] = labels.masks[given.index(structure.name)]
        for index, structure in enumerate(structures):
            parts = [n for n, own in enumerate(structures) if own.inside == structure.name]
            if any(structures[n].remainder for n in parts) and all(masks[n].any() for n in parts):
                masks[index] |= masks[parts].any(axis=0)
        return Labels(masks, labels.grid, structures)

    def notes(self) -> list[str]:
        """What was found of the structures' nesting, in sentences for the user."""
        structures, notes = self.all_structures, []
        for parent in structures:
            parts = [own for own in structures if own.inside == parent.name]
            names = listed([f"'{own.name}'" for own in parts])
            if any(own.remainder for own in parts):
                notes.append(f"Structures {names} together make up '{parent.name}'.")
            elif parts:
                subject = f"Structures {names} lie" if parts[1:] else f"Structure {names} lies"
                notes.append(f"{subject} inside '{parent.name}'.")
        return notes


def survey(cases: Iterable[tuple[str, Example]]) -> Survey:
    """Measure named cases one at a time, and refuse a mixture that one model cannot learn."""
    first: dict[str, tuple[str, object]] = {}
    planes: Counter[Plane | None] = Counter()
    phases: Counter[int | None] = Counter()
    lengths, measured, landmarked = [], [], set[str]()
    for name, example in cases:
        grid, structures = example.scan.grid, example.labels.structures
        traits = {
            "number of dimensions": grid.dimensions,
            "unit of length": grid.unit,
            "structures": ", ".join(s.name for s in structures),
        }
        for trait, value in traits.items():
            other, expected = first.setdefault(trait, (name, value))
            if value != expected:
                raise WeritasError(f"Cases '{other}' and '{name}' differ in {trait}: {expected} and {value}.")
        planes[acquired_plane(grid)] += 1
        phases[example.scan.phase] += 1
        view = View.of(grid)
        masks = [mask.values for mask in cut_masks(name, example.labels, view)]
        lengths.append([float(size_of(masks[0].shape * view.spacing)), view.spacing[-2:].mean()])
        measured.append(Relations.of(masks, view.spacing))
        landmarked |= {outline.structure for outline in example.outlines}
    size, pixel = map(float, np.median(lengths, axis=0))
    relations = Relations.stacked(measured)
    for structure, volumes in zip(structures, relations.volumes.T, strict=True):
        if np.isnan(volumes).all():
            raise WeritasError(f"No case has a mask for structure '{structure.name}'.")

    structures = nested(structures, relations.coverage, DRAWN_INSIDE)
    # Landmarks need a shape, so where they were placed on an inner structure, every structure gets one.
    as_voxels = not any(own.inside and own.name in landmarked for own in structures)
    if not landmarked:
        structures, relations = with_wholes(structures, relations)
    if as_voxels:
        structures = with_remainders(structures, relations)
    inner = [n for n in range(len(structures)) if as_voxels and ancestors(structures, n)]
    outer = [n for n in range(len(structures)) if n not in inner]
    return Survey(
        tuple(structures[n] for n in outer),
        grid.dimensions,
        planes.most_common(1)[0][0] or "axial",
        grid.unit,
        next((phase for phase, _ in phases.most_common() if phase is not None), None),
        Scales(size, float(relations.thickness[outer].min()), pixel),
        _overlapping(relations.overlaps[np.ix_(outer + inner, outer + inner)]),
        tuple(structures[n] for n in inner),
        _remainder_thickness(structures, relations) if inner else 0.0,
        tuple(np.flatnonzero(np.any([_lacks(structures, relations, n) for n in outer], axis=0)).tolist()),
    )


def _lacks(structures: tuple[Structure, ...], relations: Relations, index: int) -> Bools:
    """`(cases,)`: whether each has neither a structure nor anything inside it."""
    return np.asarray(np.isnan(relations.volumes[:, [index, *descendants(structures, index)]]).all(axis=1))


def _overlapping(overlaps: Floats) -> tuple[tuple[int, int], ...]:
    # Outlines drawn side by side overlap by a sliver without meaning to.
    return tuple((int(a), int(b)) for a, b in np.argwhere(np.triu(overlaps > 0.02, 1)))


def _remainder_thickness(structures: tuple[Structure, ...], relations: Relations) -> float:
    volumes, surfaces, found = relations.volumes, relations.surfaces, []
    for index, parent in enumerate(structures):
        if descendants(structures, index):
            parts = [n for n, own in enumerate(structures) if own.inside == parent.name and not own.remainder]
            left = volumes[:, index] - volumes[:, parts].sum(axis=1)
            found += (left / (surfaces[:, index] + surfaces[:, parts].sum(axis=1))).tolist()
    return max(float(np.nanmedian(found)), 0) if np.isfinite(found).any() else 0.0
