"""Outlining from several starts, for a model whose locator has seen too few patients to be trusted."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from operator import attrgetter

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
_UNCONVINCING_LOGIT = -1.0


@dataclass(frozen=True, eq=False)
class _Attempt:
    """An outline from one start. The logits are the locator's, in the start's box and in the outline's."""

    start: Placement
    logit: float
    boundary: Boundary
    outline_logit: float
    score: float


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

    def attempt(start: Placement, logit: float) -> Generator[Step, None, _Attempt]:
        boundary = yield from outline(start)
        box = box_round(boundary.shape.points)
        outline_logit = locator.logit_at(image, box)
        score = (
            outline_logit
            - float(prior.penalty(image, box.mean(axis=0)))
            + _LOGITS_PER_AGREEMENT * presence.agreement.score(image, box)
            + _LOGITS_PER_CONFIDENCE * boundary.confidence
        )
        return _Attempt(start, logit, boundary, outline_logit, score)

    tried: list[_Attempt] = []
    for start, logit in [*candidates, (usual, locator.logit_at(image, usual.box))]:
        gaps = (np.linalg.norm(start.centre - other.start.centre) for other in tried)
        if logit >= candidates[0][1] - _LOGIT_MARGIN and all(
            gap >= _SAME_START * locator.size for gap in gaps
        ):
            tried.append((yield from attempt(start, logit)))
    best = max(tried, key=attrgetter("score"))
    # Such a locator can hardly judge size, and a fit finds only an edge near its start.
    if best.outline_logit < _UNCONVINCING_LOGIT:
        for factor in prior.other_sizes:
            tried.append(
                (yield from attempt(replace(best.start, extent=factor * locator.extent), best.logit))
            )
        best = max(tried, key=attrgetter("score"))
    return presence.measure(image, best.start, best.logit), best.boundary
