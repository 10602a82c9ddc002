"""Structures, and their masks on a scan."""

import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from weritas.arrays import Bools, Ints
from weritas.core.anatomy import Side, Terminology, parse_name
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid

Slices = tuple[tuple[int, int], ...]
"""The array axis and the index of each of some slices of a volume."""


def all_of(several: Iterable[Slices]) -> Slices:
    """The slices that any of them has, in order."""
    return tuple(sorted({own for slices in several for own in slices}))


def on_any_of(slices: Iterable[tuple[int, int]], shape: Sequence[int]) -> Bools:
    """For each voxel of an array of that `shape`, whether it lies on one of the `slices`."""
    found = np.zeros(shape, bool)
    for axis, index in slices:
        np.moveaxis(found, axis, 0)[index] = True
    return found


@dataclass(frozen=True)
class Structure:
    """Something that is outlined.

    Attributes:
        name: the label value as text where the user gave none.
        label: its value in a label image.
        anatomy: a key of `anatomy.ANATOMIES`, or empty. It and `side` are parsed from the name unless given.
        inside: the name of the structure that it lies in, its parent; or empty.
        remainder: whether it is all of its parent that the parent's other children leave.
    """

    name: str
    label: int
    anatomy: str = ""
    side: Side = ""
    inside: str = ""
    remainder: bool = False

    def __post_init__(self) -> None:
        if not self.anatomy and not self.side:
            anatomy, side = parse_name(self.name)
            object.__setattr__(self, "anatomy", anatomy)
            object.__setattr__(self, "side", side)

    def terminology(self, index: int = 0) -> Terminology:
        """Its codes and colour. `index`, its place in a list, picks the colour of unknown anatomy."""
        return Terminology.of(self.anatomy, self.side, index)


def with_names(structures: Sequence[Structure], names: Sequence[str]) -> tuple[Structure, ...]:
    """The structures under new `names`, whose anatomy is parsed afresh. Their nesting stays."""
    new = {old.name: name for old, name in zip(structures, names, strict=True)}
    return tuple(
        replace(old, name=name, anatomy="", side="", inside=new.get(old.inside, old.inside))
        for old, name in zip(structures, names, strict=True)
    )


def ancestors(structures: Sequence[Structure], index: int) -> list[int]:
    """The indices of the structures that one lies inside, its parent first, as far as the list has them."""
    places = {structure.name: place for place, structure in enumerate(structures)}
    chain = [index]
    while (parent := places.get(structures[chain[-1]].inside)) is not None and parent not in chain:
        chain.append(parent)
    return chain[1:]


def descendants(structures: Sequence[Structure], index: int) -> list[int]:
    """The indices of the structures that lie inside one, at any depth."""
    return [other for other in range(len(structures)) if index in ancestors(structures, other)]


def are_nested(structures: Sequence[Structure], first: int, second: int) -> bool:
    """Whether one of two structures lies inside the other."""
    return first in ancestors(structures, second) or second in ancestors(structures, first)


@dataclass(frozen=True, eq=False)
class Labels:
    """A mask for each structure. They may overlap. What was not annotated is unknown, not background.

    Attributes:
        masks: `[structure, k, j, i]`, on `grid`. A parent's mask includes its children.
        annotated_slices: by the name of each structure that was drawn on only some slices, those slices.
            Elsewhere its mask is no truth: it is empty, or was filled in.
        unannotated: the names of the structures that nobody outlined on this scan. Their masks are empty.
    """

    masks: Bools
    grid: Grid
    structures: tuple[Structure, ...]
    annotated_slices: Mapping[str, Slices] = field(default_factory=dict)
    unannotated: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        expected = (len(self.structures), *self.grid.shape)
        if self.masks.shape != expected:
            raise WeritasError(f"The masks have shape {self.masks.shape}, but {expected} was expected.")

    @classmethod
    def from_label_map(cls, values: Ints, grid: Grid, structures: Sequence[Structure]) -> "Labels":
        """The masks that `label_map` was made from. An inner structure's value stands for its parent too."""
        own = cls(np.array([values == structure.label for structure in structures]), grid, tuple(structures))
        return own.with_whole_parents()

    def label_map(self) -> Ints:
        """`[k, j, i]` of label values, 0 outside. An inner structure shows over its parent.

        Of any other overlap it can show only the smaller structure; `crossing` finds those.
        """
        structures = self.structures
        values = np.zeros(self.grid.shape, np.min_scalar_type(max((s.label for s in structures), default=0)))
        for index in sorted(
            range(len(structures)),
            key=lambda n: (len(ancestors(structures, n)), -np.count_nonzero(self.masks[n])),
        ):
            values[self.masks[index]] = structures[index].label
        return values

    def whole(self, index: int) -> Bools:
        """`[k, j, i]`: a structure's mask together with all that lies inside it, as a label image has it."""
        mask = self.masks[index]
        for inner in descendants(self.structures, index):
            mask = mask | self.masks[inner]
        return mask

    def with_whole_parents(self) -> "Labels":
        """With each parent grown to take in its children."""
        if not any(structure.inside for structure in self.structures):
            return self
        return replace(self, masks=np.array([self.whole(n) for n in range(len(self.structures))]))

    def crossing(self) -> list[tuple[Structure, Structure]]:
        """The pairs that share voxels though neither lies inside the other. No label image can hold them."""
        structures = self.structures
        return [
            (structures[a], structures[b])
            for a, b in combinations(range(len(structures)), 2)
            if not are_nested(structures, a, b) and (self.masks[a] & self.masks[b]).any()
        ]

    def known(self, index: int) -> Bools:
        """`[k, j, i]`: where a structure's mask is the truth. That is everywhere, unless it is sparse."""
        slices = self.annotated_slices.get(self.structures[index].name)
        return on_any_of(slices, self.grid.shape) if slices else np.ones(self.grid.shape, bool)

    def packed(self) -> bytes:
        """The masks, compressed so that thousands fit in memory."""
        return zlib.compress(np.packbits(self.masks).tobytes(), 1)

    def with_packed(self, packed: bytes) -> "Labels":
        """With the `packed` masks of labels that have this grid and as many structures."""
        bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=self.masks.size)
        return replace(self, masks=bits.reshape(self.masks.shape).astype(bool))

    def only(self, indices: Collection[int]) -> "Labels":
        """Those structures alone, in their present order."""
        kept = sorted(indices)
        if len(kept) == len(self.structures):
            return self
        return replace(self, masks=self.masks[kept], structures=tuple(self.structures[n] for n in kept))
