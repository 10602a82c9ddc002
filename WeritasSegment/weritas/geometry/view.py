"""A grid as a radiologist sees it, whatever order the file stored it in.

The engine works in *view coordinates*: millimetres from the first voxel's centre along the scan's own axes,
ordered (slice, row, column) for a volume and (row, column) for a single slice.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from weritas.arrays import Array, Floats
from weritas.geometry.grid import Grid

Plane = Literal["axial", "coronal", "sagittal"]

# RAS directions in which slice, row and column numbers grow.
_AXES: dict[Plane, Floats] = {
    "axial": np.array([[0, 0, 1.0], [0, -1, 0], [-1, 0, 0]]),
    "coronal": np.array([[0, -1.0, 0], [0, 0, -1], [-1, 0, 0]]),
    "sagittal": np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]]),
}
_PLANE_ACROSS: tuple[Plane, ...] = ("sagittal", "coronal", "axial")
THICK_SLICE_RATIO = 1.05


def acquired_plane(grid: Grid) -> Plane | None:
    """The plane of the slices, or None where voxels are so nearly cubes that no plane is special."""
    spacing = grid.spacing
    if grid.dimensions == 2:
        axis = grid.shape.index(1)
    else:
        # Pixels are square, so the slice axis is the odd one out, be it thicker or thinner.
        oddness = np.abs(np.log(spacing / np.median(spacing)))
        if oddness.max() < np.log(THICK_SLICE_RATIO):
            return None
        thickest = int(spacing.argmax())
        axis = thickest if oddness[thickest] > np.log(THICK_SLICE_RATIO) else int(oddness.argmax())
    return _PLANE_ACROSS[int(np.abs(grid.steps[axis]).argmax())]


def in_patient(points: Floats, plane: Plane) -> Floats:
    """RAS `(n, 3)` of view coordinates `(n, d)` that belong to no scan, as a mean shape's do."""
    return points @ _AXES[plane][-points.shape[1] :]


@dataclass(frozen=True, eq=False)
class View:
    """The reordering of a grid's axes that shows one plane upright.

    Attributes:
        order: the array axis that becomes the slice, the row and the column axis.
        flipped: whether each of those three runs backwards in the array.
    """

    grid: Grid
    plane: Plane
    order: tuple[int, ...]
    flipped: tuple[bool, ...]

    @classmethod
    def of(cls, grid: Grid, plane: Plane | None = None) -> "View":
        """The view of a volume in `plane`, by default the acquired one. A single slice keeps its own."""
        if plane is None or grid.dimensions == 2:
            plane = acquired_plane(grid) or "axial"
        cosines = _AXES[plane] @ (grid.steps / grid.spacing[:, None]).T
        orders = [o for o in permutations(range(3)) if grid.dimensions == 3 or grid.shape[o[0]] == 1]
        order = max(orders, key=lambda o: float(np.abs(cosines[range(3), o]).sum()))
        return cls(grid, plane, order, tuple(bool(c < 0) for c in cosines[range(3), order]))

    @property
    def dimensions(self) -> int:
        return self.grid.dimensions

    @property
    def shape(self) -> tuple[int, ...]:
        """Voxel counts along the view's axes."""
        return tuple(self.grid.shape[axis] for axis in self.order[-self.dimensions :])

    @property
    def spacing(self) -> Floats:
        """`(dimensions,)`: voxel size along the view's axes."""
        return self.grid.spacing[list(self.order[-self.dimensions :])]

    @property
    def left_right_axis(self) -> int | None:
        """The view axis that runs from the patient's right to left; None in a sagittal slice."""
        if self.plane == "sagittal":
            return 0 if self.dimensions == 3 else None
        return self.dimensions - 1

    def upright(self, voxels: Array) -> Array:
        """An array `[k, j, i]` indexed `[slice, row, column]`, or `[row, column]`. It shares memory."""
        turned = np.flip(voxels.transpose(self.order), tuple(np.flatnonzero(self.flipped)))
        return turned if self.dimensions == 3 else turned[0]

    def stored_slice(self, number: int) -> int:
        """The array index, along axis `order[0]`, of one of the view's slices; and the other way round."""
        return self.grid.shape[self.order[0]] - 1 - number if self.flipped[0] else number

    def to_ras(self, points: ArrayLike) -> Floats:
        """RAS positions `(n, 3)` of points `(n, dimensions)` in view coordinates."""
        steps = np.asarray(points, float) / self.spacing
        indices = np.zeros((*steps.shape[:-1], 3))
        indices[..., list(self.order[-self.dimensions :])] = steps
        return self.grid.to_ras(self._unflipped(indices))

    def from_ras(self, points: ArrayLike) -> Floats:
        """View coordinates `(n, dimensions)` of RAS positions `(n, 3)`, projected onto a single slice."""
        indices = self._unflipped(self.grid.to_index(points))
        return indices[..., list(self.order[-self.dimensions :])] * self.spacing

    def _unflipped(self, indices: Floats) -> Floats:
        backwards = np.array(self.flipped)[np.argsort(self.order)]
        return np.where(backwards, np.array(self.grid.shape) - 1 - indices, indices)
