"""Grids, views and rasters."""

from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from weritas.features.patches import PatchSource, terms
from weritas.geometry.grid import Grid
from weritas.geometry.raster import Raster
from weritas.geometry.view import View, acquired_plane
from weritas.phantoms import phantom_grid

grids = st.builds(
    lambda tilt, order, flip: phantom_grid((4, 6, 7), (3.0, 0.9, 0.8), tilt=tilt, order=order, flip=flip),
    st.tuples(*[st.floats(-20, 20)] * 3),
    st.sampled_from(list(permutations(range(3)))),
    st.sets(st.integers(0, 2)).map(tuple),
)


@given(grids)
def test_a_grid_agrees_with_itk(grid):
    origin, spacing, direction = grid.to_lps()
    image = sitk.Image(grid.shape[::-1], sitk.sitkUInt8)
    image.SetOrigin(origin), image.SetSpacing(spacing), image.SetDirection(direction)
    left, posterior, superior = image.TransformIndexToPhysicalPoint((3, 2, 1))
    assert grid.to_ras([1, 2, 3]) == pytest.approx([-left, -posterior, superior])
    assert Grid.from_lps(image.GetSize(), origin, spacing, direction).matches(grid)


@given(grids)
def test_a_view_is_upright_however_the_scan_is_stored(grid):
    view = View.of(grid)
    assert (view.plane, view.shape) == ("axial", (4, 6, 7))
    positions = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    right, anterior, superior = (view.upright(positions[..., axis]) for axis in range(3))
    assert (np.diff(superior, axis=0) > 0).all()
    assert (np.diff(anterior, axis=1) < 0).all()
    assert (np.diff(right, axis=2) < 0).all()
    point = np.array([1, 2, 3]) * view.spacing
    assert view.to_ras(point) == pytest.approx([right[1, 2, 3], anterior[1, 2, 3], superior[1, 2, 3]])
    assert view.from_ras(view.to_ras(point)) == pytest.approx(point)


@pytest.mark.parametrize(
    ("sides", "plane"),
    [((0.5, 0.5, 3), "axial"), ((1.5, 1.5, 1.1), "axial"), ((3, 0.5, 0.5), "sagittal"), ((1, 1, 1), None)],
)
def test_the_acquired_plane_is_across_the_odd_axis(sides, plane):
    assert acquired_plane(Grid((5, 5, 5), np.diag([*sides, 1]))) == plane


@given(st.floats(0.4, 3))
def test_resampling_keeps_things_in_place(spacing):
    rows, columns = np.indices((60, 50)) * np.array([1.0, 1.5])[:, None, None]
    ramp = Raster(2 * rows - columns, np.zeros(2), np.array([1.0, 1.5]))
    part = ramp.resampled(spacing, np.array([[10.0, 10], [45, 60]]))
    assert part.sample(np.array([[30.0, 33]])) == pytest.approx([27], abs=0.3)


def test_blurring_matches_scipy_away_from_the_edge():
    values = np.random.default_rng(0).normal(size=(60, 70))
    blurred = Raster(values, np.zeros(2), np.array([1.0, 0.5])).blurred(2.0)
    expected = ndimage.gaussian_filter(values, (2, 4), truncate=5)
    assert blurred[25:35, 25:45] == pytest.approx(expected[25:35, 25:45], abs=1e-4)


def test_patches_read_the_nearest_voxel_and_zero_outside():
    values = np.random.default_rng(0).uniform(1, 3, (9, 8))
    source = PatchSource.of(Raster(values, np.array([10.0, 20]), np.full(2, 2.0)), 2.0)
    quarter_turn = np.array([[[14.2, 25.9], [0, 2], [-2, 0]]])
    patch = source.read(quarter_turn, terms(np.array([[0, 0], [1, 0], [0, 1], [0, 50]])))
    assert patch[0] == pytest.approx([values[2, 3], values[2, 4], values[1, 3], 0], abs=0.02)
