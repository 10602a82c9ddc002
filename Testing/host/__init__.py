"""A stand-in for the 3D Slicer desktop application, for tests and benchmarks. It is not shipped.

MRML, markups and slice views are Slicer's own, from slicer-core. The rest imitates the application.
"""

import functools
import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
MODULE_FOLDERS = (REPOSITORY / "WeritasSegment", REPOSITORY / "WeritasTrain")


@functools.cache
def start(*, window=False):
    """Start the application, once in a process. Afterwards `qt`, `ctk` and `slicer.app` exist."""
    if not window:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from host.desktop import Desktop

    return Desktop(testing=not window)
