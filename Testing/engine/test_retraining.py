"""Going on from an earlier model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from weritas import Case, Example, Settings, WeritasError
from weritas.core.cases import Outline
from weritas.geometry.overlap import dice
from weritas.phantoms import phantom, phantom_cases, phantom_grid
from weritas.training.fingerprints import fingerprint
from weritas.training.reuse import can_go_on_from, read_cases, training_fraction

FIXTURES = Path(__file__).parents[1] / "fixtures"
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
    assert (earlier.card.retrained, model.card.retrained) == (False, True)
    weritas.save_model(earlier, tmp_path / "after.weritas")
    assert (tmp_path / "before.weritas").read_bytes() == (tmp_path / "after.weritas").read_bytes()


def test_a_model_of_something_else_is_refused(slice_model, pair_slice_cases, volume_cases):
    for cases, difference in ((pair_slice_cases, "structures"), (volume_cases, "dimensions")):
        with pytest.raises(WeritasError, match=f"cannot go on.*{difference}"):
            weritas.train(cases, settings=BRIEF, earlier=slice_model)


def mended(case):
    """The case with one voxel more in its mask."""
    example = case.load()
    masks = example.labels.masks.copy()
    masks.flat[masks.argmax() - 1] = True
    return Case.of(case.name, replace(example, labels=replace(example.labels, masks=masks)))


@pytest.mark.parametrize(
    ("change", "fraction", "goes_on"),
    [
        (lambda old, new: old, 0.15, False),
        (
            lambda old, new: [replace(case, name="other") for case in [*new[:2], *old[::-1]]],
            0.15 + 2 / 12,
            True,
        ),
        (lambda old, new: old[1:] + new[:3], 0.15 + 3 / 12, False),
        (lambda old, new: [mended(old[0]), *old[1:], *new[:2]], 0.15 + 3 / 12, False),
        (lambda old, new: new, 1, False),
    ],
    ids=["same", "added and renamed", "one left out", "one mended", "fewer, all new"],
)
def test_what_counts_is_which_cases_are_new_or_changed(slice_model, slice_cases, change, fraction, goes_on):
    cases = change(slice_cases, phantom_cases(3, first_seed=50, dimensions=2))
    assert training_fraction(slice_model, read_cases(cases)[1]) == pytest.approx(fraction)
    assert can_go_on_from(slice_model, cases) == goes_on


def test_every_case_is_new_to_a_model_without_fingerprints(slice_cases):
    released = weritas.load_model(FIXTURES / "model_v1_weritas_knn_slices.weritas")
    assert training_fraction(released, read_cases(slice_cases)[1]) == 1
    assert not can_go_on_from(released, slice_cases)


def test_wholly_new_cases_train_for_longer_than_known_ones(slice_model, slice_cases):
    def reports(cases):
        told = []
        weritas.train(
            cases, settings=Settings(effort=0.02), earlier=slice_model, progress=lambda *a: told.append(a)
        )
        return sum(task == "Learning the boundary" for task, _ in told)

    assert reports(phantom_cases(3, first_seed=50, dimensions=2)) > 2 * reports(slice_cases[:3])


@pytest.mark.parametrize(("order", "flip"), [((0, 2, 1), (1,)), ((2, 1, 0), (0, 2))])
def test_a_fingerprint_survives_another_axis_order_and_intensity_scale(unseen_volume, order, flip):
    stored = phantom(100, phantom_grid(order=order, flip=flip))
    brighter = replace(stored, scan=replace(stored.scan, voxels=2 * stored.scan.voxels))
    assert fingerprint(brighter) == fingerprint(unseen_volume)


def test_a_fingerprint_notices_a_landmark_that_moved_or_a_mended_voxel_size(unseen_slice):
    points = np.array([[20.0, 0, 0], [0, 15, 0], [-20, 0, 0], [0, -15, 0]])
    marked = [replace(unseen_slice, outlines=(Outline("gland", points + shift),)) for shift in (0, 1e-9, 0.1)]
    grid = phantom_grid(unseen_slice.scan.grid.shape, (3.6, 1, 1))
    resized = Example(replace(unseen_slice.scan, grid=grid), replace(unseen_slice.labels, grid=grid))
    first, same, *others = map(fingerprint, [*marked, unseen_slice, resized])
    assert first == same
    assert len({first, *others}) == 4
