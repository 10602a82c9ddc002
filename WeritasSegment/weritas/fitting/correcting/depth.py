"""A surface as a depth map, which can be bent without ever crossing itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from weritas.arrays import Floats
from weritas.features.prepared import Scales
from weritas.fitting.outliner import Boundary
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape
from weritas.shapes.surface_nets import surface_nets

_CELLS_PER_REACH = 6.5
_MOST_CELLS = 120_000
_SMOOTHING = 0.2  # of the reach
_PLASTIC_STEPS = np.array([0.7548777, 0.5698403])  # a low-discrepancy sequence in a square


def reach_of(scales: Scales) -> float:
    """How far along the boundary an error is shared, mm: about 10 for a prostate."""
    return 0.58 * float(np.sqrt(scales.size * scales.thickness))


def lattice_in(view: View, box: Floats, reach: float) -> Raster:
    """Zeros on the part of the scan in `box` `(2, d)`, mm. Thick slices stay the scan's own."""
    first, last = np.rint(box / view.spacing).clip(0, np.array(view.shape) - 1) * view.spacing
    spacing = np.maximum(view.spacing, reach / _CELLS_PER_REACH)
    while (counts := np.ceil((last - first) / spacing - 1e-6).astype(int) + 1).prod() > _MOST_CELLS:
        spacing = np.maximum(spacing, 1.1 * spacing.min())
    return Raster(np.zeros(counts, np.float32), first, spacing)


def resampled_like(raster: Raster, lattice: Raster) -> Floats:
    """Its values on another lattice. Beyond its edge, the edge's value."""
    ends = raster.to_index(lattice.bounds)
    padding = np.ceil(np.maximum([-ends[0], ends[1] - raster.values.shape], 0)).astype(int) + 2
    padded = Raster(
        np.pad(raster.values, padding.T, "edge"), raster.origin - padding[0] * raster.spacing, raster.spacing
    )
    return padded.on_lattice(lattice.origin, lattice.spacing, lattice.values.shape).values


