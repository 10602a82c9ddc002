"""Dividing an outlined organ into its inner structures, by the interior segmenter's logits."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage
from scipy.special import expit

from weritas.arrays import Bools, Floats
from weritas.core.labels import ancestors
from weritas.fitting.correcting.depth import absent_at, resampled_like
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.shapes.surface_nets import surface_nets

_MESH_CELLS = 24  # along the organ's size
_REACH = 0.12  # of the organ's size: how far to either side of a border its uncertainty is read


def divide(
    model: Model, maps: Mapping[int, Raster], masks: Sequence[Bools], origin: Floats, spacing: Floats
) -> None:
    """Fill in the inner structures' `masks`, which are upright, from those of the outer ones. Cuts none.

    `maps` are logits by index. `origin` `(d,)` is the centre of the first voxel in view coordinates, mm.
    """
    assert model.interior is not None
    structures, indices = model.card.structures, model.interior.structures
    if (box := bounding_box(np.logical_or.reduce(masks[: model.shape_count]))) is None:
        return
    first = origin + np.array([side.start for side in box]) * spacing
    logits = {n: resampled_like(own, Raster(masks[0][box], first, spacing)) for n, own in maps.items()}
    for index in indices:
        inside = logits[index] > 0
        for other in indices:
            rival = structures[other].inside == structures[index].inside and other != index
            if rival and (min(index, other), max(index, other)) not in model.overlapping:
                inside &= logits[index] > logits[other]
        masks[index][box] = inside
    for parent in {ancestors(structures, index)[0] for index in indices} & set(range(model.shape_count)):
        children = [index for index in indices if structures[index].inside == structures[parent].name]
        taken = np.logical_or.reduce([masks[index][box] for index in children]) & masks[parent][box]
        slivers = _slivers(masks[parent][box] & ~taken, taken, model.interior.sliver / spacing)
        likeliest = np.argmax([logits[index] for index in children], axis=0)
        for number, index in enumerate(children):
            masks[index][box] |= slivers & (likeliest == number)


def _slivers(rest: Bools, children: Bools, widths: Floats) -> Bools:
    """The parts of `rest` beside `children` that are under `widths` `(d,)` voxels wide within a slice."""
    size = np.ones(rest.ndim, int)
    size[-2:] = np.ceil(widths[-2:]).clip(1)
    thin = rest & ~ndimage.binary_opening(rest, np.ones(size, bool))
    return thin & ndimage.maximum_filter(children, 2 * size - 1)


def inner_boundary(model: Model, maps: Mapping[int, Raster], index: int, mask: Raster) -> Boundary:
    """The surface round the `mask` of the inner structure with that `index`, and how uncertain it is.

    Only its border with other inner structures counts as uncertain: the wall's error is its parent's.
    """
    own = [maps[index]] if index in maps else list(maps.values())
    if (box := bounding_box(mask.values, margin=1)) is None:
        return absent_at(own[0].bounds.mean(axis=0))
    coarse = mask.part(box).resampled(np.maximum(mask.spacing, model.scales.size / _MESH_CELLS))
    shape = surface_nets(coarse, coarse.values.max() / 2)
    # The expected error is the width of the band in which the network is undecided, along the normal.
    along = np.linspace(-1, 1, 7)[:, None, None] * (reach := _REACH * model.scales.size) * shape.normals()
    chances = expit(np.max([m.sample(shape.points + along) for m in own], axis=0))
    return Boundary(shape, 2 * reach * (chances * (1 - chances)).mean(axis=0))
