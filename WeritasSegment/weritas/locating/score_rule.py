"""A presence rule that was learned: one score, by logistic regression on a detection's features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Floats
from weritas.locating.presence import Detection, Ranking


@dataclass(frozen=True)
class ScoreRule(Ranking):
    """The score is the log odds that a box holds the organ, in a scan that can be outlined.

    Attributes:
        weights: of the `features`.
        refuse_below, doubt_below: scores.
        lows, highs: the limits of the locator's logit, the agreement, the texture distance and the fraction
            outside the scan. Beyond them a feature says no more, so no one of them can outvote the rest.
        placed_logit: stands in for the locator's where the user placed the box.
    """

    weights: tuple[float, float, float, float]
    bias: float
    refuse_below: float
    doubt_below: float
    lows: tuple[float, float, float, float] = (-4, -1, 3, 0.2)
    highs: tuple[float, float, float, float] = (6, 1.2, 7, 1)
    placed_logit: float = 0.5

    def features(self, detection: Detection) -> Floats:
        """`(4,)`, in the order of `lows`."""
        own = [detection.logit, detection.agreement, detection.texture_distance, 1 - detection.inside]
        return np.clip(own, self.lows, self.highs)

    def score(self, detection: Detection) -> float:
        return float(self.bias + self.features(detection) @ self.weights)

    def rejects_early(self, detection: Detection) -> bool:
        return self.score(detection) < self.refuse_below

    def accepts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        if math.isinf(detection.logit):
            detection = replace(after_fit(), logit=self.placed_logit)
        return not self.rejects_early(detection)

    def doubts(self, detection: Detection) -> bool:
        """Whether an outline that it accepts is still to be doubted."""
        return self.score(detection) < self.doubt_below
