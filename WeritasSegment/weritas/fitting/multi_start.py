"""Outlining from several starts, for a model whose locator has seen too few patients to be trusted."""

from collections.abc import Callable, Generator

import numpy as np

from weritas.fitting.outliner import Boundary
from weritas.fitting.steps import Step
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.locating.locator import Locator
from weritas.locating.placement import Placement
from weritas.locating.presence import Detection, Presence
from weritas.stepping import mapped

_LOGIT_MARGIN = 6.0  # a box so far below the best is not tried
_SAME_START = 0.15  # of the organ's size
_LOGITS_PER_AGREEMENT = 20.0
_LOGITS_PER_CONFIDENCE = 50.0


def best_of_starts(
    locator: Locator,
    presence: Presence,
    image: Raster,
    outline: Callable[[Placement], Generator[Step, None, Boundary]],
) -> Generator[Step, None, tuple[Detection, Boundary]]:
    """Outline from each likely box, and keep the outline whose surroundings and place suit the organ best.

    The outline's own confidence cannot choose alone: it is highest on any neighbour with a bold edge.
    """
    prior = locator.prior
    assert prior is not None
    candidates = yield from mapped(locator.candidates(image), lambda _: Step("locate"))
    usual = Placement(prior.centre(image), locator.extent)
    tried: list[tuple[float, Placement, float, Boundary]] = []
    for start, logit in [*candidates, (usual, locator.logit_at(image, usual.box))]:
        gaps = (np.linalg.norm(start.centre - other.centre) for _, other, _, _ in tried)
        if logit < candidates[0][1] - _LOGIT_MARGIN or any(gap < _SAME_START * locator.size for gap in gaps):
            continue
        boundary = yield from outline(start)
        box = box_round(boundary.shape.points)
        score = (
            locator.logit_at(image, box)
            - float(prior.penalty(image, box.mean(axis=0)))
            + _LOGITS_PER_AGREEMENT * presence.agreement.score(image, box)
            + _LOGITS_PER_CONFIDENCE * boundary.confidence
        )
        tried.append((score, start, logit, boundary))
    _, start, logit, boundary = max(tried, key=lambda own: own[0])
    return presence.measure(image, start, logit), boundary
