"""The presence rule of version-1 models: thresholds that were set by hand."""

from collections.abc import Callable
from dataclasses import dataclass

from weritas.locating.presence import Detection, Ranking


@dataclass(frozen=True)
class ThresholdRule(Ranking):
    """Accepts a detection by its score, the penalised agreement; or by its logit, in typical texture.

    Attributes:
        min_score, min_logit: for those two ways. Both are lower for fewer training patients.
        early_min_score, sure_score: the scores beyond which the outline cannot change the verdict.
        min_inside: a box that has less than this within the scan is cut off.
        cut_off_margin, cut_off_slope: the logit beyond `min_logit` that any cut-off volume needs; and how
            that grows with the missing fraction.
        outside_slope, small_slope: how acceptance by logit needs more for the missing fraction, and for
            each unit of relative size below `small_size`.
        min_agreement: for acceptance by logit. It falls by `relief_slope` for each logit above
            `relief_from`, for up to `relief_span` of them.
    """

    min_score: float
    min_logit: float
    early_min_score: float = 0.0
    sure_score: float = 0.65
    min_inside: float = 0.8
    cut_off_margin: float = 0.2
    cut_off_slope: float = 3.0
    outside_slope: float = 5.0
    small_size: float = 0.75
    small_slope: float = 12.0
    min_agreement: float = -0.2
    relief_from: float = 1.0
    relief_span: float = 3.0
    relief_slope: float = 0.07

    def rejects_early(self, detection: Detection) -> bool:
        return self._misses_organ(detection) or not self._passes(detection, self.early_min_score)

    def accepts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        if self._misses_organ(detection):
            return False
        return self.penalised_agreement(detection) > self.sure_score or self._passes(
            after_fit(), self.min_score
        )

    def _misses_organ(self, detection: Detection) -> bool:
        """Whether a volume seems to end just short of the organ. Its surroundings would still agree well."""
        missing = self.min_inside - detection.inside
        needed = self.min_logit + self.cut_off_margin + self.cut_off_slope * missing
        return len(detection.placement.extent) == 3 and missing > 0 and detection.logit < needed

    def _passes(self, detection: Detection, min_score: float) -> bool:
        # An unusual or cut-off organ has its patches in unusual positions, so the logit may stand in for
        # the score. Small boxes and boxes at the edge are many, and so give more false positives.
        missing = max(self.min_inside - detection.inside, 0)
        smallness = max(self.small_size - detection.relative_size, 0)
        relief = self.relief_slope * min(max(detection.logit - self.relief_from, 0), self.relief_span)
        return self.penalised_agreement(detection) >= min_score or (
            detection.logit > self.min_logit + self.outside_slope * missing + self.small_slope * smallness
            and detection.texture_distance < self.max_texture_distance
            and detection.agreement > self.min_agreement - relief
        )
