"""Points with connectivity: closed contours in a slice, or closed surfaces in a volume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from weritas.arrays import Floats, Ints

SURFACE_LANDMARKS = 100


@dataclass(frozen=True, eq=False)
class Shape:
    """One or several structures. Each structure's points are stored together, in order.

    Attributes:
        points: `(n, 2)` or `(n, 3)`, mm. View coordinates inside the engine; RAS in steps and results.
        faces: `(m, 2)` edges or `(m, 3)` triangles, as point indices. In view coordinates they are
            ordered so that `normals` point outwards.
        structure_index: `(n,)`, the index of each point's structure.
    """

    points: Floats
    faces: Ints
    structure_index: Ints

    @property
    def cells(self) -> Ints:
        """`faces`, as VTK and the documented API of 0.1.0 call them."""
        return self.faces

    @classmethod
    def from_contours(cls, contours: Sequence[Floats]) -> "Shape":
        """One structure for each closed contour `(n, 2)`. Points keep their order, whichever way it runs."""
        parts = []
        for contour in contours:
            ring = np.arange(len(contour))
            part = cls(contour, np.column_stack([ring, np.roll(ring, -1)]), np.zeros(len(contour), int))
            parts.append(part if part.volume() >= 0 else replace(part, faces=part.faces[:, ::-1]))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["Shape"]) -> "Shape":
        """One structure for each part."""
        counts = [len(part.points) for part in parts]
        firsts = np.cumsum([0, *counts])
        return cls(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.faces + first for part, first in zip(parts, firsts, strict=False)]),
            np.repeat(np.arange(len(parts)), counts),
        )

    def parts(self) -> list["Shape"]:
        """Each structure as a shape of its own."""
        parts = []
        for index in range(int(self.structure_index.max()) + 1):
            own = self.structure_index == index
            faces = self.faces[own[self.faces[:, 0]]] - own.argmax()
            parts.append(Shape(self.points[own], faces, np.zeros(own.sum(), int)))
        return parts

    def landmarks(self) -> list[Ints]:
        """For each structure, the indices of a contour's points, or of some spread evenly over a surface."""
        found: list[Ints] = []
        for structure in np.unique(self.structure_index):
            own = np.flatnonzero(self.structure_index == structure)
            found.append(own[_spread(self.points[own])] if self.faces.shape[1] == 3 else own)
        return found

    def at(self, points: Floats) -> "Shape":
        """The same connectivity with other points."""
        return Shape(points, self.faces, self.structure_index)

    def face_normals(self) -> Floats:
        """`(m, dimensions)`, outward, each as long as its edge or as large as its triangle."""
        corners = self.points[self.faces]
        first = corners[:, 1] - corners[:, 0]
        if self.faces.shape[1] == 2:
            return np.column_stack([first[:, 1], -first[:, 0]])
        return np.cross(first, corners[:, 2] - corners[:, 0]) / 2

    def normals(self) -> Floats:
        """`(n, dimensions)`, outward, of unit length."""
        corners = self.faces.T.ravel()
        per_corner = np.tile(self.face_normals().T, self.faces.shape[1])
        sums = np.column_stack([np.bincount(corners, axis, len(self.points)) for axis in per_corner])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def vertex_areas(self) -> Floats:
        """`(n,)`: the length of contour, or area of surface, that each point stands for."""
        corners = self.faces.shape[1]
        sizes = np.linalg.norm(self.face_normals(), axis=1) / corners
        return np.bincount(self.faces.ravel(), np.repeat(sizes, corners), len(self.points)).astype(float)

    def volume(self) -> float:
        """Enclosed area or volume; negative if the normals point inwards."""
        return float((self.points[self.faces[:, 0]] * self.face_normals()).sum() / self.points.shape[1])

    def neighbour_mean(self) -> sparse.csr_array:
        """`(n, n)`: multiplying values at the points by it averages each point's neighbours."""
        starts, ends = self.faces.ravel(), np.roll(self.faces, -1, axis=1).ravel()
        rows, columns = np.concatenate([starts, ends]), np.concatenate([ends, starts])
        weights = 1 / np.bincount(rows)[rows]
        return sparse.csr_array((weights, (rows, columns)), shape=(len(self.points),) * 2)


def _spread(points: Floats) -> list[int]:
    """Each is the farthest from those before it, so the first few cover the surface too."""
    chosen = [0]
    apart = np.full(len(points), np.inf)
    while len(chosen) < min(SURFACE_LANDMARKS, len(points)):
        apart = np.minimum(apart, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(apart.argmax()))
    return chosen
