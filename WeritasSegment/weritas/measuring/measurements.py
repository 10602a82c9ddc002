"""Sizes of outlined structures, as numbers and as lines of text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from weritas.arrays import Bools
from weritas.core.anatomy import PROSTATE
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.measuring.diameters import Diameter, prostate_diameters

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
    """

    structure: Structure
    size: float
    unit: str
    diameters: tuple[Diameter, ...] = ()

    @property
    def volume_ml(self) -> float | None:
        return self.size if self.unit == "mL" else None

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

    def numbers(self, psa: float | None = None) -> dict[str, float]:
        """Those that apply, by column name, rounded: for a row of a table."""
        numbers = {
            _SIZE_KEYS[self.unit]: round(self.size, 3),
            **{f"{diameter.name}_mm": round(diameter.length, 1) for diameter in self.diameters},
        }
        if self.ellipsoid_ml is not None:
            numbers["ellipsoid_volume_ml"] = round(self.ellipsoid_ml, 3)
        if psa is not None and (density := self.psa_density(psa)) is not None:
            numbers |= {"psa_ng_ml": psa, "psa_density": round(density, 4)}
        return numbers

    def as_json(self, psa: float | None = None) -> dict[str, Any]:
        """The structure, its `numbers`, and the diameters' end points in RAS."""
        record = {"structure": self.structure.name, "label": self.structure.label, **self.numbers(psa)}
        if self.diameters:
            record["end_points_ras"] = {
                d.name: np.round([d.start, d.end], 2).tolist() for d in self.diameters
            }
        return record

    def lines(self, psa: float | None = None) -> list[tuple[str, str]]:
        """What was measured and its value with the unit, for people."""
        heading = "Volume" if self.unit in ("mL", "voxels") else "Area"
        if self.unit == "mL":
            lines = [(heading, f"{self.size:.{1 if self.size >= 10 else 2}f} mL")]
        else:
            reason = "" if self.unit == "mm²" else " (the image states no pixel size)"
            lines = [(heading, f"{self.size:.0f} {self.unit}{reason}")]
        lines += [(f"{d.name.capitalize()} diameter", f"{d.length:.1f} mm") for d in self.diameters]
        if self.ellipsoid_ml is not None:
            lines.append(("Ellipsoid volume", f"{self.ellipsoid_ml:.1f} mL"))
        if (density := self.psa_density(psa)) is not None:
            lines.append(("PSA density", f"{density:.3f} ng/mL per mL"))
        return lines


def voxel_size(grid: Grid) -> tuple[float, str]:
    """What one voxel adds to a structure's size, and the unit of that size."""
    if grid.unit == "px":
        return 1.0, "pixels" if grid.dimensions == 2 else "voxels"
    if grid.dimensions == 3:
        return grid.voxel_volume / 1000, "mL"
    sides = np.delete(grid.steps, grid.shape.index(1), axis=0)
    return float(np.linalg.norm(np.cross(*sides))), "mm²"


def measure(labels: Labels) -> tuple[Measurements, ...]:
    """The measurements of each structure's mask, in order."""
    return tuple(_measured(labels.whole(n), own, labels.grid) for n, own in enumerate(labels.structures))


def _measured(mask: Bools, structure: Structure, grid: Grid) -> Measurements:
    each, unit = voxel_size(grid)
    diameters: tuple[Diameter, ...] = ()
    if unit == "mL" and structure.anatomy == PROSTATE and (box := bounding_box(mask)):
        diameters = prostate_diameters(mask[box], np.array([side.start for side in box]), grid)
    return Measurements(structure, int(np.count_nonzero(mask)) * each, unit, diameters)
