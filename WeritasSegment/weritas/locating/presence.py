"""Telling a box that holds the organ from one that does not.

The locator searches thousands of places, so in any scan it finds one that looks right from afar. Here the
box is measured closely, and a rule accepts or rejects it.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.boxes import size_of
from weritas.geometry.raster import Raster
from weritas.locating.agreement import Agreement
from weritas.locating.locator import Locator
from weritas.locating.placement import Placement
from weritas.locating.texture_statistics import TextureStatistics


@dataclass(frozen=True, eq=False)
class Detection:
    """A box that may hold the organ, and its features.

    Attributes:
        logit: the locator's; infinite if the user placed the box.
        agreement: see `Agreement.score`.
        texture_distance: the Mahalanobis distance from the training scans' texture; typically about 2.
        inside: the fraction of the box that lies within the scan.
        relative_size: against a typical organ's.
        outline_logit, implied_dice: the locator's in the box round the outline, and the Dice that the fit
            expects. They are known only after the fit.
    """

    placement: Placement
    logit: float
    agreement: float
    texture_distance: float
    inside: float
    relative_size: float
    outline_logit: float | None = None
    implied_dice: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """How a rule chooses among the locator's few boxes. It decides the mask, and not the verdict.

    Attributes:
        logit_penalty: agreement lost for each logit below `sure_logit`.
        texture_penalty: agreement lost for each unit of distance beyond `max_texture_distance`.
        logits_per_score: the weight of what is left against the logit.
    """

    sure_logit: float = 4.0
    logit_penalty: float = 0.06
    max_texture_distance: float = 4.0
    texture_penalty: float = 0.1
    logits_per_score: float = 3.0

    def penalised_agreement(self, detection: Detection) -> float:
        low_logit = self.logit_penalty * max(self.sure_logit - detection.logit, 0)
        unusual = self.texture_penalty * max(detection.texture_distance - self.max_texture_distance, 0)
        return detection.agreement - low_logit - unusual

    def rank(self, detection: Detection) -> float:
        return detection.logit + self.logits_per_score * self.penalised_agreement(detection)


class PresenceRule(Protocol):
    """Decides from a detection's features. Each kind is a dataclass with its own record in the model file."""

    def rank(self, detection: Detection) -> float:
        """The higher, the likelier it is the organ."""

    def rejects_early(self, detection: Detection) -> bool:
        """Whether it is not even worth outlining."""

    def accepts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        """The verdict. `after_fit` measures again with the help of the outline, which takes time."""


@dataclass(frozen=True, eq=False)
class Presence:
    """What is measured in a box, and the rule.

    Attributes:
        texture_mean: `(statistics,)`, of the training scans.
        texture_whitening: `(statistics, statistics)`, the inverse Cholesky factor of their covariance.
        logit_margin: a candidate whose logit is so far below the best one's is not measured.
    """

    agreement: Agreement
    texture: TextureStatistics
    texture_mean: Floats
    texture_whitening: Floats
    rule: PresenceRule
    logit_margin: float = 3.0

    def measure(self, image: Raster, placement: Placement, logit: float) -> Detection:
        """The features of one box."""
        box, size = placement.box, self.agreement.task.size
        texture = self.texture.of(image, box, size)
        return Detection(
            placement,
            logit,
            self.agreement.score(image, box),
            float(np.linalg.norm(self.texture_whitening @ (texture - self.texture_mean))),
            float(np.prod(np.ptp(np.clip(box, *image.bounds), axis=0) / placement.extent)),
            float(size_of(placement.extent)) / size,
        )

    def likeliest(
        self, image: Raster, candidates: Sequence[tuple[Placement, float]]
    ) -> Generator[None, None, Detection]:
        """The best of `Locator.candidates`."""
        detections = []
        for placement, logit in candidates:
            if logit > candidates[0][1] - self.logit_margin:
                yield
                detections.append(self.measure(image, placement, logit))
        return max(detections, key=self.rule.rank)

    def after_fit(
        self, image: Raster, detection: Detection, locator: Locator, box: Floats, implied_dice: float
    ) -> Detection:
        """The features, with those of the `box` `(2, d)` round the finished outline.

        On the organ the outline stays near the locator's box, or mends it. Elsewhere it drifts to no purpose.
        """
        return replace(
            detection,
            agreement=(detection.agreement + self.agreement.score(image, box)) / 2,
            outline_logit=locator.logit_at(image, box),
            implied_dice=implied_dice,
        )
