"""What is wrong with one case by itself, and the few numbers by which it is compared with the others."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Bools, Floats
from weritas.core.cases import Example
from weritas.core.labels import Structure
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import Plane, View, acquired_plane
from weritas.shapes.anchors import Placed
from weritas.shapes.contours import placed_outlines
from weritas.shapes.crossings import crossing_points
from weritas.shapes.shape import Shape
from weritas.training.fingerprints import scan_digest
from weritas.training.patients import patient_key

SPECK_SHARE = 0.05
Problem = tuple[str, bool]
"""A sentence about a case, and whether it stops training."""


@dataclass(frozen=True, eq=False)
class MaskSummary:
    """One structure in one case.

    Attributes:
        centre: `(3,)`, RAS, mm.
        radius: root mean square distance from the centre, mm.
        size: area or volume.
        elongation: longest over shortest principal axis.
        contrast: how much brighter the image is just inside than just outside, in standard deviations.
    """

    centre: Floats
    radius: float
    size: float
    elongation: float
    contrast: float


@dataclass(frozen=True, eq=False)
class Summary:
    """One case without its voxels. `masks` has the structures that are not empty, by name."""

    structures: tuple[Structure, ...]
    dimensions: int
    unit: str
    plane: Plane | None
    phase: int | None
    patient_key: str
    scan_digest: bytes
    mask_digest: bytes
    masks: dict[str, MaskSummary]
    placed: dict[str, list[Placed]]
    problems: list[Problem]


def called(name: str) -> str:
    """A structure in a sentence."""
    return f"label {name}" if name.isdecimal() else f"'{name}'"


def summarise(example: Example) -> Summary:
    grid = example.scan.grid
    view = View.of(grid)
    voxels = view.upright(example.scan.voxels)
    problems = [(note, False) for note in example.notes]
    masks, placed = {}, {}
    mask_digest = hashlib.sha256()
    for structure, stored in zip(example.labels.structures, example.labels.masks, strict=True):
        name, mask = structure.name, view.upright(stored)
        placed[name] = [outline for _, outline in placed_outlines(example, view, name)]
        problems += _landmark_problems(example, name, placed[name])
        if box := bounding_box(mask, 2):
            inside = np.ascontiguousarray(mask[box])
            masks[name] = _measured(inside, voxels[box], np.array([side.start for side in box]), view)
            problems += _mask_problems(inside, called(name))
            mask_digest.update(repr(box).encode() + inside.tobytes())
    return Summary(
        example.labels.structures,
        grid.dimensions,
        grid.unit,
        acquired_plane(grid),
        example.scan.phase,
        patient_key(example.scan.source),
        scan_digest(voxels),
        mask_digest.digest(),
        masks,
        placed,
        list(dict.fromkeys(problems)),
    )


def _measured(mask: Bools, voxels: Array, corner: Array, view: View) -> MaskSummary:
    count = np.count_nonzero(mask)
    indices = np.unravel_index(np.flatnonzero(mask)[:: count // 50_000 + 1], mask.shape)
    points = (np.column_stack(indices) + corner) * view.spacing
    variances = np.linalg.eigvalsh(np.cov(points.T, bias=True) + np.diag(view.spacing**2 / 12))
    reach = (1, 5, 5)[-mask.ndim :]
    inner = voxels[mask & ~ndimage.minimum_filter(mask, reach)].astype(float)
    outer = voxels[ndimage.maximum_filter(mask, reach) & ~mask].astype(float)
    spread = np.concatenate([inner, outer]).std() if inner.size and outer.size else 0
    return MaskSummary(
        view.to_ras(points.mean(axis=0)),
        float(np.sqrt(variances.sum())),
        float(count * view.spacing.prod()),
        float(np.sqrt(variances[-1] / variances[0])),
        float((inner.mean() - outer.mean()) / spread) if spread else 0.0,
    )


def _mask_problems(mask: Bools, what: str) -> Iterator[Problem]:
    pieces, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
    sizes = np.bincount(pieces.ravel())[1:]
    shares = np.sort(sizes)[::-1] / sizes.sum()
    if mask.ndim == 3 and shares[0] < 0.8 and _skips_slices(mask):
        yield (
            f"The mask of {what} skips slices. Fill them, as with Fill between slices in Segment Editor.",
            True,
        )
    elif count > 1 and shares[1] >= SPECK_SHARE:
        yield (
            f"The mask of {what} is in pieces, and only the largest is learned. "
            "To keep another, give it a label of its own.",
            False,
        )
    elif count > 1:
        yield f"The mask of {what} has stray specks, which are left out of its shape.", False
    if ndimage.label(~np.pad(mask, 1))[1] > 1:
        yield f"The mask of {what} has holes, which are filled in its shape.", False
    if sizes.max() < 2**mask.ndim:
        yield f"The mask of {what} is only a speck, too small to have a shape.", True
    elif mask.ndim == 3 and np.count_nonzero(mask.any(axis=(1, 2))) == 1:
        yield (
            f"In this volume, {what} is outlined on one slice only. "
            "Outline at least its first and last slice.",
            True,
        )


def _skips_slices(mask: Bools) -> bool:
    """Whether much the same outline goes on after an empty slice."""
    return any(
        high > low + 1 and 4 * (mask[low] & mask[high]).sum() > mask[low].sum() + mask[high].sum()
        for low, high in pairwise(np.flatnonzero(mask.any(axis=(1, 2))))
    )


def _landmark_problems(example: Example, name: str, placed: list[Placed]) -> Iterator[Problem]:
    points = [outline.points for outline in example.outlines if outline.structure == name]
    if not points:
        return
    grid, what = example.scan.grid, called(name)
    axes = np.array(grid.shape) > 1
    indices = grid.to_index(np.concatenate(points))[:, axes]
    outside = np.any((indices < -1.5) | (indices > np.array(grid.shape)[axes] + 0.5), axis=1).mean()
    if outside > 0.5:
        yield (
            f"The landmarks of {what} lie off the image. "
            "They may belong to another scan, or have RAS and LPS mixed up.",
            True,
        )
    elif outside:
        yield f"Some landmarks of {what} lie outside the image.", False
    if len(placed) < len(points):
        yield (
            f"The landmarks of {what} were not placed on the scan's own slices, "
            "so only the mask that they enclose is learned.",
            False,
        )
    for outline in placed:
        crossings = crossing_points(Shape.from_contours([outline.points[:: len(outline.points) // 500 + 1]]))
        if crossings.mean() > 0.6:
            yield f"The landmarks of {what} are not in order round the structure.", True
        elif crossings.any():
            yield f"The outline of {what} crosses itself. Two landmarks may be out of order.", False
