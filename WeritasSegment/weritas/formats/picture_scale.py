"""Slicer sizes a JPEG or TIFF by its print resolution, where we count pixels. Files are in Slicer's scale."""

from dataclasses import replace

import numpy as np

from weritas.arrays import Floats
from weritas.core.scan import Scan
from weritas.formats.names import suffix
from weritas.geometry.grid import Grid


def slicer_scale(scan: Scan | None) -> Floats:
    """`(3,)`: RAS positions in Slicer over ours."""
    if not (scan and scan.source and suffix(scan.source.path) in (".jpg", ".jpeg", ".tif", ".tiff")):
        return np.ones(3)
    from PIL import Image

    with Image.open(scan.source.path) as picture:
        if tags := getattr(picture, "tag_v2", None):
            length, dots = {2: 25.4, 3: 10}.get(tags.get(296)), (tags.get(282, 0), tags.get(283, 0))
        else:
            length = {1: 25.4, 2: 10}.get(picture.info.get("jfif_unit", 0))
            dots = picture.info.get("jfif_density", (0, 0))
    return np.array([*(length / float(d) if length and d > 0 else 1 for d in dots), 1])


def grid_in_slicer(scan: Scan) -> Grid:
    """Where Slicer puts the scan, so that a picture's mask lands on it there."""
    return replace(scan.grid, ijk_to_ras=scan.grid.ijk_to_ras * [*slicer_scale(scan), 1])
