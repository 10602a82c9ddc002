"""Masks that were drawn on a few slices are recognised, filled in, and scored on those slices alone."""

import pickle
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import weritas
from engine.synthetic_dicom import write_series
from hypothesis import given, settings
from hypothesis import strategies as st
from weritas import Case, Labels, Structure, read_dataset
from weritas.cli import check
from weritas.cli import compare as compare_command
from weritas.core.calibration import ErrorCalibration
from weritas.core.cases import Outline
from weritas.core.labels import on_any_of
from weritas.evaluation.folds import Fold, split
from weritas.evaluation.metrics import compare
from weritas.evaluation.report import write_report
from weritas.evaluation.workflow import evaluate_model
from weritas.formats.masks import read_labels
from weritas.formats.results import write_labels
from weritas.geometry.overlap import dice
from weritas.phantoms import phantom, phantom_grid, zoned_phantom
from weritas.shapes.drawn_slices import drawn_slices_of
from weritas.shapes.outlines import labels_on_slices
from weritas.training import filled_in, fingerprint
from weritas.training.checks import run_checks

FIVE = (0.1, 0.3, 0.5, 0.7, 0.9)
PLANS = {
    "axial": {0: FIVE},
    "from end to end": {0: (0, 0.25, 0.5, 0.75, 1)},
    "coronal": {1: FIVE},
    "sagittal": {2: FIVE},
    "crossing": {0: (0.25, 0.5, 0.75), 1: (0.5,), 2: (0.5,)},
}


def slices_of(mask, plan):
    """`plan` has, for each axis, how far through the mask each slice lies."""
    held = [np.flatnonzero(np.moveaxis(mask, axis, 0).any(axis=(1, 2))) for axis in range(3)]
    return tuple(sorted({(a, int(held[a][round(f * (len(held[a]) - 1))])) for a in plan for f in plan[a]}))


def with_masks(example, masks, structures=None):
    labels = Labels(np.array(masks), example.labels.grid, structures or example.labels.structures)
    return replace(example, labels=labels)


def drawn(example, *plans):
    """With one plan for all structures, or one for each. None leaves a structure whole."""
    masks = example.labels.masks
    wanted = [
        plan and slices_of(masks[n] if plans[1:] else masks.any(axis=0), plan) for n, plan in enumerate(plans)
    ]
    known = [on_any_of(slices, masks.shape[1:]) if slices else np.ones_like(masks[0]) for slices in wanted]
    return with_masks(example, masks & np.array(known))


def dices(example, whole):
    return [dice(*pair) for pair in zip(filled_in(example).labels.masks, whole.labels.masks, strict=True)]


def ball(shape, centre, radii):
    return np.square((np.moveaxis(np.indices(shape), 0, -1) - centre) / radii).sum(axis=-1) < 1


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_five_slices_in_any_plane_are_filled_and_stay_as_drawn(unseen_volume, plan):
    whole, sparse = unseen_volume.labels.masks[0], drawn(unseen_volume, plan)
    filled = filled_in(sparse)
    slices = filled.labels.annotated_slices["gland"]
    known = on_any_of(slices, whole.shape)
    assert set(slices) <= set(slices_of(whole, plan)) and len(slices) >= 3
    assert (filled.labels.masks[0] == whole)[known].all()
    assert dice(filled.labels.masks[0], whole) > 0.93
    assert filled_in(filled) is filled and fingerprint(filled) == fingerprint(sparse)


@pytest.mark.parametrize("seed", range(3))
def test_beside_an_outline_across_the_slices_the_filling_ends_where_that_does(seed):
    whole = phantom(seed, phantom_grid((20, 80, 80), (3.6, 1.1, 1.1)))
    sparse = drawn(whole, {0: (0.1, 0.35, 0.65, 0.9), 2: (0.5,)})
    # The user sees the gland end a slice sooner than the image and the other outlines suggest.
    last = slices_of(whole.labels.masks[0], {0: (0.9,)})[0][1]
    sparse.labels.masks[0, last + 1 :] = False
    filled = filled_in(sparse).labels
    column = filled.annotated_slices["gland"][-1][1]
    assert not filled.masks[0, last + 1 :, :, column - 1 : column + 2].any()


