"""One case without its voxels: its problems, and the few numbers by which it is compared with the others."""

import hashlib
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Bools, Floats
from weritas.core.cases import Example
from weritas.core.labels import Structure
from weritas.core.nesting import DRAWN_INSIDE, nested
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import Plane, View, acquired_plane
from weritas.shapes.anchors import Placed
from weritas.shapes.contours import placed_outlines
from weritas.training.case_problems import (
    Problem,
    called,
    end_problems,
    landmark_problems,
    mask_problems,
    sparse_problems,
)
from weritas.training.fingerprints import scan_digest
from weritas.training.patients import patient_key
from weritas.training_data.masks import cut_masks
from weritas.training_data.relations import Relations, with_wholes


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
    """One case without its voxels.

    Attributes:
        masks: the structures that are not empty, by name.
        parents: for each structure that needs no shape of its own, the name of the one that it lies in.
    """

    structures: tuple[Structure, ...]
    dimensions: int
    unit: str
    plane: Plane | None
    phase: int | None
    patient_key: str
    scan_digest: bytes
    mask_digest: bytes
    unannotated: tuple[str, ...]
    masks: dict[str, MaskSummary]
    parents: dict[str, str]
    placed: dict[str, list[Placed]]
    problems: list[Problem]


def summarise(example: Example, flat_ends: bool = False) -> Summary:
    """With `flat_ends`, a mask may end where its structure does not."""
    grid = example.scan.grid
    view = View.of(grid)
    voxels = view.upright(example.scan.voxels)
    problems = [(note, False) for note in example.notes]
    masks, placed, parents = {}, {}, _parents(example, view)
    mask_digest = hashlib.sha256()
    for structure, stored in zip(example.labels.structures, example.labels.masks, strict=True):
        name, mask = structure.name, view.upright(stored)
        placed[name] = [outline for _, outline in placed_outlines(example, view, name)]
        problems += landmark_problems(example, name, placed[name])
        if box := bounding_box(mask, 2):
            inside = np.ascontiguousarray(mask[box])
            masks[name] = _measured(inside, voxels[box], np.array([side.start for side in box]), view)
            found = mask_problems(inside, view, called(name), has_shape=name not in parents)
            # The pieces and holes of a filling are not the user's to mend.
            filled = example.as_drawn is not None and name in example.labels.annotated_slices
            problems += [(text, stops) for text, stops in found if stops or not filled]
            mask_digest.update(repr(box).encode() + inside.tobytes())
    if grid.dimensions == 3 and not any(stops for _, stops in problems):
        problems += [] if example.as_drawn is None else sparse_problems(example)
        problems += [] if flat_ends else end_problems(example, view)
    return Summary(
        example.labels.structures,
        grid.dimensions,
        grid.unit,
        acquired_plane(grid),
        example.scan.phase,
        patient_key(example.scan.source),
        scan_digest(voxels),
        mask_digest.digest(),
        example.labels.unannotated,
        masks,
        parents,
        placed,
        list(dict.fromkeys(problems)),
    )


def _parents(example: Example, view: View) -> dict[str, str]:
    labels = example.labels
    if len(labels.structures) < 2 or example.outlines or not labels.masks.any():
        return {}
    relations = Relations.of([mask.values for mask in cut_masks("", labels, view)], view.spacing)
    structures, _ = with_wholes(nested(labels.structures, relations.coverage, DRAWN_INSIDE), relations)
    return {structure.name: structure.inside for structure in structures if structure.inside}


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
