"""These tests run inside the stand-in for the desktop application."""

import host
import pytest
from host import faults

# Started now, because the test files import qt and the modules' own packages.
DESKTOP = host.start()


@pytest.fixture(autouse=True)
def desktop():
    """The application with both modules loaded, no panel built yet, and an empty scene."""
    DESKTOP.load_modules()
    yield DESKTOP
    DESKTOP.reset()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    result = yield
    faults.check()
    return result
