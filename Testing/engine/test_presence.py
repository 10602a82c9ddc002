"""The rule that accepts or refuses a detection."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from scipy import ndimage
from weritas.core.labels import Structure
from weritas.locating.placement import Placement
from weritas.locating.presence import Detection
from weritas.locating.presence_training import score_rule
from weritas.locating.score_rule import ScoreRule
from weritas.locating.threshold_rule import ThresholdRule
from weritas.model_file.records import RECORDS
from weritas.phantoms import phantom, phantom_grid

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


@pytest.mark.parametrize(
    ("features", "patients", "verdict"),
    [
        pytest.param({}, 50, "accepted", id="typical"),
        pytest.param({"texture_distance": 1e9}, 50, "accepted", id="no one feature outvotes the rest"),
        pytest.param({"logit": 2, "agreement": 0.5}, 50, "doubtful", id="a weak likeness"),
        pytest.param({"logit": 2, "agreement": 0.5}, 5, "accepted", id="is usual with few patients"),
        pytest.param(
            {"logit": 2, "agreement": -0.1, "texture_distance": 6}, 50, "refused", id="other tissue"
        ),
        pytest.param(
            {"logit": -1.5, "agreement": 0.6, "implied_dice": 0.8}, 50, "refused", id="just the surroundings"
        ),
        pytest.param({"logit": 0, "agreement": -np.inf}, 5, "refused", id="outside the scan"),
    ],
)
def test_one_score_accepts_doubts_or_refuses(features, patients, verdict):
    rule, detection = score_rule(patients), replace(TYPICAL, **features)
    accepted, doubted = (judge(detection, lambda: detection) for judge in (rule.accepts, rule.doubts))
    assert ("refused" if not accepted else "doubtful" if doubted else "accepted") == verdict


@pytest.mark.parametrize(("logit", "implied_dice", "accepted"), [(1.6, 0.9, True), (-1, 0.85, False)])
def test_the_outline_decides_for_an_organ_of_unusual_build(logit, implied_dice, accepted):
    rule, unusual = score_rule(40), replace(TYPICAL, logit=2, agreement=-0.15)
    assert not rule.rejects_early(unusual)
    outlined = replace(unusual, outline_logit=logit, implied_dice=implied_dice)
    assert rule.accepts(unusual, lambda: outlined) == accepted
    assert rule.doubts(unusual, lambda: outlined)


def test_a_saved_score_of_four_features_judges_before_the_fit():
    rule = ScoreRule((1.48, 3.37, -1.16, -2.22), 2.48, 0.3, 4.05, (-4, -1, 3, 0.2), (6, 1.2, 7, 1))
    weak, wrong = (replace(TYPICAL, logit=2, agreement=agreement) for agreement in (0.7, -0.4))
    assert rule.accepts(weak, None) and rule.doubts(weak, None)
    assert rule.rejects_early(wrong) and not rule.accepts(wrong, None)


@pytest.mark.parametrize(("agreement", "accepted"), [(0.8, True), (-0.5, False)])
def test_a_box_that_the_user_placed_is_judged_round_its_outline(agreement, accepted):
    rule, placed = score_rule(50), replace(TYPICAL, logit=np.inf, agreement=0)
    assert not rule.rejects_early(placed)
    assert rule.accepts(placed, lambda: replace(placed, agreement=agreement, outline_logit=1)) == accepted


def kinds(scan, model):
    return [flag.kind for flag in weritas.segment(scan, model).flags]


@pytest.mark.parametrize(("side", "offset"), [(-1, 0), (1, -1000)])
def test_a_signal_void_beside_the_prostate_is_named(volume_model, side, offset):
    model = replace(volume_model, card=replace(volume_model.card, structures=(Structure("prostate", 1),)))
    scan = phantom(100, phantom_grid((18, 72, 112), (3.6, 1.5, 1.4))).scan
    places = scan.grid.to_ras(np.moveaxis(np.indices(scan.grid.shape), 0, -1))
    beyond = np.linalg.norm(places - (side * 52, 0, 0), axis=-1) > 22
    assert kinds(replace(scan, voxels=scan.voxels + offset), model) == []
    assert "signal_void" in kinds(replace(scan, voxels=scan.voxels * beyond + offset), model)


def test_an_unusual_scan_is_doubted_with_the_reason(volume_model, unseen_volume):
    presence = volume_model.presence
    strict = replace(volume_model, presence=replace(presence, rule=replace(presence.rule, doubt_below=99)))
    scan = unseen_volume.scan
    noise = np.random.default_rng(0).normal(0, 0.3 * scan.voxels.mean(), scan.grid.shape)
    clean, noisy = (
        weritas.segment(replace(scan, voxels=v), strict) for v in (scan.voxels, scan.voxels + noise)
    )
    assert clean.doubtful and "looks unlike" in clean.notes[0]
    assert noisy.doubtful and "noisier" in noisy.notes[0]


def test_true_millimetres_are_not_taken_for_a_lost_voxel_size(volume_model, unseen_volume):
    worked_out = phantom(100, phantom_grid((18, 100, 104), (3.6, 1.00001, 1))).scan
    assert kinds(worked_out, volume_model) == []
    scan = unseen_volume.scan
    noise = np.random.default_rng(0).normal(0, 0.1 * scan.voxels.mean(), scan.grid.shape)
    voxels = ndimage.zoom(scan.voxels + noise, scan.grid.spacing, order=1)
    assert kinds(weritas.Scan(voxels, phantom_grid(voxels.shape, (1, 1, 1))), volume_model) == []
    lost = phantom_grid(scan.grid.shape, (1, 1, 1))
    result = weritas.segment(replace(scan, grid=lost), volume_model, start=weritas.Start((0, 0, 0)))
    assert "voxel_size" in [flag.kind for flag in result.flags]


def test_a_tip_in_the_last_slice_is_not_cut_off(volume_model, unseen_volume):
    scan, sections = unseen_volume.scan, unseen_volume.labels.masks[0].sum(axis=(1, 2))
    last = np.flatnonzero(sections)[-1]
    ended = replace(scan, voxels=scan.voxels * (np.arange(len(sections)) <= last)[:, None, None])
    sections = weritas.segment(ended, volume_model).mask.sum(axis=(1, 2))
    share = sections[last] / sections.max()
    assert kinds(ended, replace(volume_model, max_edge_section=share - 0.01)) == ["cut_off"]
    assert kinds(ended, replace(volume_model, max_edge_section=share + 0.01)) == []
