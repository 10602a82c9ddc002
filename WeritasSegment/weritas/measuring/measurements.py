"""Sizes of outlined structures, as numbers and as lines of text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from weritas.core.anatomy import PROSTATE, TRANSITION_ZONE
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.measuring.breast import breast_figures
from weritas.measuring.diameters import Diameter, prostate_diameters
from weritas.measuring.enhancement import Enhancement
from weritas.measuring.quantities import Value

ELLIPSOID_FACTOR = 0.52
_SIZE_KEYS = {"mL": "volume_ml", "mm²": "area_mm2", "pixels": "area_px", "voxels": "volume_px"}


def checked_psa(psa: float) -> float:
    """A serum PSA in ng/mL, or an error if it cannot be one."""
    if not (math.isfinite(psa) and psa >= 0):
        raise WeritasError(f"A PSA is a number of ng/mL, zero or more, not {psa:g}.")
    return psa


@dataclass(frozen=True)
class Measurements:
    """Of one structure.

    Attributes:
        size: the volume of the mask, or its area in a single slice.
        unit: of `size`: "mL", "mm²", or "pixels" or "voxels" where the image states no pixel size.
        diameters: of a prostate in a volume: transverse, anteroposterior and craniocaudal. Otherwise empty.
        figures: its other numbers that need no PSA, each with its key in `quantities.QUANTITIES`.
        size_factor: see `Value.factor`. None unless the size is that of a measured model's own outline.
    """

    structure: Structure
    size: float
    unit: str
    diameters: tuple[Diameter, ...] = ()
    figures: tuple[tuple[str, float], ...] = ()
    size_factor: float | None = None

    @property
    def volume_ml(self) -> float | None:
        return self.size if self.unit == "mL" else None

    @property
    def volume_range_ml(self) -> tuple[float, float] | None:
        """It holds the true volume nine times in ten."""
        volume, factor = self.volume_ml, self.size_factor
        return (volume / factor, volume * factor) if volume and factor else None

    @property
    def ellipsoid_ml(self) -> float | None:
        """PI-RADS's estimate of the volume from the three diameters."""
        if not self.diameters:
            return None
        return ELLIPSOID_FACTOR * math.prod(diameter.length for diameter in self.diameters) / 1000

    def psa_density(self, psa: float | None) -> float | None:
        """Serum PSA in ng/mL over the mask's volume in mL; None unless this is a prostate in a volume."""
        if psa is None or not self.volume_ml or self.structure.anatomy != PROSTATE:
            return None
        return checked_psa(psa) / self.volume_ml

    def values(self, psa: float | None = None) -> list[Value]:
        """Every number that applies, in the order in which it is shown."""
        figures, factor = dict(self.figures), self.size_factor if self.size else None
        values = [Value(_SIZE_KEYS[self.unit], self.size, factor=factor)]
        values += [Value(f"{own.name}_mm", own.length, own.edited) for own in self.diameters]
        if self.ellipsoid_ml is not None:
            values.append(Value("ellipsoid_volume_ml", self.ellipsoid_ml, bool(self.edited_calipers)))
        if psa is not None and (density := self.psa_density(psa)) is not None:
            values += [Value("psa_ng_ml", psa), Value("psa_density", density, factor=factor)]
        if (index := figures.pop("transition_zone_index", None)) is not None:
            values.append(Value("transition_zone_index", index))
        is_zone = self.structure.anatomy == TRANSITION_ZONE
        share = 1 if is_zone else index
        if psa is not None and share and self.volume_ml:
            density, own_factor = checked_psa(psa) / (share * self.volume_ml), factor if is_zone else None
            values.append(Value("transition_zone_psa_density", density, factor=own_factor))
        return values + [Value(*figure) for figure in figures.items()]

    def shown_values(self, psa: float | None = None) -> list[Value]:
        """Those for people. Only in a table or JSON does the gland repeat the transition zone's."""
        is_gland = self.structure.anatomy == PROSTATE
        return [own for own in self.values(psa) if not (is_gland and own.key.startswith("transition_zone"))]

    @property
    def edited_calipers(self) -> list[str]:
        """The names of the diameters whose ends a person moved."""
        return [diameter.name for diameter in self.diameters if diameter.edited]

    def numbers(self, psa: float | None = None) -> dict[str, float]:
        """Its `values` by column name, rounded: for a row of a table."""
        return {value.key: value.rounded for value in self.values(psa)}

    def ranges(self, psa: float | None = None) -> dict[str, list[float]]:
        """The low and high end of each of its `values` that has a range, by column name, rounded."""
        return {own.range_key: [end.rounded for end in own.range] for own in self.values(psa) if own.range}

    def as_json(self, psa: float | None = None) -> dict[str, Any]:
        """The structure, its `numbers` and `ranges`, and the diameters' end points in RAS."""
        record = {"structure": self.structure.name, "label": self.structure.label, **self.numbers(psa)}
        record |= self.ranges(psa)
        if self.diameters:
            record["end_points_ras"] = {
                d.name: np.round([d.start, d.end], 2).tolist() for d in self.diameters
            }
        return record | ({"edited_calipers": self.edited_calipers} if self.edited_calipers else {})

    def lines(self, psa: float | None = None) -> list[tuple[str, str]]:
        """What was measured and its value with the unit, for people. The PSA was given, not measured."""
        return [line for own in self.shown_values(psa) if own.key != "psa_ng_ml" for line in own.lines]


def voxel_size(grid: Grid) -> tuple[float, str]:
    """What one voxel adds to a structure's size, and the unit of that size."""
    if grid.unit == "px":
        return 1.0, "pixels" if grid.dimensions == 2 else "voxels"
    if grid.dimensions == 3:
        return grid.voxel_volume / 1000, "mL"
    sides = np.delete(grid.steps, grid.shape.index(1), axis=0)
    return float(np.linalg.norm(np.cross(*sides))), "mm²"


def measure(labels: Labels, *, enhancement: Enhancement | None = None) -> tuple[Measurements, ...]:
    """The measurements of each structure's mask, in order."""
    masks = [labels.whole(index) for index in range(len(labels.structures))]
    counts = [int(np.count_nonzero(mask)) for mask in masks]
    each, unit = voxel_size(labels.grid)
    measured = []
    for index, (structure, mask) in enumerate(zip(labels.structures, masks, strict=True)):
        diameters: tuple[Diameter, ...] = ()
        if unit == "mL" and structure.anatomy == PROSTATE and (box := bounding_box(mask)):
            diameters = prostate_diameters(mask[box], np.array([side.start for side in box]), labels.grid)
        figures = _zone_figures(labels, index, counts) | breast_figures(labels, index, counts, enhancement)
        measured.append(Measurements(structure, counts[index] * each, unit, diameters, (*figures.items(),)))
    return tuple(measured)


def _zone_figures(labels: Labels, index: int, counts: list[int]) -> dict[str, float]:
    """For a gland and for its one transition zone, that zone's share of the gland's volume."""
    structures = labels.structures
    glands, zones = (
        [n for n, own in enumerate(structures) if own.anatomy == anatomy]
        for anatomy in (PROSTATE, TRANSITION_ZONE)
    )
    if labels.grid.dimensions == 2 or (len(glands), len(zones)) != (1, 1) or index not in glands + zones:
        return {}
    (gland,), (zone,) = glands, zones
    known = counts[gland] and structures[zone].name not in labels.unannotated
    return {"transition_zone_index": counts[zone] / counts[gland]} if known else {}
