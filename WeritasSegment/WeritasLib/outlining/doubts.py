"""Where an outline is still worth a look."""

import numpy as np
from weritas.arrays import Bools
from weritas.fitting.result import DOUBTFUL_BELOW, DoubtfulSlice, Result

from WeritasLib.outlining.outline import SceneOutline


def doubts(outline: SceneOutline, result: Result) -> tuple[Bools, list[DoubtfulSlice]]:
    """The doubtful points of `result.shape`, `(n,)`, and the slices to check, the most doubtful first.

    Left out are structures that the outline does not have, and places that the user has redrawn.
    """
    shape, view = result.shape, outline.view
    open_to_doubt = np.isin(shape.owner, [part.index for part in outline.parts])
    around = np.insert(np.indices((3, 3)).reshape(2, -1).T - 1, view.order[0], 0, axis=1)
    voxels = np.round(view.grid.to_index(shape.points)).astype(int)[:, None] + around
    k, j, i = np.clip(voxels, 0, np.subtract(view.grid.shape, 1)).T
    for part in outline.parts:
        redrawn = (outline.mask(part)[k, j, i] != result.labels.masks[part.index][k, j, i]).any(axis=0)
        open_to_doubt &= ~(redrawn & (shape.owner == part.index))
    doubtful, slices = result.point_confidence < DOUBTFUL_BELOW, []
    for suggested in result.slices_to_check:
        worst = np.linalg.norm(shape.points - suggested.position, axis=1).argmin()
        doubtful[worst] = True  # Even in a sure result, show where on that slice to look.
        if open_to_doubt[worst]:
            slices.append(suggested)
    return doubtful & open_to_doubt, slices
