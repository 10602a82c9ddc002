"""Masks from landmarks that were placed round a structure on some of its slices."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats, Ints
from weritas.core.cases import Outline
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid
from weritas.geometry.view import View
from weritas.shapes.curves import closed_curve, equally_spaced, signed_area
from weritas.shapes.fill import fill
from weritas.shapes.matching import cyclic_correlations, normalised
from weritas.shapes.shape import Shape

MIN_LANDMARKS = 3
_BLEND_POINTS = 128


def on_slices(outlines: Sequence[Outline], grid: Grid) -> tuple[Outline, ...]:
    """The outlines, with each list that spans several slices split into one outline for each."""
    split = []
    for name in dict.fromkeys(outline.structure for outline in outlines):
        split += _stacked([outline for outline in outlines if outline.structure == name], grid)[1]
    return tuple(split)


def labels_from_outlines(outlines: Sequence[Outline], grid: Grid, structures: Sequence[Structure]) -> Labels:
    """Fill the closed curves through the outlines, and the slices between them.

    A structure reaches from its first outlined slice to its last. One without outlines is empty.
    """
    masks = np.zeros((len(structures), *grid.shape), bool)
    for mask, structure in zip(masks, structures, strict=True):
        own = [outline for outline in outlines if outline.structure == structure.name]
        if own:
            mask[...] = _filled(own, grid)
    return Labels(masks, grid, tuple(structures))


def labels_on_slices(outlines: Sequence[Outline], grid: Grid, structures: Sequence[Structure]) -> Labels:
    """Fill each closed curve on its own slice alone, which may lie in any of the grid's three planes."""
    masks = np.zeros((len(structures), *grid.shape), bool)
    for mask, structure in zip(masks, structures, strict=True):
        for outline in (outline for outline in outlines if outline.structure == structure.name):
            direction, flat = _stacked([outline], grid)
            if not isinstance(direction, int):
                raise WeritasError(f"An outline of '{structure.name}' lies askew to the scan's slices.")
            for own in flat:
                mask |= _filled_along([own], grid, direction)
    return Labels(masks, grid, tuple(structures))


def _stacked(outlines: Sequence[Outline], grid: Grid) -> tuple[int | Floats, list[Outline]]:
    """What one structure's outlines are stacked along, an array axis or a RAS normal, and each flat one."""
    what = f"The landmarks of '{outlines[0].structure}'" if outlines[0].structure else "The landmarks"
    if min(len(outline.points) for outline in outlines) < MIN_LANDMARKS:
        raise WeritasError(f"{what} include an outline of fewer than {MIN_LANDMARKS} points.")
    across = np.linalg.inv(grid.steps).T
    if grid.dimensions == 2:
        axis = View.of(grid).order[0]
        for outline in outlines:
            depth = np.ptp(outline.points @ across[axis]) * grid.spacing[axis]
            if depth > max(grid.spacing[axis], 0.1 * np.ptp(outline.points, axis=0).max()):
                raise WeritasError(f"{what} do not lie in the plane of the image.")
        return axis, [_part(outline, np.arange(len(outline.points))) for outline in outlines]

    # Slicer's views of an oblique scan often follow the patient's axes, and not the scan's.
    longest = max((outline.points for outline in outlines), key=len)
    own_normal = np.linalg.svd(longest - longest.mean(axis=0), full_matrices=False)[2][-1]
    candidates: list[tuple[int | Floats, Floats]] = [(a, across[a]) for a in View.of(grid).order]
    candidates += [(normal, normal / grid.spacing.min()) for normal in (*np.eye(3)[::-1], own_normal)]
    found = []
    for direction, per_slice in candidates:
        layers = [(o, layer) for o in outlines for layer in _layers(o.points @ per_slice)]
        if all(
            len(layer) >= MIN_LANDMARKS and np.ptp(o.points[layer] @ per_slice) <= 0.5 for o, layer in layers
        ):
            found.append((direction, [_part(outline, layer) for outline, layer in layers]))
    if not found:
        raise WeritasError(
            f"{what} do not lie on parallel slices with at least {MIN_LANDMARKS} points on each, "
            "so they outline nothing."
        )
    return min(found, key=lambda stack: len(stack[1]))


def _layers(heights: Floats) -> list[Ints]:
    """The indices of the points on each slice, in the order placed. Heights are in slices."""
    order = np.argsort(heights)
    return [np.sort(layer) for layer in np.split(order, np.flatnonzero(np.diff(heights[order]) > 0.4) + 1)]


def _part(outline: Outline, indices: Ints) -> Outline:
    # Some programs close a contour by giving its first point again.
    if len(indices) > MIN_LANDMARKS and np.ptp(outline.points[indices[[0, -1]]], axis=0).max() < 1e-6:
        indices = indices[:-1]
    names = tuple(outline.names[index] for index in indices) if outline.names else ()
    return replace(outline, points=outline.points[indices], names=names)


