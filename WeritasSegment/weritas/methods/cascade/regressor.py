"""The scorer of `cascade`: a network reads patches at each point and says how far off the boundary is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.features.patches import PatchLayout
from weritas.features.pyramid import Pyramid
from weritas.geometry.mirror import Mirror
from weritas.nn.losses import laplace_parameters
from weritas.nn.network import Network
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets


def frames(normals: Floats) -> Floats:
    """`(n, d, d)`: for unit normals `(n, d)`, the normal and then the sideways axes, as rows."""
    if normals.shape[1] == 2:
        return np.stack([normals, normals[:, ::-1] * [-1, 1]], axis=1)
    across = np.cross(normals, [1, 1e-9, 2e-9])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([normals, np.cross(across, normals), across], axis=1)


def mean_places(mean: Shape) -> Floats:
    """`(n, d)`: the mean shape's points, centred and scaled to a variance of one."""
    return (mean.points - mean.points.mean(axis=0)) / np.sqrt(mean.points.var(axis=0).mean())


def position_codes(
    places: Floats, normals: Floats, owners: Ints, structures: int, fineness: Floats
) -> Floats:
    """`(n, codes)`: a positional encoding of a patch's place on the organ, its normal and its scale.

    Args:
        places: `(n, d)`, from `mean_places`.
        normals: `(n, d)`, of the shape being fitted.
        fineness: `(n,)`, from 0 at the coarsest stage to 1 at the finest.
    """
    codes = [places, np.sin(2 * places), np.cos(2 * places), 2 * normals, np.eye(structures)[owners]]
    return 2 * np.hstack([*codes, 4 * fineness[:, None] - 2], dtype=np.float32)


@dataclass(frozen=True)
class RegressorInputs:
    """What the networks read at a point. Patches are in steps: along the normal first, then sideways.

    Attributes:
        intensity, roughness: the patches of each of those two images of a `Pyramid`.
        zoom_exponent: how patches follow a shape's variance. An organ's surroundings do not grow with it.
    """

    intensity: tuple[PatchLayout, ...]
    roughness: tuple[PatchLayout, ...]
    zoom_exponent: float = 0.35

    @property
    def patches(self) -> list[tuple[PatchLayout, bool]]:
        """In the order read, each with whether it is of roughness."""
        return [(own, False) for own in self.intensity] + [(own, True) for own in self.roughness]

    @cached_property
    def points(self) -> Floats:
        """`(inputs, d)`: of all the `patches`, from their centre."""
        return np.vstack([patch.offsets for patch, _ in self.patches])

    @property
    def intensities(self) -> int:
        """How many of the `points` are of intensity."""
        return sum(len(patch.offsets) for patch in self.intensity)

    def zoom(self, shape: Shape, mean: Shape) -> float:
        """How much larger than the `mean` shape's patches those of `shape` are."""
        return float(shape.points.var(axis=0).sum() / mean.points.var(axis=0).sum()) ** self.zoom_exponent

    def read(
        self,
        pyramid: Pyramid,
        step: float,
        centres: Floats,
        axes: Floats,
        codes: Floats,
        bends: Floats | None = None,
        visible: Floats | None = None,
        augment: Callable[[Floats], Floats] = np.asarray,
    ) -> Floats:
        """`(n, inputs)`: the patches, for about `step` mm, then the `position_codes`. See `PatchLayout`."""
        patches = [
            patch.read(pyramid.source(step * patch.pixel, roughness), centres, axes, bends, visible)
            for patch, roughness in self.patches
        ]
        return np.hstack([augment(np.hstack(patches)), codes])


@dataclass(frozen=True, eq=False)
class Regressor:
    """Networks that serve every point and every stage.

    Attributes:
        networks: each estimates the offset to the boundary in steps: along the normal and, on a contour,
            along that too. Every second one reads the mirrored scan, where that is valid. A single one
            serves twice.
        steps: `(stages,)`, coarse to fine: between the samples of the near patch, for a typical organ, mm.
        jitter: test-time augmentation moves the patches so many steps inwards and outwards.
    """

    networks: tuple[Network, ...]
    steps: Floats
    mirror: Mirror | None
    inputs: RegressorInputs
    jitter: float = 0.7

    def propose(self, pyramid: Pyramid, mean: Shape, stage: int, chosen: Ints, shape: Shape) -> Targets:
        """Targets for the points `chosen` `(m,)` of `shape`, a deformed `mean`. The rest have no weight."""
        zoom = self.inputs.zoom(shape, mean)
        points, normals, places = shape.points[chosen], shape.normals()[chosen], mean_places(mean)[chosen]
        # The finest scale alone is easily caught by a false edge, so the one before is averaged in.
        stages = [stage - 1, stage] if stage == len(self.steps) - 1 else [stage]
        predictions, errors = [], []
        networks = self.networks * 2 if len(self.networks) == 1 else self.networks
        for own, (number, network) in product(stages, enumerate(networks)):
            signs: Floats = np.ones(points.shape[1])
            owners = shape.structure_index[chosen]
            if self.mirror and number % 2:
                signs, owners = self.mirror.signs(len(signs)), np.array(self.mirror.partners)[owners]
            step = self.steps[own] * zoom
            axes = frames(normals * signs) * signs * step
            centres = points + (-1) ** (own + number) * self.jitter * self.steps[stage] * zoom * normals
            fineness = np.full(len(chosen), own / (len(self.steps) - 1))
            codes = position_codes(
                places * signs, normals * signs, owners, shape.structure_index[-1] + 1, fineness
            )
            inputs = self.inputs.read(pyramid, self.steps[own], centres, axes, codes)
            offsets, error = laplace_parameters(network(inputs).astype(float))
            predictions.append(centres + np.einsum("nk,nkd->nd", offsets, axes[:, : offsets.shape[1]]))
            errors.append(error * step)
        weights = np.array(errors)[:, :, :1] ** -2
        weights /= weights.sum(axis=0)
        prediction, error = (weights * predictions).sum(axis=0), (weights * errors).sum(axis=0)
        # The spread of the predictions adds to the error that each expects.
        spread = (weights[:, :, 0] * np.abs(np.einsum("rnd,nd->rn", predictions - prediction, normals))).sum(
            axis=0
        )
        sideways = error[:, 1] if error.shape[1] > 1 else np.inf
        found = Targets.along(prediction, normals, error[:, 0] + spread, sideways)
        targets = Targets.round(shape.points.copy(), np.inf)
        # The chosen points also carry the weight of those that were left out.
        targets.points[chosen] = found.points
        targets.precision[chosen] = found.precision * len(shape.points) / len(chosen)
        return targets
