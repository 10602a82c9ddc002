"""The loop that every method shares: score the boundary, fit the shape model, repeat."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

import numpy as np

from weritas.fitting.steps import Step
from weritas.shapes.model import ShapeModel, ShapeState
from weritas.shapes.shape import Shape
from weritas.shapes.targets import Targets


@dataclass(frozen=True)
class Level:
    """One resolution of a search.

    Attributes:
        score: proposes where the shape's points should go.
        update: fits the shape model to those targets; `ShapeModel.fit` or `.project`, with its settings.
        iterations: the most that are made.
        tolerance: the level has converged when the points move less than this on average, mm.
    """

    score: Callable[[Shape], Targets]
    update: Callable[[ShapeState, Targets], ShapeState]
    iterations: int
    tolerance: float


def search(
    model: ShapeModel, state: ShapeState, levels: Iterable[Level], first: int = 0
) -> Generator[Step, None, tuple[ShapeState, Targets]]:
    """Move the shape onto the boundary, coarse to fine. Yields each shape in view coordinates.

    Returns the last state and the targets that it was fitted to. `levels` may be lazy, and are
    numbered from `first`.
    """
    shape = model.shape(state)
    targets = Targets.round(shape.points, np.inf)
    for number, level in enumerate(levels, first):
        for iteration in range(level.iterations):
            targets = level.score(shape)
            state = level.update(state, targets)
            previous, shape = shape, model.shape(state)
            yield Step("search", shape, level=number, iteration=iteration)
            if np.linalg.norm(shape.points - previous.points, axis=1).mean() < level.tolerance:
                break
    return state, targets
