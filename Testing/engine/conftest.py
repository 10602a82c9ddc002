"""Synthetic cases, and small models trained on them. Each is made once, when a test first asks for it."""

from functools import cache

import pytest
import weritas
from weritas.phantoms import phantom, phantom_cases

QUICK = weritas.Settings(effort=0.1)


@pytest.fixture(scope="session")
def volume_cases():
    return phantom_cases(6)


@pytest.fixture(scope="session")
def slice_cases():
    return phantom_cases(10, dimensions=2)


@pytest.fixture(scope="session")
def pair_slice_cases():
    """Slices with two structures, "left" and "right"."""
    return phantom_cases(10, dimensions=2, pair=True)


@pytest.fixture(scope="session")
def unseen_volume():
    return phantom(100)


@pytest.fixture(scope="session")
def unseen_slice():
    return phantom(100, dimensions=2)


@pytest.fixture(scope="session")
def volume_dataset(tmp_path_factory):
    """A folder that holds `volume_cases`. Copy it before changing it."""
    from weritas.formats.phantom_dataset import write_phantom_dataset

    return write_phantom_dataset(tmp_path_factory.mktemp("volumes"), 6)


@pytest.fixture(scope="session")
def slice_dataset(tmp_path_factory):
    """A folder that holds `slice_cases`. Copy it before changing it."""
    from weritas.formats.phantom_dataset import write_phantom_dataset

    return write_phantom_dataset(tmp_path_factory.mktemp("slices"), 10, dimensions=2)


@pytest.fixture(scope="session")
def trained(volume_cases, slice_cases):
    """`trained(method, dimensions=3)` gives a small model of the phantoms' gland."""

    @cache
    def model(method, dimensions):
        cases = volume_cases if dimensions == 3 else slice_cases
        return weritas.train(cases, method=method, settings=QUICK, jobs=1)

    return lambda method="cascade", dimensions=3: model(method, dimensions)


@pytest.fixture(scope="session")
def volume_model(trained):
    return trained("cascade", 3)


@pytest.fixture(scope="session")
def slice_model(trained):
    return trained("cascade", 2)
