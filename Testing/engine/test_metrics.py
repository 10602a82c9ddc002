"""The metrics, against values worked out by hand and against SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from weritas import Labels, Structure
from weritas.core.cases import Outline
from weritas.evaluation.boundaries import (
    boundary_points,
    distances_to_mask,
    distances_to_shape,
    landmark_errors,
)
from weritas.evaluation.metrics import compare, counterparts, score
from weritas.geometry.view import View
from weritas.phantoms import phantom, phantom_grid
from weritas.shapes.shape import Shape

SLICE = View.of(phantom_grid((1, 40, 50), (3.0, 2.0, 0.5)))


def box(*sides, shape=(1, 40, 50)):
    mask = np.zeros(shape, bool)
    mask[(..., *(slice(*side) for side in sides))] = True
    return mask


def test_shifted_squares_give_the_papers_metrics():
    scores = score(box((10, 20), (14, 26)), box((10, 20), (10, 20)), SLICE)
    assert scores["dice"] == pytest.approx(120 / 220)
    assert scores["overlap"] == pytest.approx(60 / 160)
    assert scores["sensitivity"] == pytest.approx(60 / 100)
    assert scores["specificity"] == pytest.approx(1840 / 1900)
    assert scores["ppv"] == pytest.approx(60 / 120)
    assert scores["hausdorff_mm"] == pytest.approx(6 * 0.5)
    assert scores["volume_error_percent"] == pytest.approx(20)


def test_the_papers_distances_run_from_result_to_truth():
    square = box((5, 10), (5, 10))
    with_more = square | box((30, 35), (5, 10))
    missed, added = score(square, with_more, SLICE), score(with_more, square, SLICE)
    assert (missed["mad_mm"], missed["hausdorff_mm"]) == (0, 0)
    assert added["hausdorff_mm"] == pytest.approx(25 * 2.0)
    assert missed["hd95_mm"] == added["hd95_mm"] > 40


def test_volumes_agree_with_simpleitk_and_with_all_pairs_of_border_voxels():
    result, truth = (phantom(seed).labels.masks[0] for seed in (0, 1))
    grid = phantom_grid()
    scores = score(result, truth, View.of(grid))
    images = [sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in (result, truth)]
    overlaps = sitk.LabelOverlapMeasuresImageFilter()
    overlaps.Execute(*images)
    assert scores["dice"] == pytest.approx(overlaps.GetDiceCoefficient())
    assert scores["overlap"] == pytest.approx(overlaps.GetJaccardCoefficient())
    borders = [grid.to_ras(np.argwhere(sitk.GetArrayFromImage(sitk.BinaryContour(i)))) for i in images]
    nearest = cdist(*borders).min(axis=1)
    assert (scores["mad_mm"], scores["hausdorff_mm"]) == pytest.approx((nearest.mean(), nearest.max()))


@given(st.permutations(range(3)), st.sets(st.integers(0, 2)))
def test_the_apex_is_at_the_foot_in_any_storage_order(order, flip):
    shape = (14, 12, 12)
    truth, result = box((2, 11), (3, 9), (3, 9), shape=shape), box((4, 12), (3, 9), (3, 9), shape=shape)
    view = View.of(phantom_grid(shape, order=order, flip=tuple(flip)))
    scores = score(*(np.flip(mask, tuple(flip)).transpose(order) for mask in (result, truth)), view)
    assert [scores[f"dice_{third}"] for third in ("apex", "mid", "base")] == pytest.approx([2 / 4, 1, 6 / 7])


def test_the_apex_is_at_the_foot_of_sagittal_slices_too():
    grid = phantom_grid((12, 20, 20), tilt=(0, 90, 0))
    heights = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))[..., 2]
    truth = np.abs(heights) < 9
    scores = score(truth & (heights > -6), truth, View.of(grid))
    assert scores["dice_apex"] < scores["dice_mid"] == scores["dice_base"] == 1


def test_an_empty_result_scores_zero_and_has_no_distances():
    scores = score(box((0, 0)), box((10, 20), (10, 20)), SLICE)
    assert scores["dice"] == scores["overlap"] == scores["sensitivity"] == 0
    assert not {"ppv", "mad_mm", "hausdorff_mm"} & scores.keys()


def test_structures_are_matched_by_name_before_value():
    truth = phantom(0, dimensions=2, pair=True).labels
    swapped = Labels(truth.masks[::-1], truth.grid, (Structure("Right", 1), Structure("Left", 2)))
    assert [scores["dice"] for scores in compare(swapped, truth).values()] == [1, 1]
    assert counterparts((Structure("2", 2), Structure("7", 7)), truth.structures) == [None, 0]
    assert counterparts((Structure("liver", 1), Structure("spleen", 2)), truth.structures) == [None, None]


def test_a_plain_mask_is_the_whole_organ_and_not_its_first_zone():
    zones = (Structure("gland", 3), Structure("pz", 1, inside="gland"), Structure("tz", 2, inside="gland"))
    assert [counterparts(zones, [Structure(str(value), value)]) for value in (1, 255, 2)] == [[0], [0], [2]]


def test_a_hollow_parent_from_a_label_image_is_scored_whole():
    masks = np.array([box((5, 35), (5, 45)), box((10, 30), (10, 40))])
    for inside in ("gland", ""):
        whole = Labels(masks, SLICE.grid, (Structure("gland", 1), Structure("zone", 2, inside=inside)))
        hollow = Labels.from_label_map(whole.label_map(), SLICE.grid, (Structure("1", 1), Structure("2", 2)))
        for pair in ((whole, hollow), (hollow, whole)):
            assert [(s["dice"], s["volume"]) for s in compare(*pair).values()] == [(1, 1200), (1, 600)]


def test_a_structure_that_nobody_outlined_is_not_scored():
    whole = phantom(0, dimensions=2, pair=True).labels
    part = Labels(
        whole.masks & [[[[True]]], [[[False]]]], whole.grid, whole.structures, unannotated=("right",)
    )
    assert list(compare(whole, part)) == list(compare(part, whole)) == ["left"]


def test_boundary_points_lie_between_inside_and_outside():
    indices = SLICE.grid.to_index(boundary_points(box((10, 20), (0, 5)), SLICE.grid))
    assert len(indices) == 30
    assert [*indices.min(axis=0), *indices.max(axis=0)] == pytest.approx([0, 9.5, -0.5, 0, 19.5, 4.5])


def test_distance_to_a_mask_counts_the_whole_of_each_face():
    points = SLICE.grid.to_ras([[0, 12.4, 19.5], [0, 12.4, 23.5], [0, 8.5, 12.3], [0, 7.5, 3.5]])
    assert distances_to_mask(points, box((10, 20), (10, 20)), SLICE.grid) == pytest.approx([0, 2, 2, 5])


def test_distance_to_a_surface_counts_the_inside_of_its_triangles():
    triangle = Shape(np.array([[0, 0, 0.0], [6, 0, 0], [0, 6, 0]]), np.array([[0, 1, 2]]), np.zeros(3, int))
    assert distances_to_shape(np.array([[2, 2, 3.0]]), triangle) == pytest.approx([3], abs=0.02)


def circle(count, radius=10.0, turn=0.0):
    angles = np.arange(count) * 2 * np.pi / count + turn
    return SLICE.to_ras(12 + radius * np.column_stack([np.cos(angles), np.sin(angles)]))


@pytest.mark.parametrize(
    ("placed", "error"),
    [(circle(48, turn=0.1), 1.0), (circle(17, turn=0.1), 0.0), (circle(48)[::-1], 0.0)],
    ids=["landmarks that slid", "a free outline", "placed the other way round"],
)
def test_landmark_error_runs_to_the_counterpart_where_there_is_one(placed, error):
    shape = Shape.from_contours([circle(48)[:, :2]]).at(circle(48))
    errors = landmark_errors([Outline("a", placed)], [Outline("a", circle(48))], shape, SLICE)
    assert errors == pytest.approx({"landmark_error_mm": error, "landmark_to_outline_mm": 0}, abs=0.03)