@pytest.mark.parametrize(
    "plan", [{2: FIVE}, {0: (0.3, 0.7), 1: (0.5,), 2: (0.5,)}], ids=["parallel", "crossing"]
)
@pytest.mark.parametrize("margin", [-2, 2])
def test_outlines_beside_the_images_edge_leave_no_fin_or_groove(plan, margin):
    grid = phantom_grid((48, 48, 48), (1, 1, 1))
    voxels = ball(grid.shape, 24, 16) + np.random.default_rng(0).normal(0, 0.1, grid.shape)
    labels = Labels(ball(grid.shape, 24, 16 + margin)[None], grid, (Structure("a", 1),))
    filled = filled_in(drawn(weritas.Example(weritas.Scan(voxels, grid), labels), plan)).labels
    for axis, index in filled.annotated_slices["a"]:
        low, own, high = (filled.masks[0].take(index + step, axis) for step in (-1, 0, 1))
        assert np.count_nonzero((own != low) & (own != high)) <= 0.01 * np.count_nonzero(own)


def test_the_image_shows_a_bulge_that_no_slice_does(unseen_volume):
    grid = phantom_grid((48, 48, 48), (1, 1, 1))
    plain, bulge = ball(grid.shape, 24, (20, 10, 10)), ball(grid.shape, (28, 24, 33), (3, 5, 4))
    voxels = (plain | bulge) + np.random.default_rng(0).normal(0, 0.1, grid.shape)
    mask = plain & on_any_of([(0, n) for n in (8, 16, 24, 32, 40)], grid.shape)
    example = weritas.Example(weritas.Scan(voxels, grid), Labels(mask[None], grid, (Structure("a", 1),)))
    assert filled_in(example).labels.masks[0][bulge & ~plain].mean() > 0.5


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    radii=st.tuples(*[st.floats(3, 7)] * 3),
    apart=st.tuples(st.integers(0, 2), st.integers(1, 6)),
    repeats=st.integers(1, 4),
    spacing=st.sampled_from([(1, 1, 1), (4, 0.6, 0.6)]),
)
def test_two_pieces_or_resampled_thick_slices_are_whole(radii, apart, repeats, spacing):
    axis, gap = apart
    one = ball((17, 17, 17), 8, radii)
    one = one.compress(np.moveaxis(one, axis, 0).any(axis=(1, 2)), axis)
    two = np.concatenate([one, np.zeros_like(one).take([0] * gap, axis), one], axis)
    for mask in (one, two):
        assert drawn_slices_of(mask.repeat(repeats, 0), np.divide(spacing, (repeats, 1, 1))) == ()


def test_slices_that_were_resampled_or_have_a_stray_dab_are_still_told(unseen_volume):
    mask, spacing = drawn(unseen_volume, PLANS["axial"]).labels.masks[0], unseen_volume.scan.grid.spacing
    slices = drawn_slices_of(mask, spacing)
    assert len(drawn_slices_of(mask.repeat(3, 0), spacing / (3, 1, 1))) == 15
    mask[slices[1][1] + 1, 30, 30:32] = True
    assert drawn_slices_of(mask, spacing) == slices


def test_five_of_seven_thick_slices_are_told_though_three_adjoin():
    slices = tuple((0, index) for index in (1, 3, 4, 5, 7))
    mask = ball((9, 40, 40), (4, 20, 20), (3.4, 15, 15)) & on_any_of(slices, (9, 40, 40))
    assert drawn_slices_of(mask, np.array([5.0, 1, 1])) == slices


def test_a_tip_is_a_drawn_slice_however_small():
    mask = ball((25, 40, 40), (12, 20, 20), (10, 15, 15)) & on_any_of(
        [(0, 7), (0, 12), (0, 17)], (25, 40, 40)
    )
    mask[[2, 22], 20, 20:22] = True
    assert drawn_slices_of(mask, np.ones(3)) == tuple((0, index) for index in (2, 7, 12, 17, 22))


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.nii.gz", None), ("a.seg.nrrd", None), ("a.dcm", "dicom-seg"), ("a.dcm", "rtstruct")],
)
def test_evenly_spaced_slices_are_no_thick_ones_in_any_format(unseen_volume, tmp_path, name, format):
    grid, slices = unseen_volume.scan.grid, tuple((0, index) for index in (5, 7, 9, 11))
    scan = weritas.read_image(
        write_series(tmp_path / "series", unseen_volume.scan.voxels.astype(np.int16), grid)[0]
    )
    labels = replace(
        unseen_volume.labels, grid=scan.grid, masks=unseen_volume.labels.masks & on_any_of(slices, grid.shape)
    )
    write_labels(labels, scan, tmp_path / name, format=format)
    read, _ = read_labels(tmp_path / name, scan)
    assert drawn_slices_of(read.masks[0], grid.spacing) == slices


