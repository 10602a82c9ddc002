"""How well an outline agrees with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.labels import Labels, Slices, Structure, ancestors, on_any_of
from weritas.core.nesting import DRAWN_INSIDE, coverage, nested
from weritas.errors import WeritasError
from weritas.evaluation.boundaries import distances
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.geometry.overlap import dice
from weritas.geometry.view import View
from weritas.measuring.measurements import voxel_size
from weritas.shapes.drawn_slices import with_drawn_slices

Scores = dict[str, float]
"""By column name. A metric that is undefined for a pair of masks is left out."""

DRAWN_SLICES = "drawn_slices"
"""The column that counts the slices that were scored, if the truth is sparse."""
THIRDS = ("apex", "mid", "base")


@dataclass(frozen=True)
class Metric:
    """How a column of scores is shown.

    Attributes:
        title: `{unit}` stands for the unit of length.
        better: 1 if more is better, -1 if less is, 0 if neither.
    """

    column: str
    title: str
    better: int
    digits: int = 3

    def heading(self, unit: str) -> str:
        return self.title.format(unit=unit)

    def text(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.{self.digits}f}"


DICE = Metric("dice", "Dice", 1)
PAPER_METRICS = (
    Metric("overlap", "Overlap", 1),
    Metric("sensitivity", "Sensitivity", 1),
    Metric("specificity", "Specificity", 1, 4),
    Metric("ppv", "PPV", 1),
    Metric("mad_mm", "MAD ({unit})", -1, 2),
    Metric("hausdorff_mm", "Hausdorff ({unit})", -1, 2),
)
FURTHER_METRICS = (
    Metric("hd95_mm", "HD95 ({unit})", -1, 2),
    Metric("volume_error_percent", "Size error (%)", 0, 1),
    Metric("dice_apex", "Dice, apex", 1),
    Metric("dice_mid", "Dice, middle", 1),
    Metric("dice_base", "Dice, base", 1),
    Metric("landmark_error_mm", "Landmark error ({unit})", -1, 2),
    Metric("landmark_to_outline_mm", "Landmark to outline ({unit})", -1, 2),
)
METRICS = (DICE, *PAPER_METRICS, *FURTHER_METRICS)


def score(result: Bools, truth: Bools, view: View) -> Scores:
    """Every metric of two masks `[k, j, i]` on the view's grid. Distances are in the grid's unit.

    `mad_mm` and `hausdorff_mm` run from the result's border to the truth's, as in the WERITAS paper.
    `hd95_mm` is the 95th percentile of the distances in both directions together. In a single slice, the
    volumes are areas.
    """
    everything = result.size
    result, truth = view.upright(result), view.upright(truth)
    box = bounding_box(result | truth) or ()
    result, truth = result[box], truth[box]
    found, true = (int(np.count_nonzero(mask)) for mask in (result, truth))
    each, _ = voxel_size(view.grid)
    scores = _overlaps(result, truth, everything)
    scores |= {"volume_error_percent": 100 * (found - true) / true} if true else {}
    scores |= {"volume": found * each, "true_volume": true * each}
    scores |= _distances([(result, truth, view.spacing)])
    if true and view.dimensions == 3:
        scores |= _thirds(result, truth, view)
    return scores


def score_on_slices(result: Bools, truth: Bools, grid: Grid, slices: Slices) -> Scores:
    """As `score`, on those slices alone. Distances lie within a slice, and the truth has no size."""
    known = on_any_of(slices, grid.shape)
    sections = [
        (np.moveaxis(result, axis, 0)[n], np.moveaxis(truth, axis, 0)[n], np.delete(grid.spacing, axis))
        for axis, n in slices
    ]
    return {
        **_overlaps(result[known], truth[known], int(np.count_nonzero(known))),
        **_distances(sections),
        "volume": np.count_nonzero(result) * voxel_size(grid)[0],
        DRAWN_SLICES: len(slices),
    }


def _overlaps(result: Bools, truth: Bools, everything: int) -> Scores:
    found, true, both = (int(np.count_nonzero(mask)) for mask in (result, truth, result & truth))
    either = found + true - both
    ratios = {
        "sensitivity": (both, true),
        "specificity": (everything - either, everything - true),
        "ppv": (both, found),
    }
    scores = {"dice": dice(result, truth), "overlap": both / either if either else 1.0}
    return scores | {name: part / whole for name, (part, whole) in ratios.items() if whole}


def _distances(parts: Sequence[tuple[Bools, Bools, Floats]]) -> Scores:
    """Pooled over results, each with its truth and voxel size. An empty mask has no border to count."""
    pairs = [_border_distances(*part) for part in parts if part[0].any() and part[1].any()]
    if not pairs:
        return {}
    outward, inward = map(np.concatenate, zip(*pairs, strict=True))
    return {
        "mad_mm": float(outward.mean()),
        "hausdorff_mm": float(outward.max()),
        "hd95_mm": float(np.percentile(np.concatenate([outward, inward]), 95)),
    }


def counterparts(ours: Sequence[Structure], theirs: Sequence[Structure]) -> list[int | None]:
    """For each of `theirs`, the index of the same structure in `ours`, or None.

    Names decide, and then anatomy and side. A structure that has only a value goes by that, and two lone
    structures are the same one.
    """
    if len(ours) == len(theirs) == 1:
        return [0]
    outer = [index for index in range(len(ours)) if not ancestors(ours, index)]
    # A plain mask is of the whole organ, though one of its zones has that value.
    if len(outer) == 1 and [structure.name for structure in theirs] in (["1"], ["255"]):
        return [outer[0]]

    def counterpart(wanted: Structure) -> int | None:
        named = [i for i, s in enumerate(ours) if s.name.casefold() == wanted.name.casefold()]
        alike = [
            i
            for i, s in enumerate(ours)
            if s.anatomy and (s.anatomy, s.side) == (wanted.anatomy, wanted.side)
        ]
        valued = [
            i for i, s in enumerate(ours) if s.label == wanted.label and str(s.label) in (s.name, wanted.name)
        ]
        return next(iter(named or alike[: len(alike) == 1] or valued), None)

    return [counterpart(structure) for structure in theirs]


def compare(labels: Labels, truth: Labels) -> dict[str, Scores]:
    """Every metric for each annotated structure of `truth`, by name. One that `labels` lacks is empty.

    One that was drawn on only some slices is scored on those alone.
    """
    view = View.of(truth.grid)
    labels, truth = aligned(labels, with_drawn_slices(truth))
    return {
        structure.name: score_on_slices(mask, true, truth.grid, slices)
        if (slices := truth.annotated_slices.get(structure.name))
        else score(mask, true, view)
        for structure, mask, true in zip(truth.structures, labels.masks, truth.masks, strict=True)
        if structure.name not in (*truth.unannotated, *labels.unannotated)
    }


def aligned(labels: Labels, truth: Labels) -> tuple[Labels, Labels]:
    """Both with the structures of `truth`, and with a parent whole in each if it is whole in either."""
    if not labels.grid.matches(truth.grid):
        raise WeritasError("The outline and its truth lie on different grids.")
    labels, truth = _with_whole_parents(labels, truth), _with_whole_parents(truth, labels)
    empty = np.zeros(truth.grid.shape, bool)
    indices = counterparts(labels.structures, truth.structures)
    masks = np.array([empty if i is None else labels.masks[i] for i in indices])
    unannotated = tuple(
        structure.name
        for structure, i in zip(truth.structures, indices, strict=True)
        if i is not None and labels.structures[i].name in labels.unannotated
    )
    return replace(truth, masks=masks, unannotated=unannotated), truth


def _with_whole_parents(labels: Labels, other: Labels) -> Labels:
    """A label image has a parent's children cut out of it, and `other` may know which those are."""
    if min(len(labels.structures), len(other.structures)) < 2:
        return labels
    structures = nested(other.structures, coverage(other.masks), DRAWN_INSIDE)
    indices = counterparts(labels.structures, structures)
    masks = labels.masks.copy()
    for number, inner in enumerate(indices):
        for outer in (indices[parent] for parent in ancestors(structures, number)):
            if (
                inner is not None
                and outer is not None
                and not (labels.masks[inner] & labels.masks[outer]).any()
            ):
                masks[outer] |= labels.masks[inner]
    return replace(labels, masks=masks)


def _border(mask: Bools) -> Floats:
    """`(n, mask.ndim)`: indices of the voxels inside a mask that share a face with one outside."""
    return np.argwhere(mask & ~ndimage.binary_erosion(mask)).astype(float)


def _border_distances(result: Bools, truth: Bools, spacing: Floats) -> tuple[Floats, Floats]:
    found, true = _border(result) * spacing, _border(truth) * spacing
    return distances(found, true), distances(true, found)


def _thirds(result: Bools, truth: Bools, view: View) -> Scores:
    """Dice in each third of the truth from foot to head. What lies beyond an end counts against that end."""
    if view.plane != "axial":
        # In the other planes, rows run from head to foot.
        result, truth = (np.moveaxis(mask, 1, 0)[::-1] for mask in (result, truth))
    filled = np.flatnonzero(truth.any(axis=(1, 2)))
    first, stop = filled[0], filled[-1] + 1
    if stop - first < 3:
        return {}
    cuts = [first + round((stop - first) / 3), stop - round((stop - first) / 3)]
    parts = zip(THIRDS, np.split(result, cuts), np.split(truth, cuts), strict=True)
    return {f"dice_{name}": dice(found, true) for name, found, true in parts}
