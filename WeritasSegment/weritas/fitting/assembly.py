"""From a boundary to a result: the masks, the confidence, and what the user should know."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.cases import Outline
from weritas.core.labels import Labels, ancestors
from weritas.core.nesting import confine
from weritas.features.prepared import PreparedImage
from weritas.fitting.flags import Flag
from weritas.fitting.interior import divide, inner_boundary
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.fitting.result import DOUBTFUL_BELOW, DoubtfulSlice, Result
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.fill import fill_box
from weritas.shapes.shape import Shape

_SLICES_TO_CHECK = 5
TOLERANCE = 0.2  # of the structure's thickness: an error that a reader would mend


def assemble(
    model: Model,
    image: PreparedImage,
    boundary: Boundary,
    maps: Mapping[int, Raster],
    masks: Bools,
    kept: Sequence[int],
) -> Result:
    """The result for finished walls and inner structures, with the structures whose indices are `kept`.

    `maps` are the inner structures' logits by index, and `masks` `[structure, k, j, i]` those of all.
    """
    view, structures, count = image.view, model.card.structures, model.shape_count
    roots = {index: index if index < count else ancestors(structures, index)[-1] for index in kept}
    outer = sorted(set(roots.values()))
    walls = boundary.only(outer)
    cut = [n for n in outer if _is_cut(_content(image, masks[n]), model.max_edge_section)]
    flags = [Flag.cut_off(structures[n].name) for n in cut]
    parts, confidences = [], []
    for index, root in roots.items():
        part = boundary.only([root])
        confidence = part.confidence
        if index != root:
            mask = Raster(view.upright(masks[index]), np.zeros(view.dimensions), view.spacing)
            part = inner_boundary(model, maps, index, mask)
            confidence *= part.confidence
        if not len(part.shape.faces):
            confidence = 0.0
            flags.append(Flag.missing(structures[index].name))
        parts.append(part)
        confidences.append(confidence)
    shape = Shape.joined([part.shape for part in parts])
    positions = view.to_ras(shape.points)
    return Result(
        shape=shape.at(positions),
        labels=Labels(masks, view.grid, structures).only(kept),
        plane=view.plane,
        point_confidence=_point_confidence(model, np.concatenate([part.error for part in parts])),
        confidence=walls.confidence,
        confidences=tuple(confidences),
        slices_to_check=_doubtful_slices(view, walls, _point_confidence(model, walls.error)),
        flags=tuple(flags),
        landmarks=tuple(
            Outline(
                structures[index].name,
                view.to_ras(points := part.shape.points[own]),
                names,
                _on_surface(points),
            )
            for index, part in zip(kept, parts, strict=True)
            for _, own, names in part.landmarks
        ),
    )


def _on_surface(points: Floats) -> bool:
    """Whether points in view coordinates leave their slice."""
    return bool(points.shape[1] == 3 and np.ptp(points[:, 0]) > 1e-6)


def _point_confidence(model: Model, errors: Floats) -> Floats:
    """`(n,)`: the chance, under Laplace `errors` `(n,)` in mm, that a point is within the tolerance."""
    tolerance = max(TOLERANCE * model.scales.thickness, model.scales.pixel)
    return 1 - np.exp(-tolerance / np.maximum(errors, 1e-6))


def filled_walls(model: Model, image: PreparedImage, shape: Shape) -> Bools:
    """Masks `[structure, k, j, i]` that keep out of any padding. Those without a wall are empty."""
    view, parts, first = image.view, shape.parts(), image.content[0]
    masks = np.zeros((len(model.card.structures), *view.grid.shape), bool)
    upright, boxes = [_content(image, mask) for mask in masks], []
    for part, mask in zip(parts, upright, strict=False):
        box, inside = fill_box(part.at(part.points / view.spacing - first), mask.shape)
        mask[box] = inside
        boxes.append(box)
    for a, b in combinations(range(len(parts)), 2):
        if (a, b) in model.overlapping:
            continue
        shared = np.argwhere(upright[a][boxes[a]] & upright[b][boxes[a]]) + [side.start for side in boxes[a]]
        if len(shared):
            from scipy.spatial import KDTree

            # A contested voxel goes to the structure in which it lies deeper.
            depth_a, depth_b = (
                KDTree(parts[n].points).query((shared + first) * view.spacing)[0] for n in (a, b)
            )
            upright[a][tuple(shared[depth_a < depth_b].T)] = False
            upright[b][tuple(shared[depth_a >= depth_b].T)] = False
    return masks


def fill_inner(model: Model, image: PreparedImage, masks: Bools, maps: Mapping[int, Raster]) -> None:
    """Divide the walls' `masks` `[structure, k, j, i]` by the logits in `maps`, and make them nest."""
    upright, spacing = [_content(image, mask) for mask in masks], image.view.spacing
    if maps:
        masks[model.shape_count :] = False
        divide(model, maps, upright, image.content[0] * spacing, spacing)
    if model.confines:
        confine(upright, model.card.structures)


def _content(image: PreparedImage, mask: Bools) -> Bools:
    """A mask `[k, j, i]` upright, and without the scan's padding. It shares memory."""
    return image.view.upright(mask)[tuple(map(slice, *image.content))]


def _is_cut(mask: Bools, max_section: float) -> bool:
    for axis in range(mask.ndim):
        sections = np.moveaxis(mask, axis, 0)
        at_edge = max(np.count_nonzero(sections[0]), np.count_nonzero(sections[-1]))
        if at_edge and at_edge > max_section * max(map(np.count_nonzero, sections)):
            return True
    return False


def _doubtful_slices(view: View, boundary: Boundary, confidence: Floats) -> tuple[DoubtfulSlice, ...]:
    """The slices in which most volume is in doubt."""
    if view.dimensions == 2:
        return ()
    points = boundary.shape.points
    slices = np.rint(points[:, 0] / view.spacing[0]).astype(int).clip(0, view.shape[0] - 1)
    doubt = np.bincount(slices, boundary.error * boundary.shape.vertex_areas() * (1 - confidence))
    found: list[DoubtfulSlice] = []
    for number in np.argsort(-doubt, kind="stable")[:_SLICES_TO_CHECK]:
        own = np.flatnonzero(slices == number)
        if not len(own) or (found and confidence[own].min() >= DOUBTFUL_BELOW):
            continue
        worst = points[own[confidence[own].argmin()]]
        x, y, z = map(float, view.to_ras([number * view.spacing[0], *worst[1:]]))
        found.append(DoubtfulSlice(view.stored_slice(int(number)), (x, y, z)))
    return tuple(found)
