"""Outlining from several starts, for a model whose locator has seen too few patients to be trusted."""

from collections.abc import Callable, Generator
from dataclasses import replace

import numpy as np

from weritas.fitting.outliner import Boundary
from weritas.fitting.steps import Step
from weritas.geometry.boxes import box_round, size_of
from weritas.geometry.raster import Raster
from weritas.locating.locator import Locator
from weritas.locating.placement import Placement
from weritas.locating.presence import Detection, Presence
from weritas.stepping import mapped

_LOGIT_MARGIN = 6.0  # a box so far below the best is not tried
_SAME_START = 0.15  # of the organ's size


def best_of_starts(
    locator: Locator,
    presence: Presence,
    image: Raster,
    outline: Callable[[Placement], Generator[Step, None, Boundary]],
) -> Generator[Step, None, tuple[Detection, Boundary]]:
    """Outline from each likely box, and keep the outline whose surroundings and place suit the organ best.

    The outline's own confidence cannot choose alone: it is highest on any neighbour with a bold edge.
    """
    prior, choice = locator.prior, locator.start_choice
    assert prior is not None
    candidates = yield from mapped(locator.candidates(image), lambda _: Step("locate"))
    usual = Placement(prior.centre(image), locator.extent)
    starts: list[tuple[Placement, float]] = []
    for start, logit in [*candidates, (usual, locator.logit_at(image, usual.box))]:
        gaps = (np.linalg.norm(start.centre - other.centre) for other, _ in starts)
        if logit >= candidates[0][1] - _LOGIT_MARGIN and all(
            gap >= _SAME_START * locator.size for gap in gaps
        ):
            starts.append((start, logit))
    resized = [replace(usual, extent=factor * usual.extent) for factor in choice.other_sizes]
    starts += [(start, locator.logit_at(image, start.box)) for start in resized]
    tried: list[tuple[float, Placement, float, Boundary]] = []
    for start, logit in starts:
        boundary = yield from outline(start)
        points = boundary.shape.points
        box, outside = box_round(points), (points != np.clip(points, *image.bounds)).any(axis=1)
        score = (
            locator.logit_at(image, box)
            - float(prior.penalty(image, box.mean(axis=0)))
            + choice.agreement * presence.agreement.score(image, box)
            + choice.confidence * boundary.confidence
            - choice.size * float(np.log(size_of(np.ptp(box, axis=0))))
            - choice.outside * float(outside.mean())
        )
        tried.append((score, start, logit, boundary))
    _, start, logit, boundary = max(tried, key=lambda own: own[0])
    return presence.measure(image, start, logit), boundary
