"""Structures, and their masks on a scan."""

from dataclasses import dataclass

import numpy as np

from weritas.arrays import Bools, Ints
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid


@dataclass(frozen=True)
class Structure:
    """Something that is outlined. `name` is the label value as text where the user gave none."""

    name: str
    label: int


@dataclass(frozen=True, eq=False)
class Labels:
    """A mask for each structure. They may overlap.

    Attributes:
        masks: `[structure, k, j, i]`, on `grid`.
    """

    masks: Bools
    grid: Grid
    structures: tuple[Structure, ...]

    def __post_init__(self) -> None:
        expected = (len(self.structures), *self.grid.shape)
        if self.masks.shape != expected:
            raise WeritasError(f"The masks have shape {self.masks.shape}, but {expected} was expected.")

    def label_map(self) -> Ints:
        """`[k, j, i]` of label values, 0 outside. Where structures overlap, the smaller one shows."""
        values = np.zeros(self.grid.shape, np.min_scalar_type(max(s.label for s in self.structures)))
        for index in np.argsort([-np.count_nonzero(mask) for mask in self.masks], kind="stable"):
            values[self.masks[index]] = self.structures[index].label
        return values
