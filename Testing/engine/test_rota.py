"""Many cases take turns in a training, so that its memory stays bounded."""

import weakref
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import weritas
from weritas.geometry.overlap import dice
from weritas.phantoms import phantom, phantom_cases, slice_grid
from weritas.training.reuse import read_cases
from weritas.training_data import rota
from weritas.training_data.examples import prepared_example


class Source:
    pass


@pytest.fixture(scope="module")
def example():
    cases = phantom_cases(1)
    return prepared_example(cases[0], read_cases(cases)[0])


def test_every_case_has_an_equal_turn_and_only_those_on_duty_are_held(example, monkeypatch):
    monkeypatch.setattr(rota, "MOST_HELD", 4)
    turns, ticks, held = Counter(), [], weakref.WeakSet()
    own = rota.Rota([example] * 20, 40, lambda *_: Source(), np.random.default_rng(0))
    tick = own.following(ticks.append)
    for step in range(1, 65):
        turns.update(own.on_duty.tolist())
        held.update(map(own.source, own.on_duty))
        assert len(held) <= 2 * 4  # as scanned and softened
        tick(step / 64)
    assert len(ticks) == 64
    assert sorted(turns) == list(range(20))
    assert max(turns.values()) - min(turns.values()) <= 1


def test_a_model_learns_from_cases_that_take_turns(monkeypatch):
    monkeypatch.setattr(rota, "MOST_HELD", 3)
    model = weritas.train(phantom_cases(8, grid=slice_grid()), settings=weritas.Settings(effort=0.03))
    unseen = phantom(100, slice_grid())
    assert dice(weritas.segment(unseen.scan, model).labels.masks, unseen.labels.masks) > 0.9


def test_few_volumes_train_more_briefly_and_copies_of_one_count_once(example):
    def length(count):
        return rota.training_length([replace(example, name=str(number)) for number in range(count)])

    assert 0.5 < length(1) == length(5) < length(20) < length(40) == length(500) == 1
    assert rota.training_length([example] * 40) == length(1)
