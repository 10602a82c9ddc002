"""Corresponding points on the surfaces of masks: one template, registered to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from weritas.arrays import Floats
from weritas.geometry.raster import Raster
from weritas.shapes.crossings import untangled
from weritas.shapes.shape import Shape
from weritas.shapes.smooth_modes import gaussian_kernel, spread_points

FEWEST_POINTS, MOST_POINTS = 700, 1500
_POINTS_PER_SQUARE = 1.45  # what marching cubes puts on an area of one cell face
_MASKS_IN_TEMPLATE = 40


@dataclass(frozen=True, eq=False)
class Template:
    """A structure's average surface, evenly meshed, in view coordinates (mm) round the origin.

    Attributes:
        spread: `(3,)`, the standard deviation of its voxels' positions.
    """

    shape: Shape
    spread: Floats

    @classmethod
    def of(cls, masks: Sequence[Raster], fewest: int = FEWEST_POINTS) -> "Template":
        """From one structure's mask in each case. Thin structures get more points."""
        masks = masks[:: -(-len(masks) // _MASKS_IN_TEMPLATE)]
        centres, spreads = map(np.array, zip(*map(_moments, masks), strict=True))
        spread = np.exp(np.log(spreads).mean(axis=0))
        step = spread.prod() ** (1 / 3) / 8
        counts = np.ceil(7 * spread / step).astype(int)
        origin, spacing = -step * (counts - 1) / 2, np.full(3, step)
        occupancy = np.zeros(counts)
        for mask, centre, own in zip(masks, centres, spreads, strict=True):
            occupancy += mask.on_lattice(centre + origin * own / spread, step * own / spread, counts).values
        occupancy = ndimage.gaussian_filter(occupancy / len(masks), 1.0)
        # Thin structures seldom coincide, so the level is the one that keeps their volume, not one half.
        level = float(np.sort(occupancy.ravel())[-round(occupancy.sum())])
        pieces, _ = ndimage.label(occupancy >= level)
        main = ndimage.binary_fill_holes(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
        field = np.where(main, np.maximum(occupancy, 1.01 * level), np.minimum(occupancy, 0.99 * level))
        field[(pieces > 0) & ~main] = 0
        fine = isosurface(Raster(field, origin, spacing), level)
        area = fine.vertex_areas().sum()
        count = np.clip(_POINTS_PER_SQUARE * area / (1.1 * fine.volume() / area) ** 2, fewest, MOST_POINTS)
        cell = float(np.sqrt(_POINTS_PER_SQUARE * area / count))
        depth = ndimage.distance_transform_edt(main) - ndimage.distance_transform_edt(~main)
        # Meshed a little fat, so that a thin part cannot fall between the cells and tear.
        padding = int(np.ceil(2 * cell / step))
        padded = Raster(
            np.pad(step * depth + cell / 2, padding, constant_values=-cell), origin - padding * step, spacing
        )
        return cls(_evened(isosurface(padded.resampled(cell), 0.0), _Cloud(fine)), spread)

    def register(self, mask: Raster) -> Floats:
        """`(n, 3)`: the template's points moved onto the mask's surface, by ever finer smooth warps."""
        solid = Raster(ndimage.binary_fill_holes(mask.values), mask.origin, mask.spacing)
        spacing = np.maximum(mask.spacing, self._edge / 2.5)
        reduced = solid.resampled(spacing, solid.bounds + 2 * spacing * [[-1], [1]])
        surface = isosurface(
            Raster(ndimage.gaussian_filter(reduced.values, 0.45), reduced.origin, spacing), 0.5
        )
        cloud = _Cloud(surface)
        centre, spread = _moments(solid)
        shape = self.shape.at(centre + self.shape.points * spread / self.spread)
        count = len(shape.points)
        some = np.random.default_rng(0).permutation(len(surface.points))[: 2 * count]
        facing = cloud.facing[some]
        for kernel in self._kernels:
            for _ in range(2):
                # Pulling both ways draws the template into tips and horns, which no point of it is near.
                pulls = cloud.projected(shape) - shape.points
                nearest = _Cloud(shape, cloud.reach).tree.query(facing, eps=0.5)[1]
                np.add.at(pulls, nearest, surface.points[some] - shape.points[nearest])
                weights = 1.0 + np.bincount(nearest, minlength=count)
                sums = kernel.T @ (kernel @ np.column_stack([pulls, weights]))
                shape = shape.at(shape.points + 1.5 * sums[:, :3] / sums[:, 3:])
            shape = self._relaxed(shape)
        for _ in range(4):
            shape = self._relaxed(shape.at(cloud.projected(shape)))
        shape = shape.at(cloud.projected(shape))
        shape = shape.at(0.75 * shape.points + 0.25 * self._neighbours @ shape.points)
        # Flat triangles between points on a curved surface hold too little.
        missing = np.count_nonzero(solid.values) * mask.spacing.prod() - shape.volume()
        growth = np.clip(missing / shape.vertex_areas().sum(), -self._edge / 4, self._edge / 4)
        return untangled(shape.at(shape.points + growth * shape.normals())).points

    def _relaxed(self, shape: Shape) -> Shape:
        """Slide each point along the surface to where it sits among its neighbours in the template."""
        return _slid(
            shape, self._neighbours @ (shape.points - self.shape.points) + self.shape.points - shape.points
        )

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        return self.shape.neighbour_mean()

    @cached_property
    def _edge(self) -> float:
        return float(np.sqrt(self.shape.vertex_areas().mean()))

    @cached_property
    def _kernels(self) -> list[Floats]:
        """For each width, coarse to fine, `(anchors, n)`: smoothing goes to the anchors and back."""
        points = self.shape.points
        kernels = []
        for width in np.geomspace(self.spread.max(), self._edge, 6):
            # Opposite walls of a thin part are near each other, but have to move apart.
            places = np.hstack([points, min(width, 2 * self._edge) * self.shape.normals()])
            kernels.append(gaussian_kernel(places[spread_points(places, width, 500)], places, width * 0.8))
        return kernels


def isosurface(field: Raster, level: float) -> Shape:
    """The closed surface round the values above `level`, in view coordinates."""
    from skimage.measure import marching_cubes

    padded = np.pad(field.values, 1, constant_values=min(field.values.min(), level - 1e-3))
    points, faces, _, _ = marching_cubes(padded, level + 1e-5)
    shape = Shape(field.origin + (points - 1) * field.spacing, faces.astype(int), np.zeros(len(points), int))
    return shape if shape.volume() > 0 else Shape(shape.points, shape.faces[:, ::-1], shape.structure_index)


class _Cloud:
    """A surface's points, searchable by position and by the way that they face."""

    def __init__(self, shape: Shape, reach: float | None = None) -> None:
        self.points, self.normals = shape.points, shape.normals()
        self.reach = reach or 0.6 * abs(shape.volume()) / shape.vertex_areas().sum()
        self.facing = np.hstack([self.points, self.reach * self.normals])
        self.tree = KDTree(self.facing, balanced_tree=False)

    def projected(self, shape: Shape) -> Floats:
        """`(n, 3)`: each of the shape's points on the nearest part of this surface that faces its way."""
        nearest = self.tree.query(np.hstack([shape.points, self.reach * shape.normals()]), 3, eps=0.5)[1]
        normals = self.normals[nearest]
        heights = ((self.points[nearest] - shape.points[:, None]) * normals).sum(axis=2, keepdims=True)
        return shape.points + (heights * normals).mean(axis=1)


def _moments(mask: Raster) -> tuple[Floats, Floats]:
    positions = mask.origin + np.argwhere(mask.values) * mask.spacing
    return positions.mean(axis=0), np.sqrt(positions.var(axis=0) + mask.spacing**2 / 12)


def _slid(shape: Shape, moves: Floats) -> Shape:
    normals = shape.normals()
    return shape.at(shape.points + 0.7 * (moves - (moves * normals).sum(axis=1, keepdims=True) * normals))


def _evened(shape: Shape, surface: _Cloud) -> Shape:
    """Spread the points over the surface, closer together where it is more curved."""
    neighbours = shape.neighbour_mean()
    for _ in range(3):
        shape = shape.at((shape.points + neighbours @ shape.points) / 2)
    for _ in range(25):
        normals, areas = shape.normals(), shape.vertex_areas()
        curvature = neighbours @ (neighbours @ ((1 - np.linalg.norm(neighbours @ normals, axis=1)) / areas))
        pull = (areas * (1 + curvature / curvature.mean()) ** 0.7)[:, None]
        shape = _slid(shape, neighbours @ (pull * shape.points) / (neighbours @ pull) - shape.points)
        shape = shape.at((shape.points + surface.projected(shape)) / 2)
    return untangled(shape)
