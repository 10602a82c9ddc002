"""Models that a release saved give the masks and verdicts that they gave then.

The fixtures learned from synthetic phantoms. Those of version 1 have rounded weights, to pack small.
"""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from released_trials import LOW_CONFIDENCE, answers, arithmetic, record_of
from weritas.geometry.overlap import dice

MODELS = sorted((Path(__file__).parents[1] / "fixtures").glob("model_*.weritas"))
VERSION_1_TYPES = """Accuracy Branch Card CascadeOutliner DiscScorer End Forest Gaussians Landmarks Locator
Mirror Model Neighbours Network PaperStart Presence ProfileScorer Refiner Regions Regressor Scales Settings
Shape ShapeModel SliceModel SliceOutliner StackOutliner Structure Track UNet"""
# Other rounding is amplified where a search has nothing to hold on to. On a CPU without fused multiply-add
# the worst trial moved 3.4% of its voxels and 0.004 of its confidence, and most moved under 0.1%.
MOST_MOVED, USUALLY_MOVED, MOST_CONFIDENCE_CHANGE = 0.08, 0.003, 0.01
LEAST_CORRECTED_DICE = 0.95


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_released_model_answers_as_it_did(path):
    recorded_with, recorded = record_of(path)
    exact, found, moved = recorded_with == arithmetic(), answers(path), []
    assert found.keys() == recorded.keys()
    for trial, (masks, verdict) in found.items():
        old_masks, old = recorded[trial]
        assert verdict.pop("scan") == pytest.approx(old.pop("scan"), rel=1e-6), "the phantoms have changed"
        assert verdict["refused"] == old["refused"], trial
        if old["refused"]:
            continue
        if trial.endswith("with a click"):
            # A correction is no part of a model, and improves. It must still override a refusal, and no more.
            assert verdict["overridden"] == old["overridden"], trial
            assert trial.startswith("no organ") or dice(masks, old_masks) > LEAST_CORRECTED_DICE, trial
            continue
        moved.append(np.count_nonzero(masks != old_masks) / np.count_nonzero(old_masks))
        assert moved[-1] <= (0 if exact else MOST_MOVED), trial
        confidence, tolerance = old.pop("confidence"), 1e-6 if exact else MOST_CONFIDENCE_CHANGE
        assert verdict["confidence"] == pytest.approx(confidence, abs=tolerance), trial
        if not exact:  # Rounding may reorder the slices, end an organ a slice sooner, or tip a close verdict.
            del old["slices_to_check"]
            if masks.shape[1] > 1:
                del old["landmarks"]
            if abs(confidence - LOW_CONFIDENCE) < tolerance:
                del old["doubtful"]
        assert {key: verdict[key] for key in old} == old, trial
    assert np.median(moved) <= USUALLY_MOVED


def test_the_models_hold_every_type_of_version_1():
    descriptions = "".join(
        zipfile.Path(path, "model.json").read_text() for path in MODELS if "v1_" in path.name
    )
    assert set(re.findall(r'"type": "(\w+)"', descriptions)) == set(VERSION_1_TYPES.split())
    for variant in ('"deep": true', '"as_written": true', '"template": null', '"side": -1', '"hilum"'):
        assert variant in descriptions


def test_the_records_hold_every_kind_of_verdict():
    verdicts = [verdict for path in MODELS for _, verdict in record_of(path)[1].values()]
    for kind in ("refused", "overridden", "doubtful", "cut_off"):
        assert {bool(own[kind]) for own in verdicts if kind in own} == {True, False}
