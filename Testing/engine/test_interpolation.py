"""The quick reading of warped lattices in training."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from weritas.geometry.raster import Raster
from weritas.training_data.interpolation import interpolated


@given(
    st.integers(0, 2**32 - 1),
    st.lists(st.integers(1, 6), min_size=2, max_size=3),
    st.sampled_from([np.int8, np.float32]),
)
def test_it_reads_as_scipy_does_also_beyond_the_edge_and_along_an_axis_of_one_voxel(seed, shape, kind):
    random, count = np.random.default_rng(seed), len(shape)
    values = random.uniform(-127, 127, shape).astype(kind)
    lattice = random.normal(size=count), random.uniform(0.5, 3, count)
    points = random.uniform(-4, 14, (count, 5, 8)).astype(np.float32)
    expected = Raster(values.astype(float), *lattice).sample(np.moveaxis(points, 0, -1))
    found = interpolated(Raster(values, *lattice), points)
    assert found.dtype == np.float32
    assert np.allclose(found, expected, atol=2e-3)
