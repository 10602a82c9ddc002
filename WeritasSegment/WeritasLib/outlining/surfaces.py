"""A segment's surface. Slicer's own takes long to make, and shows the steps between thick slices."""

from dataclasses import replace

import numpy as np
from weritas.arrays import Bools
from weritas.fitting import Result
from weritas.geometry import Raster, View, bounding_box
from weritas.shapes import Shape, surface_round

from WeritasLib.outlining.record import Part, index_in

# The most cells in the box round a mask: for the 3D view, within a click's time, and for a file.
TO_SHOW, TO_SAVE = 100_000, 4_000_000
_BLUR = 0.6  # voxels, which is enough to hide the steps between slices


def surface_of(
    mask: Bools, part: Part, view: View, result: Result | None, cells: int = TO_SHOW
) -> Shape | None:
    """In RAS, mm, round a mask `[k, j, i]`; None if that is empty, or a single slice.

    It is the `result`'s own surface of that `part`, if the mask is just that filled.
    """
    if view.dimensions == 2 or (box := bounding_box(mask)) is None:
        return None
    if result is not None and part.name not in result.cut_off:
        index = index_in(result, part)
        if np.array_equal(mask, result.labels.masks[index]):
            return result.shape.parts()[index]
    spacing = max(view.spacing.min(), np.cbrt(mask[box].size * view.grid.voxel_volume / cells))
    shape = surface_round(
        Raster(view.upright(mask), np.zeros(3), view.spacing), spacing, _BLUR * view.spacing
    )
    return replace(shape, points=view.to_ras(shape.points)) if len(shape.faces) else None
