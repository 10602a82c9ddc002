"""What a scan's header alone says against outlining it with a model."""

import numpy as np

from weritas.core.card import Card
from weritas.core.scan import Scan
from weritas.core.sequences import weighting_named
from weritas.features.prepared import Scales
from weritas.fitting.flags import Flag
from weritas.geometry.view import acquired_plane

_THICK_SLICES = 2.0  # times the pixel size: too coarse to be read in another plane


def mismatch(scan: Scan, card: Card) -> str:
    """Why the scan is of another kind than the model learned from; empty if nothing says so."""
    grid, plane = scan.grid, acquired_plane(scan.grid)
    thick = grid.dimensions == 2 or grid.spacing.max() > _THICK_SLICES * grid.spacing.min()
    if thick and plane not in (None, *card.planes):
        return f"The scan's slices are {plane}, but the model learned from {' and '.join(card.planes)} ones."
    learned, stated = weighting_named(card.settings.scan_kind), scan.source.weighting if scan.source else ""
    if learned and stated and learned != stated:
        return f"The scan's header says that it is {stated}, but the model learned from {learned} scans."
    return ""


def voxel_size_flags(scan: Scan, scales: Scales) -> tuple[Flag, ...]:
    """Software that drops a voxel size writes exactly 1 mm. A model that learned at 1 mm cannot tell."""
    grid = scan.grid
    reset = np.count_nonzero(np.isclose(grid.spacing, 1, atol=1e-4, rtol=0) & (np.array(grid.shape) > 1))
    from_scanner = scan.source is not None and bool(scan.source.series_uid)
    if grid.unit != "mm" or reset < 2 or from_scanner or abs(scales.pixel - 1) < 0.01:
        return ()
    text = (
        "The scan's voxel size is exactly 1 mm, as in a file that has lost it. "
        "If that is not the true size, every measurement is wrong."
    )
    return (Flag("voxel_size", text),)
