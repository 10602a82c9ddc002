"""Going on from an earlier model."""

from dataclasses import replace

import pytest
import weritas
from weritas import Settings, WeritasError
from weritas.evaluation.metrics import dice
from weritas.phantoms import phantom, phantom_cases

BRIEF = Settings(effort=0.01)


def mean_dice(model):
    examples = [phantom(seed, dimensions=2) for seed in range(100, 104)]
    fits = [weritas.segment(example.scan, model) for example in examples]
    return sum(dice(fit.mask > 0, e.labels.masks[0]) for fit, e in zip(fits, examples, strict=True)) / 4


def test_a_brief_training_keeps_what_was_learned_and_leaves_the_earlier_model_alone(slice_model, tmp_path):
    earlier = replace(slice_model, card=replace(slice_model.card, terms="Cite us."))
    weritas.save_model(earlier, tmp_path / "before.weritas")
    cases = phantom_cases(11, dimensions=2)
    model = weritas.train(cases, settings=BRIEF, earlier=earlier)
    assert mean_dice(model) > mean_dice(earlier) - 0.02
    assert (model.card.cases, model.card.terms) == (11, "Cite us.")
    weritas.save_model(earlier, tmp_path / "after.weritas")
    assert (tmp_path / "before.weritas").read_bytes() == (tmp_path / "after.weritas").read_bytes()


def test_a_model_of_something_else_is_refused(slice_model, pair_slice_cases, volume_cases):
    for cases, difference in ((pair_slice_cases, "structures"), (volume_cases, "dimensions")):
        with pytest.raises(WeritasError, match=f"cannot go on.*{difference}"):
            weritas.train(cases, settings=BRIEF, earlier=slice_model)
