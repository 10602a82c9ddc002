"""Synthetic scans of a gland-like organ, for the demo and for tests.

The anatomy, its texture and even the noise are functions of position in the patient, near the origin of RAS.
So one seed gives one patient, on whatever grid it is sampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from weritas.arrays import Floats
from weritas.core.cases import Case, Example
from weritas.core.labels import Labels, Structure
from weritas.core.scan import Scan
from weritas.geometry.grid import Grid

GLAND = (Structure("gland", 1),)
PAIR = (Structure("left", 1), Structure("right", 2))
ZONES = (
    Structure("prostate", 3),
    Structure("peripheral zone", 1, inside="prostate", remainder=True),
    Structure("transition zone", 2, inside="prostate"),
)
_LATTICE = 31
_EDGE_WIDTH = 0.5


def rotation(degrees: Sequence[float] | Floats) -> Floats:
    """`(3, 3)`: turns about the R, then the A, then the S axis."""
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians(degrees)):
        plane = [(axis + 1) % 3, (axis + 2) % 3]
        turn = np.eye(3)
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn @ matrix
    return matrix


def phantom_grid(
    shape: tuple[int, int, int] = (18, 72, 80),
    spacing: tuple[float, float, float] = (3.6, 1.5, 1.4),
    *,
    tilt: Sequence[float] = (0, 0, 0),
    centre: Sequence[float] = (0, 0, 0),
    order: Sequence[int] = (0, 1, 2),
    flip: Sequence[int] = (),
) -> Grid:
    """Axial slices, stored as a scanner would unless `order` or `flip` say otherwise.

    Args:
        shape: slices, rows and columns.
        spacing: between slices, rows and columns, mm.
        tilt: degrees about the R, A and S axes. `(0, 90, 0)` gives sagittal slices.
        centre: of the field of view, RAS, mm.
        order: which of slice, row and column each array axis holds, as in `numpy.transpose`.
        flip: which of slice (0), row (1) and column (2) run backwards.
    """
    steps = np.array([[0, 0, 1.0], [0, -1, 0], [-1, 0, 0]]) * np.array(spacing)[:, None] @ rotation(tilt).T
    steps[list(flip)] *= -1
    matrix = np.eye(4)
    matrix[:3, :3] = steps[list(order)][::-1].T
    matrix[:3, 3] = np.array(centre) - (np.array(shape) - 1) / 2 @ steps
    return Grid((shape[order[0]], shape[order[1]], shape[order[2]]), matrix)


def slice_grid() -> Grid:
    """One axial slice through the organ."""
    return phantom_grid((1, 96, 104), (3.6, 1.15, 1.1))


def phantom(
    seed: int, grid: Grid | None = None, *, dimensions: int = 3, pair: bool = False, organ: bool = True
) -> Example:
    """One synthetic patient.

    Args:
        grid: where to sample it; by default a small volume, or one slice if `dimensions` is 2.
        pair: two structures, "left" and "right", instead of the one "gland".
        organ: False leaves the organ out and its neighbours in. The masks are then empty.
    """
    grid = grid or (slice_grid() if dimensions == 2 else phantom_grid())
    random = np.random.default_rng(seed)
    positions = grid.to_ras(np.indices(grid.shape).reshape(3, -1).T)
    centre = random.uniform(-1, 1, 3) * (7, 6, 3)
    size = random.uniform(0.85, 1.15)
    local = (positions - centre) @ rotation(random.uniform(-1, 1, 3) * (10, 5, 8)) / size
    lattice = random.standard_normal((_LATTICE,) * 3)

    def value_noise(wavelength: float) -> Floats:
        return ndimage.map_coordinates(lattice, positions.T / wavelength + 0.3, order=1, mode="grid-wrap")

    def paint(image: Floats, depth: Floats, value: Floats | float) -> Floats:
        return image + (value - image) * expit(depth / _EDGE_WIDTH)

    image = 0.36 + 0.09 * value_noise(9.0)
    for place, radii, brightness in _NEIGHBOURS:
        neighbour = _Body(np.array(place) + random.normal(0, 1.2, 3), np.array(radii), np.zeros(5))
        image = paint(image, neighbour.depth(local), brightness)

    if pair:
        bodies = [_Body.random(random, (side * 15.5, 0, 0), (10, 18, 16), side) for side in (-1, 1)]
    else:
        bodies = [_Body.random(random, (0, 0, 0), (22, 17, 18), 1)]
    depths = np.array([body.depth(local) for body in bodies]) * size
    if not organ:
        depths[:] = -np.inf
    tissue = 0.66 + 0.14 * value_noise(2.7) - 0.004 * np.clip(local[:, 1], -20, 20)
    for depth in depths:
        image = paint(paint(image, depth + 1.5, 0.22), depth, tissue)

    bias = np.exp(np.tanh(positions @ random.normal(0, 0.004, 3)))
    voxels = np.abs(image * bias + 0.05 * value_noise(0.77)) * random.uniform(300, 900)
    labels = Labels((depths > 0).reshape(-1, *grid.shape), grid, PAIR if pair else GLAND)
    return Example(Scan(voxels.reshape(grid.shape).astype(np.float32), grid), labels)


def zoned_phantom(seed: int, grid: Grid | None = None, *, dimensions: int = 3) -> Example:
    """The same patient as `phantom`, whose gland has a darker zone that reaches its front wall."""
    plain = phantom(seed, grid, dimensions=dimensions)
    grid, gland = plain.scan.grid, plain.labels.masks[0]
    positions = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    radii = np.array([15, 17, 15]) * np.random.default_rng([seed, 1]).uniform(0.9, 1.1, 3)
    middle = positions[gland].mean(axis=0) + np.array([0, 8, 0])
    inner = gland & (np.linalg.norm((positions - middle) / radii, axis=-1) < 1)
    voxels = np.where(inner, 0.72 * plain.scan.voxels, plain.scan.voxels)
    return Example(Scan(voxels, grid), Labels(np.array([gland, gland & ~inner, inner]), grid, ZONES))


def phantom_cases(
    count: int, *, first_seed: int = 0, grid: Grid | None = None, dimensions: int = 3, pair: bool = False
) -> list[Case]:
    """Cases in memory, named `phantom00` and so on after their seeds. Each is a patient of its own."""
    return [
        Case.of(f"phantom{seed:02}", phantom(seed, grid, dimensions=dimensions, pair=pair))
        for seed in range(first_seed, first_seed + count)
    ]


# Centre and radii (RAS, mm, from the organ's centre) and brightness: a bladder, a rectum and two muscles.
_NEIGHBOURS = (
    ((2.0, 14.0, 34.0), (26.0, 22.0, 15.0), 1.0),
    ((-2.0, -31.0, 0.0), (12.0, 10.0, 90.0), 0.08),
    ((40.0, 4.0, -4.0), (8.0, 26.0, 45.0), 0.17),
    ((-41.0, 8.0, -4.0), (7.0, 20.0, 45.0), 0.17),
)


@dataclass(frozen=True, eq=False)
class _Body:
    """An ellipsoid with bulges."""

    centre: Floats
    radii: Floats
    bulges: Floats

    @classmethod
    def random(
        cls, random: np.random.Generator, centre: Sequence[float], radii: Sequence[float], side: int
    ) -> "_Body":
        bulges = (np.array([0.16, -0.22, 0.12, 0.16, 0.0]) + random.normal(0, 0.04, 5)) * (
            1,
            1,
            side,
            side,
            1,
        )
        return cls(np.array(centre), np.array(radii) * random.uniform(0.88, 1.12, 3), bulges)

    def depth(self, points: Floats) -> Floats:
        """`(n,)`: roughly how far inside each of the points `(n, 3)` lies, mm; negative outside."""
        scaled = (points - self.centre) / self.radii
        radius = np.maximum(np.linalg.norm(scaled, axis=1), 1e-9)
        r, a, s = scaled.T / radius
        # Wider at the top, wider at the back, skewed, with a lobe on one side, and bent.
        reach = 1 + self.bulges @ np.array([s * (1 - s * s), a * r * r, r * a, r * a * a, a * s])
        return (reach - radius) * self.radii.min()
