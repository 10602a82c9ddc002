"""One scan, and what a user does with it in the panel of WeritasSegment."""

import numpy as np
from segment_support import (
    beyond,
    finish,
    mask_of,
)
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.views import show_slice

EXAMPLE = phantom(100, phantom_grid(tilt=(10, 0, 4)))
GRID, TRUTH = EXAMPLE.scan.grid, EXAMPLE.labels.masks[0]
METHODS = ["cascade", "weritas+knn"]


def segmented(desktop, panel):
    desktop.click(panel.segment_button)
    return finish(desktop, panel)


def click_beyond(desktop, panel, side=1):
    """Correct the outline by one click outside it, and return the point."""
    index = beyond(mask_of(panel.outline), GRID, side=side)
    show_slice(panel.outline.volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(GRID.to_ras(index))
    desktop.click_in_view(GRID.to_ras(index + np.array([0, 12, 0])), right=True)
    finish(desktop, panel)
    return GRID.to_ras(index)


def paused_in_mid_fit(desktop, panel):
    panel.player.watch_box.setChecked(True)
    desktop.click(panel.segment_button)
    desktop.click(panel.player.pause_button)
    desktop.wait_until(lambda: panel.player.display.node is not None)
