"""Surfaces as binary STL."""

from pathlib import Path

import numpy as np

from weritas.formats.atomic import atomic_path
from weritas.geometry.grid import swap_ras_lps
from weritas.shapes.shape import Shape

# Slicer reads the coordinate system from the header's text.
_HEADER = b"Weritas surface in mm. SPACE=LPS".ljust(80)
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def write_stl(surface: Shape, path: Path) -> None:
    """Write every structure of a surface in RAS into one file, in LPS, with its triangles facing outwards."""
    parts = surface.at(swap_ras_lps(surface.points)).parts()
    whole = Shape.joined(
        [p if p.volume() >= 0 else Shape(p.points, p.faces[:, ::-1], p.structure_index) for p in parts]
    )
    normals = whole.face_normals()
    triangles = np.zeros(len(normals), _TRIANGLE)
    triangles["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    triangles["corners"] = whole.points[whole.faces]
    with atomic_path(path) as temporary:
        temporary.write_bytes(_HEADER + len(triangles).to_bytes(4, "little") + triangles.tobytes())
