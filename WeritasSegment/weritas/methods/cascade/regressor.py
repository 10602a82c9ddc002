"""The scorer of `cascade`: a network reads patches at each point and says how far off the boundary is."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.patches import centred, lattice, terms
from weritas.features.pyramid import Pyramid
from weritas.geometry.mirror import Mirror
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets

# For the near, the wide and the roughness patch: the pyramid's level in steps, and whether of roughness.
_SOURCES = ((1, False), (3, False), (1, True))


@cache
def patch_offsets(dimensions: int) -> tuple[Floats, ...]:
    """The three patches, each `(points, d)` in steps: along the normal first, then sideways."""
    if dimensions == 2:
        near, wide = lattice(centred(13), centred(9, 1.3)), lattice(centred(13, 3), centred(11, 3.5))
        return near, wide, lattice(centred(9, 2), centred(5, 3))
    wide = lattice(centred(9, 3.9), centred(5, 6.3), centred(5, 6.3))
    return (
        lattice(centred(9), centred(3, 2), centred(3, 2)),
        wide[np.abs(wide[:, 1:]).min(axis=1) < wide[:, 1].max()],
        lattice(centred(7, 2), centred(3, 4), centred(3, 4)),
    )


def frames(normals: Floats) -> Floats:
    """`(n, d, d)`: for unit normals `(n, d)`, the normal and then the sideways axes, as rows."""
    if normals.shape[1] == 2:
        return np.stack([normals, normals[:, ::-1] * [-1, 1]], axis=1)
    across = np.cross(normals, [1, 1e-9, 2e-9])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([normals, np.cross(across, normals), across], axis=1)


def mean_places(mean: Shape) -> Floats:
    """`(n, d)`: the mean shape's points, centred and scaled to a spread of one."""
    return (mean.points - mean.points.mean(axis=0)) / np.sqrt(mean.points.var(axis=0).mean())


def place_codes(places: Floats, normals: Floats, owners: Ints, structures: int, fineness: Floats) -> Floats:
    """`(n, codes)`: tells the network where on the organ a patch is, which way it faces, and its scale.

    Args:
        places: `(n, d)`, from `mean_places`.
        normals: `(n, d)`, of the shape being fitted.
        fineness: `(n,)`, from 0 at the coarsest stage to 1 at the finest.
    """
    codes = [places, np.sin(2 * places), np.cos(2 * places), 2 * normals, np.eye(structures)[owners]]
    return 2 * np.hstack([*codes, 4 * fineness[:, None] - 2], dtype=np.float32)


def read_patches(pyramid: Pyramid, step: float, maps: Floats, visible: Floats | None = None) -> Floats:
    """`(n, points)`: the three patches side by side, for `maps` in mm a step; see `PatchSource.read`."""
    dimensions = maps.shape[2]
    bases = _bases(dimensions, maps.shape[1] > dimensions + 1)
    sources = [pyramid.source(step * level, roughness) for level, roughness in _SOURCES]
    return np.hstack(
        [source.read(maps, basis, visible) for source, basis in zip(sources, bases, strict=True)]
    )


@cache
def _bases(dimensions: int, bending: bool) -> list[Floats]:
    return [terms(offsets, bending) for offsets in patch_offsets(dimensions)]


def step_at(steps: Floats, fineness: Floats | float) -> Floats:
    """The distance between samples, mm, that far from the first to the last of the stages' `steps`."""
    return steps[0] * (steps[-1] / steps[0]) ** np.asarray(fineness)


def zoom_for(shape: Shape, mean: Shape) -> float:
    """How much larger than usual a shape's patches are. What surrounds an organ does not grow with it."""
    return float(shape.points.var(axis=0).sum() / mean.points.var(axis=0).sum()) ** 0.35


@dataclass(frozen=True, eq=False)
class Regressor:
    """Networks that serve every point and every stage.

    Attributes:
        networks: each estimates the offset to the boundary in steps: along the normal and, on a contour,
            along that too. Every second one reads the mirrored scan, where that is valid.
        steps: `(stages,)`, coarse to fine: between the samples of the near patch, for a typical organ, mm.
    """

    networks: tuple[Network, ...]
    steps: Floats
    mirror: Mirror | None

    def propose(self, pyramid: Pyramid, mean: Shape, stage: int, chosen: Ints, shape: Shape) -> Targets:
        """Targets for the points `chosen` `(m,)` of `shape`, a deformed `mean`. The rest have no weight."""
        zoom = zoom_for(shape, mean)
        points, normals, places = shape.points[chosen], shape.normals()[chosen], mean_places(mean)[chosen]
        # Alone, the finest look is easily caught by a false edge, so the one before it keeps a say.
        stages = [stage - 1, stage] if stage == len(self.steps) - 1 else [stage]
        answers, errors = [], []
        for own, (number, network) in product(stages, enumerate(self.networks)):
            signs: Floats = np.ones(points.shape[1])
            owners = shape.owner[chosen]
            if self.mirror and number % 2:
                signs, owners = self.mirror.signs(len(signs)), np.array(self.mirror.partners)[owners]
            step = self.steps[own] * zoom
            axes = frames(normals * signs) * signs * step
            # Looking from a little inside and a little outside averages more than one view would.
            centres = points + (-1) ** (own + number) * 0.7 * self.steps[stage] * zoom * normals
            patches = read_patches(pyramid, self.steps[own], np.concatenate([centres[:, None], axes], axis=1))
            fineness = np.full(len(chosen), own / (len(self.steps) - 1))
            codes = place_codes(places * signs, normals * signs, owners, shape.owner[-1] + 1, fineness)
            offsets, error = laplace_parameters(network(np.hstack([patches, codes])).astype(float))
            answers.append(centres + np.einsum("nk,nkd->nd", offsets, axes[:, : offsets.shape[1]]))
            errors.append(error * step)
        weights = np.array(errors)[:, :, :1] ** -2
        weights /= weights.sum(axis=0)
        answer, error = (weights * answers).sum(axis=0), (weights * errors).sum(axis=0)
        # Where the looks disagree, each is less to be trusted than it thinks.
        discord = (weights[:, :, 0] * np.abs(np.einsum("rnd,nd->rn", answers - answer, normals))).sum(axis=0)
        sideways = error[:, 1] if error.shape[1] > 1 else np.inf
        found = Targets.along(answer, normals, error[:, 0] + discord, sideways)
        targets = Targets.round(shape.points.copy(), np.inf)
        # Each target speaks for the points that were passed over as well.
        targets.points[chosen] = found.points
        targets.precision[chosen] = found.precision * len(shape.points) / len(chosen)
        return targets
