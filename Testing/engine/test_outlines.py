"""Masks from landmarks placed on some slices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from weritas import Structure, WeritasError
from weritas.core.cases import Outline
from weritas.phantoms import phantom_grid
from weritas.shapes.curves import closed_curve
from weritas.shapes.outlines import labels_from_outlines, on_slices

ORGAN = [Structure("organ", 1)]
CENTRE, RADII = np.array([4.0, -3.0, 0.0]), np.array([24.0, 15.0, 20.0])


def ring(height, centre=CENTRE, count=12, scale=1.0):
    """Where an axial plane cuts the ellipsoid."""
    t = 2 * np.pi * np.arange(count) / count
    radii = scale * RADII * np.sqrt(1 - (height / RADII[2]) ** 2)
    points = np.column_stack([radii[0] * np.cos(t), radii[1] * np.sin(t), np.full(count, height)])
    return Outline("organ", points + centre)


def dice_with_ellipsoid(mask, grid, reach):
    places = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) - CENTRE
    truth = (np.linalg.norm(places / RADII, axis=-1) < 1) & (np.abs(places[..., 2]) < reach)
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


def axial(**options):
    return phantom_grid((17, 50, 70), (3, 1.1, 0.9), **options)


@given(st.integers(3, 30), st.integers(0, 1000))
def test_the_curve_is_the_periodic_spline(count, seed):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    spline = CubicSpline(np.arange(count + 1), [*points, points[0]], bc_type="periodic")
    np.testing.assert_allclose(closed_curve(points), spline(np.arange(10 * count) / 10), atol=1e-9)


@given(st.permutations([0, 1, 2]), st.sets(st.integers(0, 2)))
def test_slices_between_are_interpolated_however_the_scan_is_stored(order, flip):
    grid = axial(order=order, flip=sorted(flip))
    mask = labels_from_outlines([ring(z) for z in (18, -18, -9, 0, 9)], grid, ORGAN).masks[0]
    assert dice_with_ellipsoid(mask, grid, 19) > 0.97
    assert np.moveaxis(mask, order.index(0), 0).any(axis=(1, 2)).sum() == 13


def test_start_direction_and_count_do_not_matter():
    grid = axial()
    other = Outline("organ", np.roll(ring(9, count=17).points, 6, axis=0)[::-1])
    mask = labels_from_outlines([ring(-9), ring(0), other], grid, ORGAN).masks[0]
    assert dice_with_ellipsoid(mask, grid, 10) > 0.98


def test_outlines_that_do_not_overlap_leave_no_slice_empty():
    outlines = [ring(-12, (-20, -10, 0), scale=0.02), ring(12, (20, 10, 0), scale=0.1)]
    mask = labels_from_outlines(outlines, axial(), ORGAN).masks[0]
    assert np.flatnonzero(mask.any(axis=(1, 2))).tolist() == list(range(4, 13))


def test_two_pieces_stay_apart():
    outlines = [ring(z, (x, 0, 0), scale=0.3) for z in (-9, 9) for x in (-18, 18)]
    middle = labels_from_outlines(outlines, axial(), ORGAN).masks[0, 8]
    assert middle[:, :30].sum() == middle[:, 40:].sum() > 50
    assert not middle[:, 30:40].any()


def test_outlines_drawn_along_the_patients_axes_fill_an_oblique_scan():
    grid = axial(tilt=(18, 0, 5))
    mask = labels_from_outlines([ring(z) for z in (-18, -12, -4, 4, 12, 18)], grid, ORGAN).masks[0]
    assert dice_with_ellipsoid(mask, grid, 19.5) > 0.96


def test_outlines_in_another_plane_than_the_acquired_one():
    grid = phantom_grid((25, 50, 50), (2.5, 1, 1), tilt=(0, 90, 0), centre=(0, 0, 0.5))
    mask = labels_from_outlines([ring(z) for z in (-18, -12, -4, 4, 12, 18)], grid, ORGAN).masks[0]
    assert dice_with_ellipsoid(mask, grid, 18.5) > 0.96


def test_one_list_is_split_into_its_slices():
    rings = [ring(z).points for z in (-9, 0, 3)]
    closed_again = Outline("organ", np.concatenate([*rings[:2], rings[2], rings[2][:1]]))
    split = on_slices([closed_again], axial())
    assert len(split) == 3
    for outline, points in zip(split, rings, strict=True):
        np.testing.assert_allclose(outline.points, points)


@pytest.mark.parametrize(
    ("points", "grid", "cause"),
    [
        (ring(0).points[:2], axial(), "fewer than 3"),
        (np.random.default_rng(0).normal(0, 12, (15, 3)), axial(), "parallel slices"),
        (np.random.default_rng(0).normal(0, 12, (15, 3)), phantom_grid((1, 50, 50)), "plane of the image"),
    ],
)
def test_points_that_outline_nothing_are_refused(points, grid, cause):
    with pytest.raises(WeritasError, match=cause):
        labels_from_outlines([Outline("organ", points)], grid, ORGAN)