@dataclass(frozen=True, eq=False)
class DepthMap:
    """One surface, in view coordinates.

    Attributes:
        depth: the signed distance to it, mm, positive inside.
        error: on the same lattice: how far its nearest point is expected to lie from the truth, mm.
        reach: see `reach_of`.
    """

    depth: Raster
    error: Floats
    reach: float

    @classmethod
    def of_wall(cls, wall: Boundary, lattice: Raster, reach: float) -> "DepthMap":
        """Round one structure's closed shape."""
        shape, size = wall.shape, lattice.values.shape
        by_point = np.column_stack([shape.points, shape.normals(), wall.error])
        samples = _on_faces(shape, by_point, lattice.spacing.min())
        places = lattice.to_index(samples[:, : len(size)])
        cells = np.rint(places).astype(int).clip(0, np.array(size) - 1)
        order = np.argsort(-np.linalg.norm((places - cells) * lattice.spacing, axis=1))
        seeds = np.full(size, -1)
        seeds[tuple(cells[order].T)] = order  # The sample nearest to a cell's centre is written last.
        cell = ndimage.distance_transform_edt(seeds < 0, lattice.spacing, False, True)
        nearest = samples.astype(np.float32)[seeds[tuple(cell)].ravel()]
        offsets = lattice.centres().reshape(-1, len(size)).astype(np.float32) - nearest[:, : len(size)]
        to_plane = np.abs(np.einsum("nd,nd->n", offsets, nearest[:, len(size) : -1]))
        to_sample = np.sqrt(np.einsum("nd,nd->n", offsets, offsets))
        distance = np.maximum(to_plane, to_sample - lattice.spacing.max() / 2).clip(1e-3).reshape(size)
        inside = fill(shape.at(lattice.to_index(shape.points)), size)
        depth = replace(lattice, values=np.where(inside, distance, -distance).astype(np.float32))
        return cls(depth, _smoothed(replace(lattice, values=nearest[:, -1].reshape(size)), reach), reach)

    @classmethod
    def of_logits(cls, logits: Raster, lattice: Raster, reach: float) -> "DepthMap":
        """Round the place where `logits` are positive. It is open where they are so at their edge."""
        values, spacing = resampled_like(logits, lattice), lattice.spacing
        inside, even = values > 0, np.ones_like(values)
        if inside.all() or not inside.any():
            return cls(replace(lattice, values=np.copysign(reach / 2 * even, values)), even, reach)
        far = sum(ndimage.distance_transform_edt(side, spacing) for side in (inside, ~inside))
        # Beside the border, the logits know better than whole voxels do where it runs.
        near = np.minimum(np.abs(values) / (np.linalg.norm(slopes(values, spacing), axis=0) + 1e-6), far)
        depth = np.copysign(np.maximum(near, far - spacing.max()), values).astype(np.float32)
        return cls(replace(lattice, values=depth), even, reach)

    @cached_property
    def features(self) -> Floats:
        """`(voxels, 2 d + 2)`: each voxel's centre, the outward normal there, its depth and its error."""
        gradient = slopes(_smoothed(self.depth, self.reach), self.depth.spacing)
        normals = -gradient / np.maximum(np.linalg.norm(gradient, axis=0), 0.5)
        columns = [own.ravel() for own in (*normals, self.depth.values, self.error)]
        places = self.depth.centres().reshape(self.error.size, -1)
        return np.column_stack([places, *columns]).astype(np.float32)

    def features_at(self, points: Floats) -> Floats:
        """As `features`, at `points` `(p, d)`."""
        columns = self.features.T[points.shape[1] :].reshape(-1, *self.error.shape)
        return np.column_stack([points, *(replace(self.depth, values=own).sample(points) for own in columns)])

    def boundary(self, mask: Raster) -> Boundary:
        """The surface as a closed shape. Where a `mask` on the scan's voxels says otherwise, that wins."""
        depth, floor = self.depth, self.depth.spacing.max()
        # Of voxels much finer than the lattice, some tell as much as all.
        strides = np.maximum((depth.spacing / mask.spacing / 2.5).astype(int), 1)
        mask = Raster(mask.values[tuple(np.s_[::n] for n in strides)], mask.origin, mask.spacing * strides)
        filled = mask.on_lattice(depth.origin, depth.spacing, depth.values.shape).values
        wrong = np.where(depth.values > 0, filled < 0.15, filled > 0.85)
        values = np.where(wrong, (filled - 0.5) * floor, depth.values).clip(-floor, 2 * floor)
        # Cutting thick slices into cubes keeps the surface close to each one's contour.
        cuts = np.rint(depth.spacing / depth.spacing.min()).astype(int)
        counts = (np.array(values.shape) - 1) * cuts + 1
        cubes = replace(depth, values=values + floor).on_lattice(depth.origin, depth.spacing / cuts, counts)
        shape = surface_nets(cubes, floor)
        if not len(shape.points):
            return absent_at(depth.bounds.mean(axis=0))
        return Boundary(shape, replace(depth, values=self.error).sample(shape.points).astype(float))


def absent_at(centre: Floats) -> Boundary:
    """One point, `(d,)`, that holds the place of a structure that is not there."""
    return Boundary(Shape(centre[None], np.zeros((0, len(centre)), int), np.zeros(1, int)), np.zeros(1))


def slopes(values: Floats, spacing: Floats) -> Floats:
    """`[d, ...]`: the gradient, per mm. It is zero along an axis that has one voxel."""
    return np.array(
        [
            np.gradient(values, float(step), axis=axis) if values.shape[axis] > 1 else 0 * values
            for axis, step in enumerate(spacing)
        ]
    )


def _smoothed(raster: Raster, reach: float) -> Floats:
    return raster.blurred(_SMOOTHING * reach * np.array([0.25, 1, 1])[-raster.values.ndim :])


def _on_faces(shape: Shape, values: Floats, step: float) -> Floats:
    """`values` `(n, c)` at the shape's points, and interpolated at places about `step` mm apart between."""
    corners = shape.faces.shape[1]
    counts = np.ceil(np.linalg.norm(shape.face_normals(), axis=1) * (1.5 / step) ** (corners - 1)).astype(int)
    cuts = np.sort(np.arange(counts.sum())[:, None] * _PLASTIC_STEPS[: corners - 1] % 1, axis=1)
    weights = np.diff(cuts, axis=1, prepend=0, append=1)
    return np.vstack(
        [values, np.einsum("mk,mkc->mc", weights, values[np.repeat(shape.faces, counts, axis=0)])]
    )
