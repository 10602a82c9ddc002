"""What every kind of mask file is turned into: named regions, each made a mask only when it is wanted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools
from weritas.core.anatomy import ANATOMIES, SIDE_CODES, parse_name
from weritas.core.labels import Structure
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid


@dataclass(frozen=True)
class MaskOnGrid:
    """A region on the grid that was asked for.

    Attributes:
        mask: `[k, j, i]`.
        outside: the fraction of the region that lies off that grid.
        resampled: whether its voxels were not the grid's own.
    """

    mask: Bools
    outside: float = 0.0
    resampled: bool = False


@dataclass(frozen=True)
class Segment:
    """One region of a mask file. Its structure is named by its value where the file gives no name."""

    structure: Structure
    on_grid: Callable[[Grid], MaskOnGrid]


@dataclass(frozen=True)
class MaskFile:
    """A file's segments, a grid that holds them all, notes for the user, and the patient if it names one."""

    segments: list[Segment]
    grid: Grid
    notes: tuple[str, ...] = ()
    patient_id: str = ""


def with_codes(structure: Structure, type_code: str, side_code: str) -> Structure:
    """With the anatomy and side that a file's SNOMED CT codes give it.

    Renaming a segment leaves its codes as they were, so a name that says otherwise prevails.
    """
    anatomy, side = parse_name(structure.name)
    side = side or next((key for key, code in SIDE_CODES.items() if code.value == side_code), structure.side)
    coded = next((key for key, known in ANATOMIES.items() if known.code.value == type_code), "")
    # One side of an unpaired organ is only a part of it.
    if coded and not anatomy and (not side or parse_name(f"{side} {coded}")[0]):
        anatomy = coded
    return replace(structure, anatomy=anatomy or structure.anatomy, side=side)


def short_name(name: str) -> str:
    """A name as DICOM can hold it: one line of at most 64 bytes, where a backslash would part two values."""
    return (
        " ".join(name.replace("\\", "/").split())
        .encode(errors="replace")[:64]
        .decode(errors="ignore")
        .strip()
    )


def moved_to(target: Grid, mask: Bools, grid: Grid) -> MaskOnGrid:
    """Carry `mask` `[k, j, i]` from `grid` to `target`, through patient space."""
    if grid.matches(target):
        return MaskOnGrid(mask)
    moved = np.zeros(target.shape, bool)
    if (box := bounding_box(mask)) is None:
        return MaskOnGrid(moved)
    first, part = np.array([side.start for side in box]), mask[box]
    inside = np.argwhere(part)[:: 1 + np.count_nonzero(part) // 100_000] + first
    landed = target.to_index(grid.to_ras(inside))
    outside = float(((landed < -0.5) | (landed > np.array(target.shape) - 0.5)).any(axis=1).mean())

    corners = first + np.array(list(product(*((-1, length) for length in part.shape))))
    reach = target.to_index(grid.to_ras(corners))
    low = np.clip(np.floor(reach.min(axis=0)), 0, target.shape).astype(int)
    high = np.clip(np.ceil(reach.max(axis=0)) + 1, 0, target.shape).astype(int)
    matrix = (target.steps @ np.linalg.inv(grid.steps)).T
    offset = grid.to_index(target.to_ras(low)) - first
    if (high > low).all():
        values = ndimage.affine_transform(
            part.view(np.uint8), matrix, offset, tuple(high - low), np.float32, 1, "grid-constant"
        )
        moved[tuple(map(slice, low, high))] = values >= 0.5
    same_voxels = np.allclose(np.abs(matrix).sum(axis=0), 1, atol=0.01) and np.allclose(
        landed, np.round(landed), atol=0.05
    )
    return MaskOnGrid(moved, outside, not same_voxels)
