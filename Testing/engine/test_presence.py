"""The rule that accepts or refuses a detection."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from weritas.locating.placement import Placement
from weritas.locating.presence import Detection
from weritas.locating.threshold_rule import ThresholdRule
from weritas.model_file.records import RECORDS

RULE = ThresholdRule(min_score=0.25, min_logit=0.3)
TYPICAL = Detection(Placement(np.zeros(3), np.full(3, 40.0)), 5, 1.2, 2, inside=1, relative_size=1)


@pytest.mark.parametrize(
    ("features", "accepted"),
    [
        pytest.param({"logit": 0.4}, True, id="good agreement within the scan"),
        pytest.param({"logit": 0.8, "inside": 0.5}, False, id="good agreement at the edge needs the locator"),
        pytest.param({"logit": 2.3, "inside": 0.5}, True, id="and gets it"),
        pytest.param({"agreement": -0.3}, True, id="a sure locator stands in for agreement"),
        pytest.param({"agreement": -0.5}, False, id="but not for any"),
        pytest.param({"agreement": -0.3, "texture_distance": 5}, False, id="nor in unusual tissue"),
        pytest.param({"agreement": -0.3, "relative_size": 0.3}, False, id="nor for a small box"),
    ],
)
def test_clear_cases_are_decided_before_the_fit(features, accepted):
    detection = replace(TYPICAL, **features)
    assert RULE.rejects_early(detection) != accepted
    assert RULE.accepts(detection, lambda: detection) == accepted


@pytest.mark.parametrize(("after_fit", "accepted"), [(0.7, True), (0.3, False)])
def test_a_close_case_is_decided_by_the_agreement_round_the_outline(after_fit, accepted):
    close = replace(TYPICAL, logit=0, agreement=0.5)
    assert not RULE.rejects_early(close)
    assert RULE.accepts(close, lambda: replace(close, agreement=after_fit)) == accepted


@dataclass(frozen=True)
class LogitRule:
    least: float

    def rank(self, detection):
        return detection.logit

    def rejects_early(self, detection):
        return False

    def accepts(self, detection, after_fit):
        return detection.logit > self.least


def test_another_kind_of_rule_needs_only_its_record(unseen_volume, tmp_path, monkeypatch):
    monkeypatch.setitem(RECORDS, "logit_rule", (LogitRule, "least"))
    model = weritas.load_model(Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_volumes.weritas")

    def saved(least):
        presence = replace(model.presence, rule=LogitRule(least))
        weritas.save_model(replace(model, presence=presence), tmp_path / f"{least}.weritas")
        return tmp_path / f"{least}.weritas"

    assert weritas.segment(unseen_volume.scan, saved(-100)).mask.any()
    with pytest.raises(weritas.OrganNotFound):
        weritas.segment(unseen_volume.scan, saved(100))
