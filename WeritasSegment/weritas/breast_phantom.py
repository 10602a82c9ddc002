"""A synthetic breast exam of simple solids, unlike the scans that the ready model learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from weritas.arrays import Floats, Ints
from weritas.core.scan import Scan
from weritas.geometry.grid import Grid
from weritas.phantoms import phantom_grid

AXIAL = phantom_grid((44, 84, 120), (4.0, 2.8, 2.8), centre=(0, -10, 0))


def sagittal_grid(right_of_midline: float) -> Grid:
    """Of one breast, with its centre so many mm to the right."""
    return phantom_grid((46, 64, 64), (3.0, 2.8, 2.8), tilt=(0, 90, 0), centre=(right_of_midline, 10, 0))


@dataclass(frozen=True)
class BreastExam:
    """`truth` `[k, j, i]` has the model's values, except in the flat fat round the breasts' bases."""

    before: Scan
    after: Scan
    truth: Ints


def breast_exam(
    grid: Grid = AXIAL,
    *,
    sides: Sequence[str] = ("right", "left"),
    uptake: float = 0.4,
    moved: Sequence[float] = (0, 0, 0),
    seed: int = 0,
) -> BreastExam:
    """Fat is suppressed. The right breast is the larger. After contrast the patient has `moved`, RAS, mm."""
    places = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)).astype(np.float32)
    random = np.random.default_rng(seed)
    (before, truth), (after, _) = (
        _painted(places, sides, 0),
        _painted(places - np.array(moved, np.float32), sides, uptake),
    )
    first, second = (
        np.hypot(own + random.normal(0, 6, grid.shape), 10).round().astype(np.int16)
        for own in (before, after)
    )
    return BreastExam(Scan(first, grid), Scan(second, grid), truth)


def _painted(places: Floats, sides: Sequence[str], uptake: float) -> tuple[Floats, Ints]:
    """The signal and the truth at `places` `[k, j, i, 3]`, RAS, mm."""
    right, front, up = np.moveaxis(places, -1, 0)

    def depth(centre: Sequence[float], radii: Sequence[float]) -> Floats:
        """Beneath an ellipsoid's surface, roughly in mm."""
        scaled = (places - np.array(centre, np.float32)) / np.array(radii, np.float32)
        return (1 - np.sqrt(np.square(scaled).sum(axis=-1))) * min(radii)

    chest = (1 - (np.abs(right / 145) ** 2.6 + np.abs((front + 100) / 100) ** 2.6) ** (1 / 2.6)) * 100
    body, gland, truth = chest + 11, np.full_like(chest, -99), np.zeros(chest.shape, np.uint8)
    lobes = np.sin(right / 6) * np.sin(up / 5 + front / 9) + 0.6 * np.sin(front / 5 + right / 11)
    for side in sides:
        value, middle, length = (1, 78, 100) if side == "right" else (2, -78, 88)
        mound = np.minimum(depth((middle, -18, 0), (56, length, 60)), front + 40)
        own = depth((middle, 0.5 * length - 12, 0), (27, 0.3 * length, 30)) + 5 * lobes
        body, gland = 5 * np.logaddexp(body / 5, mound / 5), np.maximum(gland, own)
        truth[(mound > 0) & (chest < 0) & (front > -25)] = value
        truth[own > 0] = value + 2
    image = np.zeros_like(chest)
    for inside, signal in (
        (body, 260),
        (body - 2.5, 110),
        (gland, 300 * (1 + uptake)),
        (chest, 240),
        (chest - 9, 130),
        (chest - 18, 20),
        (np.minimum(chest - 18, depth((45, -95, -110), (105, 110, 90))), 260 * (1 + uptake / 2)),
        (np.minimum(chest - 18, depth((-20, -65, 0), (60, 48, 50))), 200 * (1 + 3 * uptake)),
    ):
        image += (signal - image) * expit(inside / 0.6)
    return image * np.exp(np.minimum(front, 0) / 200), truth
