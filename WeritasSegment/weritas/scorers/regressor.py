"""The scorer of `cascade`: a network reads a patch at each point and says how far off the boundary is."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.patches import PatchSource, centred, lattice, terms
from weritas.geometry.mirror import Mirror
from weritas.scorers.network import Network, estimates
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

CONTEXT = 3.0
"""How much farther apart the samples of the wide patch are than those of the near one."""
REFERENCE = 2
WAVES = True


@cache
def patch_offsets(dimensions: int) -> tuple[Floats, Floats]:
    """The near and the wide patch, each `(points, d)` in steps: along the normal first, then sideways."""
    if dimensions == 2:
        return lattice(centred(13), centred(9, 1.3)), CONTEXT * lattice(centred(11), centred(11))
    near = lattice(centred(9), centred(5, 1.6), centred(5, 1.6))
    wide = CONTEXT * lattice(centred(7, 1.2), centred(5, 1.5), centred(5, 1.5))
    corners = [np.abs(patch[:, 1:]).min(axis=1) == patch[:, 1].max() for patch in (near, wide)]
    return near[~corners[0]], wide[~corners[1]]


def frames(normals: Floats) -> Floats:
    """`(n, d, d)`: for unit normals `(n, d)`, the normal and then the sideways axes, as rows."""
    if normals.shape[1] == 2:
        return np.stack([normals, normals[:, ::-1] * [-1, 1]], axis=1)
    across = np.cross(normals, np.eye(3)[REFERENCE] + [1e-9, 2e-9, 3e-9])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    along = np.cross(across, normals)
    return np.stack([normals, along, across], axis=1)


def place_codes(places: Floats, normals: Floats, owners: Ints, structures: int) -> Floats:
    """`(n, codes)`: tells the network where on the organ a patch is, and which way it faces.

    Args:
        places: `(n, d)`, on the mean shape, scaled to a spread of one.
        normals: `(n, d)`, of the shape being fitted.
    """
    waves = [np.sin(2 * places), np.cos(2 * places)] if WAVES else []
    return 2 * np.hstack([places, *waves, 2 * normals, np.eye(structures)[owners]], dtype=np.float32)


def mean_places(mean: Shape) -> Floats:
    """`(n, d)`: the mean shape's points as `place_codes` takes them."""
    return (mean.points - mean.points.mean(axis=0)) / np.sqrt(mean.points.var(axis=0).mean())


def read_patches(
    sources: tuple[PatchSource, PatchSource], maps: Floats, visible: Floats | None = None
) -> Floats:
    """`(n, points)`: the near patch and then the wide one, for `maps` in mm a step; see `PatchSource.read`."""
    dimensions = maps.shape[2]
    bases = _bases(dimensions, maps.shape[1] > dimensions + 1)
    return np.hstack(
        [source.read(maps, basis, visible) for source, basis in zip(sources, bases, strict=True)]
    )


@cache
def _bases(dimensions: int, bending: bool) -> list[Floats]:
    return [terms(offsets, bending) for offsets in patch_offsets(dimensions)]


@dataclass(frozen=True, eq=False)
class Regressor:
    """One stage of the cascade.

    Attributes:
        step: between the samples of the near patch, for an organ of typical size, mm.
        network: estimates the offset to the boundary in steps: along the normal and, on a contour, along it.
    """

    step: float
    network: Network

    def propose(
        self,
        sources: tuple[PatchSource, PatchSource],
        shape: Shape,
        places: Floats,
        zoom: float,
        mirror: Mirror | None,
    ) -> Targets:
        """Targets for the shape's points, averaged over the scan and its mirror image where that is valid.

        Args:
            places: `(n, d)`, from `mean_places`.
            zoom: how much larger than for a typical organ the patches are.
        """
        step = self.step * zoom
        normals = shape.normals()
        structures = int(shape.owner.max()) + 1
        readings = [(np.ones(normals.shape[1]), shape.owner)]
        if mirror:
            readings.append((mirror.signs(normals.shape[1]), np.array(mirror.partners)[shape.owner]))
        moves, errors = [], []
        for signs, owners in readings:
            axes = frames(normals * signs) * signs * step
            patches = read_patches(sources, np.concatenate([shape.points[:, None], axes], axis=1))
            codes = place_codes(places * signs, normals * signs, owners, structures)
            offsets, error = estimates(self.network(np.hstack([patches, codes])))
            moves.append(np.einsum("nk,nkd->nd", offsets, axes[:, : offsets.shape[1]]))
            errors.append(error * step)
        error = np.mean(errors, axis=0)
        sideways = error[:, 1] if error.shape[1] > 1 else np.inf
        return Targets.along(shape.points + np.mean(moves, axis=0), normals, error[:, 0], sideways)
