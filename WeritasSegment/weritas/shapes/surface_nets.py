"""The contour or surface round the voxels of an image that lie above a level."""

from dataclasses import replace

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.shapes.shape import Shape

# The blocks round a pair of voxels, along the following axes, in the order that faces along the pair.
_RINGS = {2: np.array([[-1], [0]]), 3: np.array([[-1, -1], [0, -1], [0, 0], [-1, 0]])}


def surface_nets(image: Raster, level: float) -> Shape:
    """Closed, with outward normals, in the raster's coordinates; beyond the raster the values are 0.

    Surface nets (Gibson, 1998): each block of voxels that the level passes through has one point, and each
    pair of voxels on either side of the level has one face. It has no points if nothing is above the level.
    """
    values = np.pad(image.values.astype(np.float32), 1) - level
    above, dimensions = values > 0, values.ndim
    unit, ring = np.eye(dimensions, dtype=int), _RINGS[dimensions]
    blocks, crossings, rings = [], [], []
    for axis in range(dimensions):
        low = np.argwhere(np.diff(above, axis=axis))
        first, second = values[tuple(low.T)], values[tuple((low + unit[axis]).T)]
        others = [(axis + turn) % dimensions for turn in range(1, dimensions)]
        places = low[:, None] + ring @ unit[others]
        own = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), values.shape)
        backwards = (first <= 0) != (dimensions == 2 and axis == 1)
        rings.append(np.where(backwards[:, None], own[:, ::-1], own))
        blocks.append(own.ravel())
        crossings.append(np.repeat(low + (first / (first - second))[:, None] * unit[axis], len(ring), axis=0))
    used, members = np.unique(np.concatenate(blocks), return_inverse=True)
    sums = [np.bincount(members, column, len(used)) for column in np.concatenate(crossings).T]
    points = np.column_stack(sums) / np.bincount(members, minlength=len(used))[:, None]
    faces = np.searchsorted(used, np.concatenate(rings))
    if dimensions == 3:
        faces = np.concatenate([faces[:, [0, 1, 2]], faces[:, [0, 2, 3]]])
    return Shape(image.origin + (points - 1) * image.spacing, faces, np.zeros(len(points), int))


def surface_round(mask: Raster, spacing: Floats | float, blur: Floats | None = None) -> Shape:
    """The surface of a 3D mask on a lattice of that `spacing`, mm, at the level that keeps its volume.

    `blur` `(3,)`, mm, smooths it first. That of an empty mask is one point, without faces.
    """
    if (box := bounding_box(mask.values, margin=2)) is None:
        return Shape(mask.bounds.mean(axis=0, keepdims=True), np.zeros((0, 3), int), np.zeros(1, int))
    shares = mask.part(box).resampled(spacing)
    if blur is not None:
        shares = replace(shares, values=shares.blurred(blur))
    ranked = np.sort(shares.values[shares.values > 0])[::-1]
    return surface_nets(
        shares, 0.999 * float(ranked[int(ranked.sum())]) if ranked.sum() < len(ranked) else 0.5
    )
