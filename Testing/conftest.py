"""Fixtures that every suite shares."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

# As the command line has it: quicker, and sums round alike in every process. numpy is not yet loaded.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, which is not part of the project."""
    folder = Path(os.environ.get("WERITAS_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real scans are absent; set WERITAS_DATA to their folder")
    return folder
