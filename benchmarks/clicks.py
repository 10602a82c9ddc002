"""A simulated user who corrects an outline, each time with a click on its worst remaining error."""

from dataclasses import dataclass

import numpy as np
from weritas.arrays import Floats
from weritas.core.cases import Example
from weritas.evaluation.boundaries import boundary_points, distances_to_mask
from weritas.evaluation.metrics import dice
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model


@dataclass(frozen=True)
class Session:
    """One case's corrections.

    Attributes:
        dice: `(clicks + 1,)`, before the first click and after each.
        misses: `(clicks,)`, after each click, how far the mask's boundary lies from the click that it
            misses most, in slice thicknesses.
    """

    dice: Floats
    misses: Floats


def clicked(example: Example, model: Model, clicks: int) -> Session:
    """Each click is the point of the true boundary that lies farthest from the present one."""
    grid, truth = example.scan.grid, example.labels.label_map() > 0
    candidates = boundary_points(truth, grid)
    fit = Fit(example.scan, model)
    points = np.zeros((0, 3))
    scores, misses = [], []
    for _ in range(clicks + 1):
        mask = fit.result(points).mask > 0
        scores.append(dice(mask, truth))
        if len(points):
            misses.append(distances_to_mask(points, mask, grid).max() / grid.spacing.max())
        points = np.vstack([points, candidates[distances_to_mask(candidates, mask, grid).argmax()]])
    return Session(np.array(scores), np.array(misses))
