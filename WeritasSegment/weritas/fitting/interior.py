"""Dividing an outlined organ into its inner structures, by the interior segmenter's logits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.special import expit

from weritas.arrays import Bools, Floats
from weritas.core.labels import ancestors
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.shapes.nearest import nearest_place
from weritas.shapes.shape import Shape
from weritas.shapes.surface_nets import surface_nets

_MESH_CELLS = 24  # along the organ's size
_REACH = 0.12  # of the organ's size: how far a border follows a small pull


@dataclass(frozen=True, eq=False)
class InnerMap:
    """Where one inner structure is: its `logits`, in view coordinates, are positive there."""

    logits: Raster

    @cached_property
    def depth(self) -> Raster:
        """The signed distance to the border, mm, positive inside. Its sign is that of the logits."""
        values, spacing = self.logits.values, self.logits.spacing
        inside = values > 0
        if inside.all() or not inside.any():
            return replace(self.logits, values=np.copysign(np.ptp(self.logits.bounds), values))
        far = sum(ndimage.distance_transform_edt(side, spacing) for side in (inside, ~inside))
        # Beside the border, the logits know better than whole voxels do where it runs.
        gradient = np.linalg.norm(np.gradient(values, *spacing), axis=0) + 1e-6
        near = np.minimum(np.abs(values) / gradient, far)
        return replace(self.logits, values=np.copysign(np.maximum(near, far - spacing.max()), values))

    def through(self, points: Floats, size: float) -> "InnerMap":
        """With its border moved through `points` `(p, d)`, by radial basis functions of compact support."""
        if not len(points):
            return self
        depth, misses = self.depth, self.depth.sample(points)
        reach = 3 * (_REACH * size + 0.35 * np.abs(misses))

        def basis(places: Floats) -> Floats:
            radius = np.minimum(cdist(places, points) / reach, 1)
            return (1 - radius) ** 4 * (1 + 4 * radius)  # Wendland's

        weights = np.linalg.solve(basis(points) + 1e-3 * np.eye(len(points)), -misses)
        voxels = (
            np.indices(depth.values.shape).reshape(len(depth.spacing), -1).T * depth.spacing + depth.origin
        )
        shift = (basis(voxels) @ weights).reshape(depth.values.shape)
        moved = np.where(shift != 0, depth.values + shift, self.logits.values)
        return InnerMap(replace(depth, values=moved.astype(np.float32)))


def border_meant(
    model: Model, maps: Sequence[InnerMap], walls: Shape, point: Floats, candidates: Sequence[int]
) -> int:
    """The index of the wall, or of the map's structure, that holds the `candidates`' border nearest `point`.

    Where an inner structure reaches the wall, the wall is its border too.
    """
    assert model.interior is not None
    structures, parts = model.card.structures, walls.parts()
    depths = {
        n: float(own.depth.sample(point[None])[0])
        for n, own in zip(model.interior.structures, maps, strict=True)
    }
    distances: dict[int, float] = {}
    for index in candidates:
        root = [index, *ancestors(structures, index)][-1]
        face, weights, distance = nearest_place(wall := parts[root], point)
        corners = wall.faces[face]
        outside = (point - weights @ wall.points[corners]) @ (weights @ wall.normals()[corners]) > 0
        if index == root or outside:
            distances[root] = distance
            continue
        siblings = [n for n in depths if structures[n].inside == structures[index].inside]
        borders = siblings if structures[index].remainder else [index]
        distances |= {n: abs(depths[n]) for n in borders}
        if (max(depths[n] for n in borders) > 0) != structures[index].remainder:
            distances[root] = distance
    return min(distances, key=distances.__getitem__)


def divide(
    model: Model, maps: Sequence[InnerMap], masks: Sequence[Bools], origin: Floats, spacing: Floats
) -> None:
    """Fill in the inner structures' `masks`, which are upright, from those of the outer ones. Cuts none.

    `origin` `(d,)` is the centre of the masks' first voxel in view coordinates, mm.
    """
    assert model.interior is not None
    structures, indices = model.card.structures, model.interior.structures
    if (box := bounding_box(np.logical_or.reduce(masks[: model.shape_count]))) is None:
        return
    first = origin + np.array([side.start for side in box]) * spacing
    logits = {
        n: _on_voxels(own.logits, first, spacing, masks[0][box].shape)
        for n, own in zip(indices, maps, strict=True)
    }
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


def _on_voxels(logits: Raster, origin: Floats, spacing: Floats, shape: tuple[int, ...]) -> Floats:
    """The logits on a lattice of the scan's voxels. Beyond their edge, the edge's value."""
    ends = logits.to_index(np.array([origin, origin + np.array(shape) * spacing]))
    padding = np.ceil(np.maximum([-ends[0], ends[1] - logits.values.shape], 0)).astype(int) + 2
    padded = Raster(
        np.pad(logits.values, padding.T, "edge"), logits.origin - padding[0] * logits.spacing, logits.spacing
    )
    return padded.on_lattice(origin, spacing, shape).values


def _slivers(rest: Bools, children: Bools, widths: Floats) -> Bools:
    """The parts of `rest` beside `children` that are under `widths` `(d,)` voxels wide within a slice."""
    size = np.ones(rest.ndim, int)
    size[-2:] = np.ceil(widths[-2:]).clip(1)
    thin = rest & ~ndimage.binary_opening(rest, np.ones(size, bool))
    return thin & ndimage.maximum_filter(children, 2 * size - 1)


def inner_boundary(model: Model, maps: Sequence[InnerMap], index: int, mask: Raster) -> Boundary:
    """The surface round the `mask` of the inner structure with that `index`, and how uncertain it is.

    Only its border with other inner structures counts as uncertain: the wall's error is its parent's.
    """
    assert model.interior is not None
    if (box := bounding_box(mask.values, margin=1)) is None:
        shape = None
    else:
        crop = Raster(
            mask.values[box], mask.origin + [side.start for side in box] * mask.spacing, mask.spacing
        )
        coarse = crop.resampled(np.maximum(mask.spacing, model.scales.size / _MESH_CELLS))
        shape = surface_nets(coarse, coarse.values.max() / 2)
    if shape is None:  # One point holds the place of a structure that was not found.
        centre = maps[0].logits.bounds.mean(axis=0, keepdims=True)
        return Boundary(Shape(centre, np.zeros((0, centre.size), int), np.zeros(1, int)), np.zeros(1))
    own = [m for n, m in zip(model.interior.structures, maps, strict=True) if n == index] or maps
    # The expected error is the width of the band in which the network is undecided, along the normal.
    along = np.linspace(-1, 1, 7)[:, None, None] * (reach := _REACH * model.scales.size) * shape.normals()
    chances = expit(np.max([m.logits.sample(shape.points + along) for m in own], axis=0))
    return Boundary(shape, 2 * reach * (chances * (1 - chances)).mean(axis=0))
