"""Training from a single case, and in stages."""

from dataclasses import replace

import numpy as np
import pytest
import weritas
from weritas import OrganNotFound, Settings, WeritasError
from weritas.evaluation import train_in_stages
from weritas.geometry.overlap import dice
from weritas.phantoms import phantom

BRIEF = Settings(effort=0.03)


def overlap(model, example):
    return dice(weritas.segment(example.scan, model).mask > 0, example.labels.masks[0])


@pytest.mark.parametrize("method", ["cascade", "intensity+knn", "profile"])
def test_one_slice_teaches_a_method_to_outline_another_patient(slice_cases, unseen_slice, method):
    model = weritas.train(slice_cases[:1], method=method, settings=BRIEF)
    assert overlap(model, unseen_slice) > 0.85
    assert model.card.knows_little


@pytest.mark.parametrize("method", ["cascade", "profile"])
def test_one_volume_teaches_a_method_to_outline_another_patient(volume_cases, unseen_volume, method):
    model = weritas.train(volume_cases[:1], method=method, settings=BRIEF)
    assert overlap(model, unseen_volume) > 0.8


def test_a_model_of_few_patients_doubts_all_and_refuses_only_what_it_cannot_read(slice_model, unseen_slice):
    little = replace(slice_model, card=replace(slice_model.card, patients=1, knows_little=True))
    flags = weritas.segment(unseen_slice.scan, little).flags
    assert flags[0].kind == "few_cases" and "only 1 patient," in flags[0].text
    other = phantom(100, dimensions=2, organ=False).scan
    with pytest.raises(OrganNotFound):
        weritas.segment(other, slice_model)
    assert {"few_cases", "unusual_scan"} <= {flag.kind for flag in weritas.segment(other, little).flags}
    with pytest.raises(WeritasError, match="blank"):
        weritas.segment(replace(other, voxels=np.ones_like(other.voxels)), little)


def test_one_patient_cannot_be_cross_validated(slice_cases):
    with pytest.raises(WeritasError, match="at least 2 patients, and these cases have 1"):
        weritas.evaluate(slice_cases[:1], folds=2)


def test_a_draft_comes_first_and_the_last_stage_is_the_usual_model(slice_cases, unseen_slice, tmp_path):
    options, told = {"method": "profile", "settings": Settings(effort=0.11)}, []
    draft, last = train_in_stages(slice_cases[:2], progress=lambda _, done: told.append(done), **options)
    assert draft.card.settings.effort < last.card.settings.effort
    assert overlap(draft, unseen_slice) > 0.85
    assert told == sorted(told)
    weritas.save_model(last, tmp_path / "last.weritas")
    weritas.save_model(weritas.train(slice_cases[:2], **options), tmp_path / "usual.weritas")
    assert (tmp_path / "last.weritas").read_bytes() == (tmp_path / "usual.weritas").read_bytes()