def test_zones_on_other_slices_than_their_gland_are_not_taken_for_the_gland(tmp_path):
    whole = zoned_phantom(3)
    gland, zone = whole.labels.masks[:2]
    names = (Structure("prostate", 1), Structure("transition zone", 2), Structure("peripheral zone", 3))
    whole = with_masks(whole, [gland, zone, gland & ~zone], names)
    sparse = drawn(whole, {0: FIVE}, {1: FIVE}, None).labels
    saved = weritas.datasets.TrainingSet.create(tmp_path)
    saved.add(whole.scan, labels=sparse.only([0, 1]))
    saved.add(whole.scan, labels=whole.labels)
    loaded = read_dataset(tmp_path)[0].load()
    assert (loaded.labels.masks[0] == sparse.masks[0]).all() and min(dices(loaded, whole)[:2]) > 0.88


def test_each_structure_may_have_slices_of_its_own_or_be_whole():
    pair = phantom(3, pair=True)
    assert min(dices(drawn(pair, PLANS["axial"], PLANS["coronal"]), pair)) > 0.88
    mixed = filled_in(drawn(pair, None, PLANS["coronal"])).labels
    assert (mixed.masks[0] == pair.labels.masks[0]).all() and list(mixed.annotated_slices) == ["right"]


@pytest.mark.parametrize("plans", [({0: FIVE},), (None, {0: FIVE}), ({0: FIVE}, {2: FIVE})])
def test_an_inner_structure_stays_inside(plans):
    whole = zoned_phantom(3)
    whole = with_masks(whole, whole.labels.masks[:2], (Structure("gland", 1), Structure("zone", 2)))
    sparse = drawn(whole, *plans)
    gland, zone = filled_in(sparse).labels.masks
    assert min(dices(sparse, whole)) > 0.85 and not (zone & ~gland).any()


def test_parts_that_lie_back_to_back_are_filled_without_gap_or_overlap(unseen_volume):
    gland = unseen_volume.labels.masks[0]
    front = np.indices(gland.shape)[1] < np.argwhere(gland)[:, 1].mean() + 2
    halves = with_masks(
        unseen_volume, [gland & front, gland & ~front], (Structure("1", 1), Structure("2", 2))
    )
    for plan in (PLANS["axial"], PLANS["coronal"]):
        first, second = filled_in(drawn(halves, plan)).labels.masks
        alone = filled_in(drawn(unseen_volume, plan)).labels.masks[0]
        assert not (first & second).any() and dice(first | second, alone) > 0.995


def test_a_zone_painted_over_a_whole_gland_takes_its_voxels_between_the_slices_too():
    whole = zoned_phantom(3)
    gland, zone = whole.labels.masks[:2]
    painted = zone & on_any_of(slices_of(zone, {0: FIVE}), zone.shape)
    sparse = with_masks(whole, [gland & ~painted, painted], (Structure("1", 1), Structure("2", 2)))
    rest, filled = filled_in(sparse).labels.masks
    assert ((rest ^ filled) == gland).all() and dice(filled, zone) > 0.85


def test_ends_that_nobody_drew_are_round_unless_said_to_be_flat(unseen_volume):
    sparse = drawn(unseen_volume, {0: (0.25, 0.5, 0.75)})
    areas, flat = (filled_in(sparse, flat).labels.masks[0].sum(axis=(1, 2)) for flat in (False, True))
    assert (areas[areas > 0][[0, -1]] < 0.5 * areas.max()).all()
    assert np.ptp(np.flatnonzero(flat)) == np.ptp(np.flatnonzero(sparse.labels.masks[0].any(axis=(1, 2))))


@pytest.mark.parametrize(
    ("plan", "words"),
    [({0: (0.42, 0.58)}, "goes on far beyond"), *(({axis: (0.5,)}, "one slice only") for axis in range(3))],
)
def test_too_little_to_fill_stops_training_and_says_why(unseen_volume, plan, words):
    (finding,) = run_checks([Case.of("few", drawn(unseen_volume, plan))]).findings
    assert finding.stops and words in finding.text


