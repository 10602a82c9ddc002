"""A presence rule that was learned: one score, by logistic regression on a detection's features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Floats
from weritas.locating.presence import Detection, Ranking

_EARLY_MARGIN = 1.5  # the most by which an outline is likely to raise the score


@dataclass(frozen=True)
class ScoreRule(Ranking):
    """The score is the log odds that a box holds the organ, in a scan that can be outlined.

    Attributes:
        weights: of the `features`. A rule with only the first four judges before the fit, and not again.
        refuse_below, doubt_below: scores.
        lows, highs: the limits of the features. Beyond them one says no more, so it cannot outvote the rest.
        placed_logit: stands in for the locator's where the user placed the box.
    """

    weights: tuple[float, ...]
    bias: float
    refuse_below: float
    doubt_below: float
    lows: tuple[float, ...] = (-4, -1, 3, 0.2, -4, 10)
    highs: tuple[float, ...] = (6, 1.2, 7, 1, 6, 18)
    placed_logit: float = 0.5

    def __post_init__(self) -> None:
        if not (len(self.weights) in (4, 6) and len(self.weights) == len(self.lows) == len(self.highs)):
            raise ValueError("the score's weights do not fit its features")

    def features(self, detection: Detection) -> Floats:
        """The locator's logit, the agreement, the texture distance and the fraction outside the scan.

        Then the logit round the outline, and the points of Dice that the fit expects to have lost.
        """
        own = [detection.logit, detection.agreement, detection.texture_distance, 1 - detection.inside]
        own += [detection.logit if detection.outline_logit is None else detection.outline_logit]
        own += [100 * (1 - detection.implied_dice)]
        return np.clip(own[: len(self.weights)], self.lows, self.highs)

    def score(self, detection: Detection) -> float:
        return float(self.bias + self.features(detection) @ self.weights)

    def rejects_early(self, detection: Detection) -> bool:
        return self.score(detection) < self.refuse_below - _EARLY_MARGIN * self._judges_outline

    def accepts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        if math.isinf(detection.logit):
            detection = replace(after_fit(), logit=self.placed_logit)
        elif self._judges_outline:
            detection = after_fit()
        return self.score(detection) >= self.refuse_below

    def doubts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        """Whether a scan that it accepts is unusual. What confidence is low is for a calibration to say."""
        judged = replace(after_fit(), implied_dice=1) if self._judges_outline else detection
        return self.score(judged) < self.doubt_below

    @property
    def _judges_outline(self) -> bool:
        return len(self.weights) > 4
