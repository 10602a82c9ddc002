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
_LOGITS_PER_AGREEMENT = 10.0


def best_of_starts(
    locator: Locator,
    presence: Presence,
    image: Raster,
    outline: Callable[[Placement], Generator[Step, None, Boundary]],
) -> Generator[Step, None, tuple[Detection, Boundary]]:
    """Outline from each likely box, and keep the outline whose surroundings and place suit the organ best.

    The outline's own confidence cannot choose: it is highest on any neighbour with a bold edge.
    """
    assert locator.prior is not None
    candidates = yield from mapped(locator.candidates(image), lambda _: Step("locate"))
    starts: list[Placement] = []
    tried = []
    for found, logit in candidates:
        repeated = any(
            np.linalg.norm(found.centre - own.centre) < _SAME_START * locator.size for own in starts
        )
        if repeated or logit < candidates[0][1] - _LOGIT_MARGIN:
            continue
        # Such a locator's guess at the size is no better than the typical one.
        starts.append(Placement(found.centre, np.sqrt(found.extent * locator.extent)))
        boundary = yield from outline(starts[-1])
        box = box_round(boundary.shape.points)
        before, after = locator.prior.penalty(image, np.array([found.centre, box.mean(axis=0)]))
        score = logit + before - after + _LOGITS_PER_AGREEMENT * presence.agreement.score(image, box)
        tried.append((score, found, logit, boundary))
    _, found, logit, boundary = max(tried, key=lambda own: own[0])
    return presence.measure(image, found, logit), boundary
