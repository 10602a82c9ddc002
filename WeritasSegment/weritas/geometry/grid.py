"""Where the voxels of an image lie in the patient. Every change between RAS, LPS and indices is here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from weritas.arrays import Floats

Unit = Literal["mm", "px"]
_RAS_LPS_SIGNS = np.array([-1.0, -1.0, 1.0])


def swap_ras_lps(points: ArrayLike) -> Floats:
    """Points `(..., 3)` in LPS from RAS, or in RAS from LPS."""
    return np.asarray(points, float) * _RAS_LPS_SIGNS


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxel centres of an image. A single slice is a volume one voxel thick.

    Attributes:
        shape: of the voxel array, which is indexed `[k, j, i]` as in Slicer and SimpleITK.
        ijk_to_ras: `(4, 4)`, from `(i, j, k, 1)` to RAS, as Slicer has it.
        unit: of all lengths; "px" for a picture that states no pixel size.
        frame_of_reference: the DICOM UID of these patient coordinates, if the file gave one. Positions
            under another UID are of another exam.
    """

    shape: tuple[int, int, int]
    ijk_to_ras: Floats
    unit: Unit = "mm"
    frame_of_reference: str = ""

    @classmethod
    def from_lps(
        cls,
        size: Sequence[int],
        origin: ArrayLike,
        spacing: ArrayLike,
        direction: ArrayLike,
        unit: Unit = "mm",
    ) -> "Grid":
        """From ITK's description: three values each in `(i, j, k)` order, and a row-major direction."""
        matrix = np.eye(4)
        matrix[:3, :3] = swap_ras_lps((np.reshape(direction, (3, 3)) * np.asarray(spacing)).T).T
        matrix[:3, 3] = swap_ras_lps(origin)
        return cls((int(size[2]), int(size[1]), int(size[0])), matrix, unit)

    def to_lps(self) -> tuple[Floats, Floats, Floats]:
        """ITK's origin `(3,)`, spacing `(3,)` in `(i, j, k)` order, and row-major direction `(9,)`."""
        spacing = self.spacing[::-1]
        direction = swap_ras_lps(self.steps[::-1]).T / spacing
        return swap_ras_lps(self.ijk_to_ras[:3, 3]), spacing, direction.ravel()

    @property
    def steps(self) -> Floats:
        """`(3, 3)`: row n is the RAS displacement of one step along array axis n."""
        return self.ijk_to_ras[:3, 2::-1].T

    @property
    def spacing(self) -> Floats:
        """`(3,)`: voxel size along each array axis, `(k, j, i)`."""
        return np.linalg.norm(self.steps, axis=1)

    @property
    def voxel_volume(self) -> float:
        """In cubic millimetres."""
        return float(abs(np.linalg.det(self.steps)))

    @property
    def dimensions(self) -> int:
        """2 for a single slice, 3 for a volume."""
        return 2 if 1 in self.shape else 3

    def to_ras(self, indices: ArrayLike) -> Floats:
        """RAS positions `(..., 3)` of array indices `(..., 3)` in `(k, j, i)` order."""
        return np.asarray(indices, float) @ self.steps + self.ijk_to_ras[:3, 3]

    def to_index(self, points: ArrayLike) -> Floats:
        """Fractional array indices `(..., 3)`, in `(k, j, i)` order, of RAS positions `(..., 3)`."""
        return (np.asarray(points, float) - self.ijk_to_ras[:3, 3]) @ np.linalg.inv(self.steps)

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same voxels in the same order, to a twentieth of a voxel."""
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        return self.shape == other.shape and bool(
            np.allclose(self.to_index(other.to_ras(corners)), corners, atol=0.05)
        )
