"""Outlining with `cascade`: what must not change the result, refusal, starts and corrections."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import weritas
from weritas import Case, Example, Fit, Grid, OrganNotFound, Scan, Settings, Start, WeritasError
from weritas.evaluation.boundaries import distances_to_shape
from weritas.evaluation.metrics import dice
from weritas.phantoms import phantom, phantom_cases, phantom_grid
from weritas.shapes.crossings import crossing_points

FIXTURES = Path(__file__).parents[1] / "fixtures"


def window(example, first, stop):
    """The example between two array indices, padded with zeros where they lie outside it."""
    grid = example.scan.grid
    widths = np.column_stack([np.maximum(-np.array(first), 0), np.maximum(np.subtract(stop, grid.shape), 0)])
    box = tuple(slice(max(a, 0), b) for a, b in zip(first, stop, strict=True))
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, 3] = grid.to_ras(first)
    voxels = np.pad(example.scan.voxels[box], widths)
    moved = Grid(voxels.shape, matrix)
    masks = np.array([np.pad(mask[box], widths) for mask in example.labels.masks])
    return Example(Scan(voxels, moved), replace(example.labels, masks=masks, grid=moved))


@pytest.fixture(scope="module")
def fit(volume_model, unseen_volume):
    return Fit(unseen_volume.scan, volume_model)


def test_the_surface_is_accurate_closed_and_free_of_crossings(fit, unseen_volume):
    result = fit.result()
    assert dice(result.mask > 0, unseen_volume.labels.masks[0]) > 0.95
    edges = Counter((cell[n - 1], cell[n]) for cell in result.shape.faces.tolist() for n in range(3))
    assert all(count == 1 == edges[b, a] for (a, b), count in edges.items())
    assert not crossing_points(result.shape).any()
    assert (result.cut_off, result.notes) == ((), ())
    assert result.mask[result.slices_to_check[0].index].any()


def test_steps_run_coarse_to_fine_and_end_on_the_result(volume_model, unseen_volume, fit):
    steps = list(Fit(unseen_volume.scan, volume_model).steps())
    assert list(dict.fromkeys(s.stage for s in steps)) == ["prepare", "locate", "search", "refine", "fill"]
    levels = [step.level for step in steps if step.stage == "search"]
    assert levels == sorted(levels)
    assert levels[-1] > 0
    assert np.array_equal(steps[-1].points, fit.result().shape.points)


def test_padding_and_intensity_scale_change_nothing(fit, volume_model, unseen_volume):
    padded = window(unseen_volume, (-3, -40, -5), (25, 80, 130)).scan
    mask = weritas.segment(replace(padded, voxels=padded.voxels * 1e-3 - 7), volume_model).mask
    assert dice(mask[3:21, 40:112, 5:85] > 0, fit.result().mask > 0) > 0.995
    assert mask.sum() == mask[3:21, 40:112, 5:85].sum()


@pytest.mark.parametrize(
    "grid",
    [
        phantom_grid(tilt=(12, -6, 8), order=(2, 0, 1), flip=(0, 2)),
        phantom_grid((30, 150, 160), (2.4, 0.7, 0.7)),
        phantom_grid((24, 130, 140), centre=(45, -35, 8)),
    ],
    ids=["oblique and permuted", "fine", "off centre"],
)
def test_other_grids_give_the_same_organ(volume_model, grid):
    example = phantom(100, grid)
    assert dice(weritas.segment(example.scan, volume_model).mask > 0, example.labels.masks[0]) > 0.94


def test_a_cut_off_organ_is_measured_and_marked(volume_model, unseen_volume):
    slices = np.flatnonzero(unseen_volume.labels.masks[0].any(axis=(1, 2)))
    cut = window(unseen_volume, (0, 0, 0), (slices[-3], 72, 80))
    result = weritas.segment(cut.scan, volume_model)
    assert result.cut_off == (volume_model.card.structures[0].name,)
    assert dice(result.mask > 0, cut.labels.masks[0]) > 0.93


def test_noise_and_a_crop_beside_the_organ_are_refused(volume_model, unseen_volume):
    scan = unseen_volume.scan
    edge = np.flatnonzero(unseen_volume.labels.masks[0].any(axis=(0, 1)))[0]
    noise = replace(scan, voxels=np.random.default_rng(0).random(scan.grid.shape))
    for other in (noise, window(unseen_volume, (0, 0, 0), (18, 72, edge)).scan):
        with pytest.raises(OrganNotFound, match="Nothing in the scan looks like"):
            weritas.segment(other, volume_model)


@pytest.mark.parametrize("start", [Start(size=45), Start(rotation=1), Start(slices=(4, 12))])
def test_a_start_without_a_centre_leaves_the_refusal_on(volume_model, unseen_volume, start):
    noise = replace(unseen_volume.scan, voxels=np.random.default_rng(0).random(unseen_volume.scan.grid.shape))
    with pytest.raises(OrganNotFound):
        weritas.segment(noise, volume_model, start=start)
    forced = weritas.segment(noise, volume_model, start=replace(start, centre=(0, 0, 0)))
    assert forced.doubtful and forced.flags[0].kind == "refusal_overridden"


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3.6, 1, 1)])
def test_a_voxel_size_of_exactly_one_is_doubted(volume_model, spacing):
    scan = phantom(100, phantom_grid((round(64 / spacing[0]), 100, 104), spacing)).scan
    assert "voxel_size" in [flag.kind for flag in weritas.segment(scan, volume_model).flags]
    at_one = replace(volume_model, scales=replace(volume_model.scales, pixel=1.0))
    assert "voxel_size" not in [flag.kind for flag in weritas.segment(scan, at_one).flags]


def test_a_path_or_an_itk_image_stands_for_a_scan(volume_model, volume_dataset, tmp_path):
    path = volume_dataset / "images/phantom00.nii.gz"
    expected = weritas.segment(weritas.read_image(path), volume_model)
    for scan in (path, str(path), sitk.ReadImage(path)):
        assert np.array_equal(Fit(scan, volume_model).result().mask, expected.mask)
    weritas.write_result(expected, weritas.read_image(path), tmp_path / "mask.nii.gz")
    assert weritas.measure(tmp_path / "mask.nii.gz")[0].size == pytest.approx(expected.measurements[0].size)
    for wrong in (lambda: Fit(expected.mask), lambda: Fit(path, 3), lambda: weritas.measure(expected.mask)):
        with pytest.raises(WeritasError, match=r"not (ndarray|int)"):
            wrong()


def test_a_click_changes_a_structure_that_is_kept_or_named():
    model, example = weritas.load_model(FIXTURES / "model_pair_v1_deep.weritas"), phantom(100, pair=True)
    both = weritas.segment(example.scan, model)
    left, right = both.shape.parts()
    click = right.points[right.points[:, 0].argmin()]
    alone = weritas.segment(example.scan, model, points=[click], structures=["left"])
    named = weritas.segment(example.scan, model, corrections=[weritas.Correction(tuple(click), "Left")])
    for result in (alone, named):
        assert result.corrections[0].structure == "left"
        misses = [distances_to_shape(click[None], own)[0] for own in (result.shape.parts()[0], left)]
        assert misses[0] < 1 < 5 < misses[1]
    assert weritas.segment(example.scan, model, structures=["right"]).confidence == both.confidences[1]
    with pytest.raises(WeritasError, match="not being outlined"):
        Fit(example.scan, model, structures=["left"]).result((), [weritas.Correction(tuple(click), "right")])


def test_a_start_or_a_point_overrides_the_refusal_and_taking_it_away_restores_it(volume_model, unseen_volume):
    noise = replace(unseen_volume.scan, voxels=np.random.default_rng(0).random(unseen_volume.scan.grid.shape))
    assert "Check the outline" in weritas.segment(noise, volume_model, start=Start((0, 0, 0))).notes[0]
    fit = Fit(noise, volume_model)
    assert fit.result([[10, 5, 0]]).mask.any()
    with pytest.raises(OrganNotFound):
        fit.result()


def test_thick_slices_in_another_plane_are_refused_by_name(volume_model):
    with pytest.raises(OrganNotFound, match="sagittal, but the model learned from axial"):
        weritas.segment(phantom(100, phantom_grid((60, 60, 20), (1, 1, 4))).scan, volume_model)


@pytest.mark.parametrize("flip", [(), (0,)])
def test_the_users_first_and_last_slice_are_binding(volume_model, flip):
    example = phantom(100, phantom_grid(flip=flip))
    first, *_, last = np.flatnonzero(example.labels.masks[0].any(axis=(1, 2)))
    result = weritas.segment(example.scan, volume_model, start=Start(slices=(first + 2, last + 1)))
    assert np.flatnonzero(result.mask.any(axis=(1, 2))).tolist() == list(range(first + 2, last + 2))


def test_the_placed_mean_has_the_users_centre_and_width(volume_model, unseen_volume):
    points = volume_model.placed_mean(unseen_volume.scan, Start((5, -8, 3), 30)).points
    assert (points.min(axis=0) + points.max(axis=0)) / 2 == pytest.approx([5, -8, 3], abs=0.01)
    assert np.ptp(points[:, 0]) == pytest.approx(30, rel=0.03)


@pytest.mark.parametrize(
    ("points", "complaint"),
    [([[900, 0, 0]], "outside the scan"), ([[np.nan, 0, 0]], "outside the scan"), ([[1, 2]], "shape")],
)
def test_bad_points_are_named(fit, points, complaint):
    with pytest.raises(WeritasError, match=complaint):
        fit.result(points)


def test_a_blank_scan_and_the_wrong_kind_of_scan_are_named(volume_model, unseen_volume, unseen_slice):
    with pytest.raises(WeritasError, match="blank"):
        weritas.segment(replace(unseen_volume.scan, voxels=np.ones((18, 72, 80))), volume_model)
    with pytest.raises(WeritasError, match="single slice, but the model outlines a volume"):
        weritas.segment(unseen_slice.scan, volume_model)


def test_left_and_right_keep_their_sides_and_never_overlap(pair_slice_cases):
    model = weritas.train(pair_slice_cases, settings=Settings(effort=0.1), jobs=1)
    assert model.outliner.regressor.mirror.partners == (1, 0)
    example = phantom(100, dimensions=2, pair=True)
    fit = Fit(example.scan, model)
    assert min(map(dice, fit.result().labels.masks, example.labels.masks)) > 0.9
    left, right = (part.points for part in fit.result().shape.parts())
    pushed = fit.result([(left[left[:, 0].argmax()] + right[right[:, 0].argmin()]) / 2]).labels.masks
    assert not (pushed[0] & pushed[1]).any()


def test_an_organ_with_lopsided_surroundings_is_not_mirrored():
    def lopsided(example):
        voxels = example.scan.voxels.astype(float)
        voxels[..., : voxels.shape[2] // 2][~example.labels.masks[0][..., : voxels.shape[2] // 2]] *= 6
        return replace(example, scan=replace(example.scan, voxels=voxels))

    cases = [Case.of(case.name, lopsided(case.load())) for case in phantom_cases(6, dimensions=2)]
    assert weritas.train(cases, settings=Settings(effort=0.01)).outliner.regressor.mirror is None