def _filled(outlines: Sequence[Outline], grid: Grid) -> Bools:
    direction, flat = _stacked(outlines, grid)
    if isinstance(direction, int):
        return _filled_along(flat, grid, direction)
    aligned = _aligned_grid(grid, direction, np.concatenate([closed_curve(o.points) for o in flat]))
    mask = _filled_along(flat, aligned, 0)
    # The first and last outlines stand for a whole slice of the scan, as they do when drawn on one.
    reach = int(np.abs(grid.steps @ direction).max() / aligned.spacing[0] / 2)
    mask = np.pad(mask, ((reach, reach), (0, 0), (0, 0)), mode="edge")
    offset = aligned.to_index(grid.to_ras([0, 0, 0])) + np.array([reach, 0, 0])
    matrix = (grid.steps @ np.linalg.inv(aligned.steps)).T
    return ndimage.affine_transform(mask, matrix, offset, grid.shape, order=0, mode="grid-constant")


def _aligned_grid(grid: Grid, normal: Floats, points: Floats) -> Grid:
    """A fine grid that just holds RAS `points`, with its slices across `normal`."""
    axes = np.linalg.svd(normal[None])[2]
    along = points @ axes.T
    step = max(grid.spacing.min(), np.ptp(along, axis=0).max() / 400)
    matrix = np.eye(4)
    matrix[:3, :3] = axes[::-1].T * step
    matrix[:3, 3] = along.min(axis=0) @ axes
    slices, rows, columns = (np.rint(np.ptp(along, axis=0) / step).astype(int) + 1).tolist()
    return Grid((slices, rows, columns), matrix)


def _filled_along(outlines: Sequence[Outline], grid: Grid, axis: int) -> Bools:
    drawn: dict[int, list[Floats]] = {}
    for outline in outlines:
        indices = grid.to_index(outline.points)
        number = round(float(indices[:, axis].mean())) if grid.shape[axis] > 1 else 0
        drawn.setdefault(number, []).append(closed_curve(np.delete(indices, axis, axis=1)))
    mask = np.zeros(grid.shape, bool)
    slices = np.moveaxis(mask, axis, 0)
    between = _between(drawn, len(slices), np.delete(grid.spacing, axis))
    for number, ring in [*((n, ring) for n, rings in drawn.items() for ring in rings), *between]:
        if 0 <= number < len(slices):
            inside = fill(Shape.from_contours([ring]), slices.shape[1:])
            nearest = np.rint(ring[0]).astype(int)
            if not inside.any() and np.all((nearest >= 0) & (nearest < inside.shape)):
                inside[tuple(nearest)] = True
            slices[number] |= inside
    return mask


def _between(drawn: dict[int, list[Floats]], slices: int, spacing: Floats) -> list[tuple[int, Floats]]:
    """A ring, in pixels, for each piece on each slice that lies between drawn ones."""
    numbers = sorted(drawn)
    if all(len(rings) == 1 for rings in drawn.values()):
        chains = [[(number, drawn[number][0]) for number in numbers]]
    else:
        chains = [
            [(low, drawn[low][below]), (high, drawn[high][above])]
            for low, high in pairwise(numbers)
            for below, above in _nearest_pairs(drawn[low], drawn[high])
        ]
    blended = []
    for chain in chains:
        known = [number for number, _ in chain]
        wanted = [n for n in range(max(known[0], 0), min(known[-1], slices)) if n not in drawn]
        if wanted:
            rings = _blended(known, [ring * spacing for _, ring in chain], wanted) / spacing
            blended += list(zip(wanted, rings, strict=True))
    return blended


def _nearest_pairs(lower: Sequence[Floats], upper: Sequence[Floats]) -> set[tuple[int, int]]:
    below, above = (np.array([ring.mean(axis=0) for ring in rings]) for rings in (lower, upper))
    apart = np.linalg.norm(below[:, None] - above, axis=2)
    return {*enumerate(apart.argmin(axis=1)), *((b, a) for a, b in enumerate(apart.argmin(axis=0)))}


def _blended(known: Sequence[int], rings: Sequence[Floats], wanted: Sequence[int]) -> Floats:
    """`(wanted, n, 2)`: each point moves smoothly from slice to slice, and never overshoots."""
    from scipy.interpolate import PchipInterpolator

    matched: list[Floats] = []
    for ring in rings:
        even = equally_spaced(ring if signed_area(ring) >= 0 else ring[::-1], _BLEND_POINTS)
        start = cyclic_correlations(normalised(even), normalised(matched[-1])).real.argmax() if matched else 0
        matched.append(np.roll(even, -start, axis=0))
    centres = np.mean(matched, axis=1, keepdims=True)
    return PchipInterpolator(known, centres)(wanted) + PchipInterpolator(known, matched - centres)(wanted)
