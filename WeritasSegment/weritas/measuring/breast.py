"""Density, background parenchymal enhancement, and the difference between the sides."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.anatomy import BREAST, FIBROGLANDULAR
from weritas.core.labels import Labels, descendants
from weritas.geometry.boxes import bounding_box
from weritas.measuring.enhancement import Enhancement


def breast_figures(
    labels: Labels, index: int, counts: Sequence[int], enhancement: Enhancement | None
) -> dict[str, float]:
    """Those that the masks give for one structure, by their keys in `QUANTITIES`.

    `counts` are the voxels of each whole structure.
    There are none unless it is a breast. A difference is this side less the other, and that of volumes is in
    per cent of their mean.
    """
    structures = labels.structures
    if structures[index].anatomy != BREAST or not (volume := counts[index]):
        return {}
    figures: dict[str, float | None] = {"density_percent": (density := _density(labels, index, counts))}
    if enhancement and (tissue := _tissue_of(labels, index)) is not None:
        figures["bpe_percent"] = enhancement.percent(labels.masks[tissue])
    sided = [n for n, own in enumerate(structures) if own.anatomy == BREAST and own.side]
    paired = index in sided and sorted(structures[n].side for n in sided) == ["left", "right"]
    other = sum(sided) - index if paired else None
    if other is not None and (opposite := counts[other]):
        figures["volume_difference_percent"] = 200 * (volume - opposite) / (volume + opposite)
        if density is not None and (its := _density(labels, other, counts)) is not None:
            figures["density_difference_points"] = density - its
    return {key: float(value) for key, value in figures.items() if value is not None}


def is_cut(mask: Bools, spacing: Floats) -> bool:
    """Whether an edge of the scan goes through the mound, and not just the flat fat in which it ends.

    `mask` is one breast, axial, `[slice, row, column]`, and `spacing` `(3,)` is in mm.
    """
    if (box := bounding_box(mask)) is None:
        return False
    # At the sides, the fat runs backwards for 25 mm before the rule ends it.
    flat = max(0.42 * mask.sum(axis=1).max() * spacing[1], 32)
    depths = [faces.sum(axis=1).max() for faces in (mask[[0, -1]], mask[..., [0, -1]])]
    front, back = mask[:, [0, -1]].sum(axis=(0, 2)) * spacing[0] * spacing[2]
    footprint = np.count_nonzero(mask[box].any(axis=1)) * spacing[0] * spacing[2]
    return bool(max(depths) * spacing[1] > flat or front > 0.03 * footprint or back > 0.3 * footprint)


def _tissue_of(labels: Labels, breast: int) -> int | None:
    """The index of the fibroglandular tissue that is outlined in a breast."""
    structures = labels.structures
    inner = (n for n in descendants(structures, breast) if structures[n].name not in labels.unannotated)
    return next((n for n in inner if structures[n].anatomy == FIBROGLANDULAR), None)


def _density(labels: Labels, breast: int, counts: Sequence[int]) -> float | None:
    tissue = _tissue_of(labels, breast)
    return None if tissue is None else 100 * counts[tissue] / counts[breast]