def test_slices_drawn_at_a_slant_stop_training(unseen_volume):
    k, j, _ = np.indices(unseen_volume.scan.grid.shape)
    sheets = with_masks(unseen_volume, unseen_volume.labels.masks & ((k + j // 8) % 3 == 0))
    assert any(f.stops and "slanted" in f.text for f in run_checks([Case.of("a", sheets)]).findings)


def test_checked_cases_name_the_sparse_and_load_them_filled(volume_cases):
    sparse = drawn(volume_cases[0].load(), PLANS["axial"])
    checked = run_checks([Case.of("few", sparse), *volume_cases[1:]])
    assert checked.findings == () and list(checked.sparse) == ["few"] and len(checked.sparse["few"]) == 5
    loaded = pickle.loads(pickle.dumps(checked[0])).load()
    assert (loaded.labels.masks == filled_in(sparse).labels.masks).all()


def test_folds_of_the_users_own_learn_from_the_filled_masks_too(volume_cases):
    cases = (Case.of("few", drawn(volume_cases[0].load(), PLANS["axial"])), volume_cases[1])
    (fold,) = split(run_checks(cases), [Fold("0", cases[:1], cases[1:])])
    assert min(dices(fold.training[0].load(), volume_cases[0].load())) > 0.9
    assert fold.training[0].load().as_drawn is not None


def test_curves_in_three_planes_are_kept_by_a_training_set_as_drawn(unseen_volume, tmp_path):
    grid, angles = unseen_volume.scan.grid, np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = 20 * np.column_stack([np.cos(angles), np.sin(angles)])
    points = [np.insert(ring, axis, 0, axis=1) / grid.spacing + (9, 36, 40) for axis in range(3)]
    outlines = [Outline("gland", grid.to_ras(own)) for own in points]
    labels = labels_on_slices(outlines, grid, unseen_volume.labels.structures)
    saved = weritas.datasets.TrainingSet.create(tmp_path)
    name = saved.add(unseen_volume.scan, labels=labels)
    assert (saved.load(name).labels.masks == labels.masks).all()
    checked = run_checks(read_dataset(tmp_path))
    assert checked.sparse == {name: ((0, 9), (1, 36), (2, 40))}
    assert not any(finding.stops for finding in checked.findings)


def test_a_sparse_truth_is_scored_on_its_slices_alone_and_has_no_size(unseen_volume):
    truth = drawn(unseen_volume, PLANS["crossing"]).labels
    whole = compare(unseen_volume.labels, truth)["gland"]
    assert (whole["dice"], whole["hausdorff_mm"], whole["drawn_slices"]) == (1, 0, 5)
    assert not whole.keys() & {"true_volume", "volume_error_percent", "dice_apex"}
    shifted = replace(truth, masks=np.roll(unseen_volume.labels.masks, 2, axis=3))
    known = on_any_of(slices_of(unseen_volume.labels.masks[0], PLANS["crossing"]), truth.grid.shape)
    assert compare(shifted, truth)["gland"]["dice"] == dice(shifted.masks[0] & known, truth.masks[0])
    assert compare(truth, unseen_volume.labels)["gland"]["dice"] < 0.7  # A result may skip no slice.


def test_evaluation_says_so_and_calibrates_no_range_from_sparse_cases(volume_model, tmp_path):
    examples = [phantom(seed) for seed in (100, 101, 102)]
    cases = [
        Case.of("whole", examples[0]),
        *(Case.of(f"few{n}", drawn(examples[n], {n: FIVE})) for n in (1, 2)),
    ]
    second = [Case.of("whole", drawn(examples[0], {0: FIVE})), Case.of("few1", examples[1])]
    evaluation = evaluate_model(volume_model, cases, second_reader=second)
    assert "drawn slices alone" in evaluation.notes[0] and "few1, few2" in evaluation.notes[0]
    assert [row.get("drawn_slices") for row in evaluation.rows()] == [None, 5, 5, 5, 5]
    assert evaluation.values("second reader").tolist() == [1, 1] and evaluation.values().min() > 0.8
    held_out = [outcome.held_out["gland"] for outcome in evaluation.of()]
    assert [own.true_size is None for own in held_out] == [False, True, True]
    many = [replace(held_out[1], patient=str(number)) for number in range(20)]
    assert ErrorCalibration.learn("gland", many).size_error is None
    assert "on its drawn slices" in write_report(evaluation, tmp_path).read_text()


def test_the_commands_name_the_drawn_slices_of_a_plain_label_image(volume_dataset, tmp_path, capsys):
    folder = shutil.copytree(volume_dataset, tmp_path / "set")
    example, path = phantom(2), folder / "labels" / "phantom02.nii.gz"
    write_labels(drawn(example, {0: (0.2, 0.5, 0.8)}).labels, example.scan, path)
    first, second, third = (index for _, index in slices_of(example.labels.masks[0], {0: (0.2, 0.5, 0.8)}))
    words = f"axial {first}, {second} and {third}"
    assert check.run(folder, labels=None, phase=None, output=tmp_path / "sheet.png", force=False) == 0
    assert f"Case phantom02: {words}." in capsys.readouterr().out
    options = {"labels": None, "image": None, "as_json": False}
    assert compare_command.run(volume_dataset / "labels" / path.name, path, **options) == 0
    printed = capsys.readouterr()
    assert words in printed.err and re.search(r"Dice +1.000", printed.out)
