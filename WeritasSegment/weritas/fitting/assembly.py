"""From a boundary to a result: the masks, the confidence, and what the user should know."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from weritas.arrays import Bools, Floats
from weritas.core.cases import Outline
from weritas.core.labels import Labels
from weritas.core.nesting import confine
from weritas.features.prepared import PreparedImage
from weritas.fitting.corrections import Correction
from weritas.fitting.flags import LOW_CONFIDENCE, Flag
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.fitting.result import DOUBTFUL_BELOW, DoubtfulSlice, Provenance, Result
from weritas.geometry.view import View
from weritas.shapes.fill import fill_box
from weritas.shapes.shape import Shape
from weritas.shapes.tips import carry_boundary_to

_SLICES_TO_CHECK = 5
TOLERANCE = 0.2  # of the structure's thickness: an error that a reader would mend


def assemble(
    model: Model,
    image: PreparedImage,
    boundary: Boundary,
    kept: Sequence[int],
    corrections: tuple[Correction, ...],
    provenance: Provenance,
) -> Result:
    """The result for a finished boundary, with the structures whose indices are `kept`."""
    view = image.view
    masks, touching = _filled(model, image, boundary.shape, corrections)
    labels, boundary = Labels(masks, view.grid, model.card.structures).only(kept), boundary.only(kept)
    flags = [Flag.low_confidence()] if boundary.confidence < LOW_CONFIDENCE else []
    flags += [Flag.cut_off(model.card.structures[index].name) for index in kept if touching[index]]
    positions = view.to_ras(boundary.shape.points)
    tolerance = max(TOLERANCE * model.scales.thickness, model.scales.pixel)
    # The chance, under Laplace errors, that a point is within the tolerance.
    confidence = 1 - np.exp(-tolerance / np.maximum(boundary.error, 1e-6))
    return Result(
        shape=boundary.shape.at(positions),
        labels=labels,
        plane=view.plane,
        point_confidence=confidence,
        confidence=boundary.confidence,
        confidences=tuple(boundary.only([index]).confidence for index in range(len(kept))),
        slices_to_check=_doubtful_slices(view, boundary, confidence) if view.dimensions == 3 else (),
        flags=tuple(flags),
        corrections=corrections,
        provenance=provenance,
        landmarks=tuple(
            Outline(labels.structures[n].name, positions[own], names) for n, own, names in boundary.landmarks
        ),
    )


def _filled(
    model: Model, image: PreparedImage, shape: Shape, corrections: Sequence[Correction]
) -> tuple[Bools, list[bool]]:
    """Masks `[structure, k, j, i]` that keep out of any padding, and whether each reaches the scan's edge."""
    view, parts = image.view, shape.parts()
    masks = np.zeros((len(parts), *view.grid.shape), bool)
    first, stop = image.content
    size = stop - first
    upright = [view.upright(mask)[tuple(map(slice, first, stop))] for mask in masks]
    boxes, touching = [], []
    for part, mask in zip(parts, upright, strict=True):
        box, inside = fill_box(part.at(part.points / view.spacing - first), size)
        mask[box] = inside
        boxes.append(box)
        touching.append(
            any(
                np.moveaxis(mask, axis, 0)[end].any()
                for axis, side in enumerate(box)
                for end, reaches in ((0, side.start == 0), (-1, side.stop == size[axis]))
                if reaches
            )
        )
    for a, b in combinations(range(len(parts)), 2):
        if (a, b) in model.overlapping:
            continue
        shared = np.argwhere(upright[a][boxes[a]] & upright[b][boxes[a]]) + [side.start for side in boxes[a]]
        if len(shared):
            # A contested voxel goes to the structure in which it lies deeper.
            depth_a, depth_b = (
                KDTree(parts[n].points).query((shared + first) * view.spacing)[0] for n in (a, b)
            )
            upright[a][tuple(shared[depth_a < depth_b].T)] = False
            upright[b][tuple(shared[depth_a >= depth_b].T)] = False
    names = [structure.name for structure in model.card.structures]
    for correction in corrections:
        click, owner = view.from_ras(correction.point), names.index(correction.structure)
        carry_boundary_to(upright[owner], click - first * view.spacing, view.spacing, model.scales.size / 2)
        for other, box in enumerate(boxes):
            if other != owner and (min(owner, other), max(owner, other)) not in model.overlapping:
                upright[other][box] &= ~upright[owner][box]
    if model.confines:
        confine(upright, model.card.structures)
    return masks, touching


def _doubtful_slices(view: View, boundary: Boundary, confidence: Floats) -> tuple[DoubtfulSlice, ...]:
    """The slices in which most volume is in doubt."""
    points = boundary.shape.points
    slices = np.rint(points[:, 0] / view.spacing[0]).astype(int).clip(0, view.shape[0] - 1)
    doubt = np.bincount(slices, boundary.error * boundary.shape.shares() * (1 - confidence))
    found: list[DoubtfulSlice] = []
    for number in np.argsort(-doubt, kind="stable")[:_SLICES_TO_CHECK]:
        own = np.flatnonzero(slices == number)
        if not len(own) or (found and confidence[own].min() >= DOUBTFUL_BELOW):
            continue
        worst = points[own[confidence[own].argmin()]]
        x, y, z = map(float, view.to_ras([number * view.spacing[0], *worst[1:]]))
        found.append(DoubtfulSlice(view.stored_slice(int(number)), (x, y, z)))
    return tuple(found)
