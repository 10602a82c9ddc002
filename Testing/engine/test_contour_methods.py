"""The papers' methods from end to end, on synthetic phantoms."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
import weritas
from weritas import Case, Fit, Settings, Start
from weritas.core.cases import Outline
from weritas.features.prepared import prepare
from weritas.features.texture import FEATURE_NAMES
from weritas.geometry.view import View
from weritas.locating.locator_training import train_locator
from weritas.locating.placement import Placement
from weritas.locating.presence_training import train_presence
from weritas.phantoms import GLAND, phantom, phantom_cases, phantom_grid
from weritas.shapes.contours import Masked, outline_of
from weritas.shapes.curves import points_at
from weritas.stepping import finish

QUICK = Settings(effort=0.03, landmarks=12)


def dice(result, example):
    found, true = result.labels.masks, example.labels.masks
    return (
        2 * (found & true).sum(axis=(1, 2, 3)) / (found.sum(axis=(1, 2, 3)) + true.sum(axis=(1, 2, 3)))
    ).min()


def held_slices(mask):
    return np.flatnonzero(mask.any(axis=(1, 2)))


def true_placement(example):
    view = View.of(example.scan.grid)
    inside = np.argwhere(view.upright(example.labels.masks.any(axis=0))) * view.spacing
    return Placement((inside.min(axis=0) + inside.max(axis=0)) / 2, np.ptp(inside, axis=0) + view.spacing)


def prepared(example, model):
    return finish(prepare(example.scan, model.card.plane, model.scales))


def once(work):
    outcomes = []

    def remembered(*arguments):
        outcomes[:] = outcomes or [work(*arguments)]
        return outcomes[0]

    return remembered


@pytest.fixture(scope="module")
def slice_model_of(slice_cases):
    # These two take longest, and are the same for every method.
    finder = {"train_locator": once(train_locator), "train_presence": once(train_presence)}

    @cache
    def model(method, jobs=1, **settings):
        with patch.multiple("weritas.training.train", **finder):
            return weritas.train(slice_cases, method=method, settings=replace(QUICK, **settings), jobs=jobs)

    return model


@pytest.fixture(scope="module")
def stack_model(volume_cases):
    return weritas.train(volume_cases, method="weritas+knn", settings=QUICK, jobs=1)


@pytest.mark.parametrize(
    ("method", "as_written"),
    [
        ("profile+forest", False),
        ("intensity", False),
        ("mantra", False),
        ("weritas", False),
        ("profile+knn", True),
        ("weritas", True),
    ],
)
def test_each_method_finds_the_boundary_after_saving(
    slice_model_of, unseen_slice, tmp_path, method, as_written
):
    weritas.save_model(slice_model_of(method, as_written=as_written), tmp_path / "model.weritas")
    model = weritas.load_model(tmp_path / "model.weritas")
    # Started too small and to one side, the mean shape alone overlaps the organ with a Dice under 0.85.
    true = true_placement(unseen_slice)
    centre = View.of(unseen_slice.scan.grid).to_ras(true.centre + np.array([3, -4]))
    start = Start(centre=tuple(centre), size=0.8 * true.extent[1])
    assert dice(Fit(unseen_slice.scan, model, start).result(), unseen_slice) > 0.93


def test_the_search_goes_from_coarse_to_fine_and_stops_when_it_has_converged(slice_model_of, unseen_slice):
    steps = list(Fit(unseen_slice.scan, slice_model_of("profile+forest")).steps())
    searching = [step for step in steps if step.stage == "search"]
    assert [step.level for step in searching] == sorted(step.level for step in searching)
    assert {step.level for step in searching} == {0, 1, 2}
    assert 0 < searching[-1].iteration < 3
    assert "refine" in [step.stage for step in steps]


def test_settings_shape_the_model(slice_model_of):
    choices = slice_model_of(
        "weritas", levels=2, features=3, radius=3, landmarks=9
    ).outliner.feature_choices()
    assert [(choice.level, choice.landmark) for choice in choices] == list(np.ndindex(2, 9))
    assert {len(choice.names) for choice in choices} == {3}


def test_selected_features_track_the_distance_better_than_random_ones(slice_model_of):
    selected, random, plain = (
        slice_model_of(m).outliner.feature_choices() for m in ("weritas", "mantra", "intensity")
    )
    assert (
        np.mean([c.correlations[-1] for c in selected]) > np.mean([c.correlations[-1] for c in random]) + 0.05
    )
    assert {c.weights for c in random} == {(1.0,) * 5} and {c.names for c in plain} == {("intensity",)}
    for choice in selected:
        assert set(choice.names) <= set(FEATURE_NAMES) and min(choice.weights) >= 0
        assert np.diff(choice.correlations).min() > -1e-9
        best, worst = choice.trials
        assert (best.name, best.weight) == (choice.names[1], pytest.approx(choice.weights[1]))
        assert best.correlation([0, best.weight]) == pytest.approx(choice.correlations[:2])
        assert worst.correlation(worst.weight) <= best.correlation(best.weight)
    assert not slice_model_of("profile+forest").outliner.feature_choices()


def test_the_model_does_not_depend_on_the_number_of_jobs(slice_model_of, tmp_path):
    for jobs in (1, 2):
        weritas.save_model(
            slice_model_of("mantra+knn", jobs, levels=2, radius=3), tmp_path / f"{jobs}.weritas"
        )
    assert (tmp_path / "1.weritas").read_bytes() == (tmp_path / "2.weritas").read_bytes()


def test_the_papers_starts(slice_model_of):
    example = phantom(100, phantom_grid((1, 130, 120), (3.6, 1.15, 1.1), centre=(22, -25, 0)))
    matching, central = (
        slice_model_of("profile+knn", as_written=True),
        slice_model_of("weritas", as_written=True),
    )
    true = true_placement(example)
    found = finish(matching.start.locate(prepared(example, matching).raster))
    assert found.centre == pytest.approx(true.centre, abs=4)
    assert found.extent == pytest.approx(true.extent, rel=0.25)
    first = next(step for step in Fit(example.scan, central, Start(rotation=1)).steps() if step.shape)
    assert first.points.mean(axis=0) == pytest.approx([22, -25, 0], abs=3)
    assert slice_model_of("weritas").start is None


def test_placed_landmarks_are_learned_and_come_back_by_name(slice_cases, unseen_slice):
    names, turns = tuple("abcdefgh"), np.array([0, 0.08, 0.25, 0.4, 0.5, 0.6, 0.75, 0.92])

    def landmarks(example):
        view = View.of(example.scan.grid)
        ring = outline_of(Masked(view.upright(example.labels.masks[0]), view.spacing))[::-1]
        top = np.where(
            ring[:, 0] < ring[:, 0].mean(), np.abs(ring[:, 1] - ring[:, 1].mean()), np.inf
        ).argmin()
        return view.to_ras(points_at(np.roll(ring, -top, axis=0), turns))

    examples = [case.load() for case in slice_cases]
    cases = [
        Case.of(f"case{n}", replace(example, outlines=(Outline("gland", landmarks(example), names),)))
        for n, example in enumerate(examples)
    ]
    model = weritas.train(cases, method="profile", settings=Settings(effort=0.05), jobs=1)
    (outline,) = Fit(unseen_slice.scan, model).result().landmarks
    assert outline.names == names
    assert np.linalg.norm(outline.points - landmarks(unseen_slice), axis=1).max() < 4


def test_a_volume_is_outlined_outwards_from_a_middle_slice(stack_model, unseen_volume):
    fit = Fit(unseen_volume.scan, stack_model)
    refined = [step.slice for step in fit.steps() if step.stage == "refine"]
    result, true = fit.result(), held_slices(unseen_volume.labels.masks[0])
    assert dice(result, unseen_volume) > 0.92
    assert abs(refined[0] - true.mean()) < len(true) / 4
    assert set(held_slices(result.mask)) <= set(refined)
    assert len(result.landmarks) == len(held_slices(result.mask))
    assert {len(outline.points) for outline in result.landmarks} == {12}


@pytest.mark.parametrize("stretch", [0.75, 1.4])
def test_the_image_decides_where_the_organ_ends(stack_model, unseen_volume, stretch):
    true = true_placement(unseen_volume)
    wrong = replace(true, extent=true.extent * [stretch, 1, 1])
    boundary = finish(stack_model.outliner.outline(prepared(unseen_volume, stack_model), wrong))
    assert (
        abs(np.ptp(boundary.shape.points[:, 0]) - true.extent[0]) < abs(wrong.extent[0] - true.extent[0]) - 3
    )


def test_the_users_first_and_last_slice_are_binding(stack_model):
    example = phantom(100, phantom_grid(flip=(0,)))
    for first, last in ((6, 15), (9, 9)):
        result = Fit(example.scan, stack_model, Start(slices=(last, first))).result()
        assert list(held_slices(result.mask)) == list(range(first, last + 1))


def test_storage_order_and_tilt_do_not_move_the_outline(stack_model):
    grid = {"shape": (22, 90, 70), "spacing": (3.0, 1.2, 1.6), "tilt": (9, -4, 7)}
    upright = phantom(101, phantom_grid(**grid))
    shuffled = phantom(101, phantom_grid(**grid, order=(2, 0, 1), flip=(0, 2)))
    expected, found = (Fit(example.scan, stack_model).result() for example in (upright, shuffled))
    assert dice(found, shuffled) > 0.9
    np.testing.assert_allclose(found.shape.points, expected.shape.points, atol=0.05)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_several_structures(dimensions):
    cases = phantom_cases(5, dimensions=dimensions, pair=True)
    model = weritas.train(cases, method="profile+knn", settings=QUICK, jobs=1)
    unseen = phantom(100, dimensions=dimensions, pair=True)
    result = Fit(unseen.scan, model).result()
    assert dice(result, unseen) > 0.88
    assert {outline.structure for outline in result.landmarks} == {"left", "right"}
    assert len(model.shape_model.mean.parts()) == 2


def test_a_structure_in_two_pieces_gets_two_contours():
    def merged(seed):
        example = phantom(seed, pair=True)
        masks = example.labels.masks.any(axis=0, keepdims=True)
        return replace(example, labels=replace(example.labels, masks=masks, structures=GLAND))

    cases = [Case.of(f"case{seed}", merged(seed)) for seed in range(4)]
    result = Fit(merged(100).scan, weritas.train(cases, method="profile", settings=QUICK, jobs=1)).result()
    assert dice(result, merged(100)) > 0.88
