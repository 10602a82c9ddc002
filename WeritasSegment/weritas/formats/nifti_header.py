"""The headers of NIfTI-1 and NIfTI-2, and where they put the voxels.

A header has two placements: the qform, a rotation, and the sform, a matrix. Where they differ, Slicer takes
the qform unless the sform is marked as the scanner's, while nibabel, FSL and SPM take the sform.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weritas.arrays import Array, Floats
from weritas.errors import WeritasError
from weritas.formats.stored import ConvertedGrid, check_axes
from weritas.geometry.grid import Grid, Unit

# Each field that we use: its length, then its type and offset in version 1, and in version 2.
_FIELDS: dict[str, tuple[Any, ...]] = {
    "sizeof_hdr": ((), "i4", 0, "i4", 0),
    "magic": ((), "S4", 344, "S4", 4),
    "dim": ((8,), "i2", 40, "i8", 16),
    "datatype": ((), "i2", 70, "i2", 12),
    "bitpix": ((), "i2", 72, "i2", 14),
    "pixdim": ((8,), "f4", 76, "f8", 104),
    "vox_offset": ((), "f4", 108, "i8", 168),
    "scl_slope": ((), "f4", 112, "f8", 176),
    "scl_inter": ((), "f4", 116, "f8", 184),
    "xyzt_units": ((), "u1", 123, "i4", 500),
    "descrip": ((), "S80", 148, "S80", 240),
    "qform_code": ((), "i2", 252, "i4", 344),
    "sform_code": ((), "i2", 254, "i4", 348),
    "quatern": ((3,), "f4", 256, "f8", 352),
    "qoffset": ((3,), "f4", 268, "f8", 376),
    "srow": ((3, 4), "f4", 280, "f8", 400),
}
LAYOUTS = {
    size: np.dtype(
        {
            "names": list(_FIELDS),
            "formats": [(f"<{field[column]}", field[0]) for field in _FIELDS.values()],
            "offsets": [field[column + 1] for field in _FIELDS.values()],
            "itemsize": size,
        }
    )
    for size, column in ((348, 1), (540, 3))
}
_PLACEMENT = ("pixdim", "xyzt_units", "qform_code", "sform_code", "quatern", "qoffset", "srow")
_MILLIMETRES = {1: 1000.0, 3: 0.001}
_UNIT_MM = 2
_SKEW_IN_ITK = 1e-4  # the most that Slicer accepts in an sform
_SCANNER, _ALIGNED = 1, 2


@dataclass(frozen=True, eq=False)
class NiftiGrid(Grid):
    """A grid that keeps its header, so that what is written on it lies on the scan in every program.

    Attributes:
        by_sform: where programs that always take the sform put the same voxels, if that is elsewhere.
    """

    header: np.void | None = None
    by_sform: Grid | None = None


def placements(grid: Grid) -> list[Grid]:
    """Each place where some program puts these voxels."""
    if isinstance(grid, ConvertedGrid):
        return [grid, grid.as_stored]
    return [grid, grid.by_sform] if isinstance(grid, NiftiGrid) and grid.by_sform else [grid]


def nifti_grid(path: Path, header: np.void) -> tuple[NiftiGrid, tuple[str, ...]]:
    """Where Slicer puts the voxels, in millimetres, and notes on what the header leaves in doubt."""
    size = np.where(np.arange(3) < header["dim"][0], header["dim"][1:4], 1)
    shape = (int(size[2]), int(size[1]), int(size[0]))
    matrix = np.nan_to_num(header["srow"].astype(float), posinf=0, neginf=0)
    lengths = np.linalg.norm(matrix[:, :3], axis=0)
    has_sform = header["sform_code"] > 0 and lengths[size > 1].all()
    has_qform = header["qform_code"] > 0
    skew = check_axes(path, matrix[:, :3].T) if has_sform and lengths.all() else 0
    spacing = _voxel_size(path, header, size > 1, lengths if has_sform else None)
    scale = 1.0 if spacing is None else _MILLIMETRES.get(header["xyzt_units"] & 7, 1.0)

    def placed(axes: Floats, origin: Floats) -> Grid:
        if not axes[:, 2].any():
            axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        if header["dim"][0] == 2 and np.allclose(axes[2, :2], 0, atol=1e-4):
            # Slicer gives an image with two axes no height.
            axes[:, 2], origin[2] = (0, 0, 1), 0
        columns = np.column_stack([axes * (1 if spacing is None else spacing), origin])
        check_axes(path, columns[:, :3].T if np.isfinite(origin).all() else np.zeros((3, 3)))
        return Grid(shape, np.vstack([columns * scale, [0, 0, 0, 1]]))

    notes, by_sform = [], None
    if has_sform:
        grid = sform = placed(matrix[:, :3] / np.where(lengths, lengths, 1), matrix[:, 3])
        if has_qform and (header["sform_code"] != _SCANNER or skew > _SKEW_IN_ITK):
            qform = placed(_rotation(header), header["qoffset"].astype(float))
            if not qform.matches(sform):
                grid, by_sform = qform, sform
                notes.append("The header's qform and sform differ. Positions follow the qform, as in Slicer.")
    elif has_qform:
        grid = placed(_rotation(header), header["qoffset"].astype(float))
    else:
        grid = placed(np.diag([-1.0, -1.0, 1.0]), np.zeros(3))
        notes.append("The header does not say which way the patient lies. It is read as Slicer reads it.")
    unit: Unit = "px" if spacing is None else "mm"
    return NiftiGrid(shape, grid.ijk_to_ras, unit, header=header, by_sform=by_sform), tuple(notes)


def place(path: Path, header: np.void, grid: Grid) -> None:
    """Fill in the fields of `header` that say where `grid` lies."""
    # A grid that was moved or cropped since it was read no longer goes with its header.
    if (
        isinstance(grid, NiftiGrid)
        and grid.header is not None
        and nifti_grid(path, grid.header)[0].matches(grid)
    ):
        for name in _PLACEMENT:
            header[name] = grid.header[name]
        return
    from scipy.spatial.transform import Rotation

    spacing = grid.spacing[::-1]
    axes = grid.ijk_to_ras[:3, :3] / spacing
    handedness = np.sign(np.linalg.det(axes))
    header["pixdim"][:4] = handedness, *spacing
    header["quatern"] = Rotation.from_matrix(axes * [1, 1, handedness]).as_quat(canonical=True)[:3]
    header["qoffset"] = grid.ijk_to_ras[:3, 3]
    header["srow"], header["xyzt_units"] = grid.ijk_to_ras[:3], _UNIT_MM
    header["qform_code"] = header["sform_code"] = _SCANNER


def _voxel_size(path: Path, header: np.void, long: Array, of_sform: Floats | None) -> Floats | None:
    """`(3,)`, `(i, j, k)`, in the header's unit; None if it gives none. Only the `long` axes need one."""
    pixdim = np.abs(np.nan_to_num(header["pixdim"][1:4].astype(float), posinf=0, neginf=0))
    pixdim[header["dim"][0] :] = 0
    if of_sform is not None:
        # Software that drops one of the two sizes leaves 0 or 1 in its place.
        differs = long & ~np.isclose(pixdim, of_sform, rtol=0.01)
        in_template = header["sform_code"] > _ALIGNED and header["qform_code"] > 0
        if np.isin(pixdim[differs], (0, 1)).all() and not (in_template and pixdim[long].all()):
            pixdim = np.where(differs, of_sform, pixdim)
        elif not (in_template or np.allclose(of_sform[differs], 1)):
            sizes = [" x ".join(f"{length:.3g}" for length in size[long]) for size in (pixdim, of_sform)]
            raise WeritasError(
                f"{path} gives two voxel sizes: {sizes[0]} in pixdim, and {sizes[1]} in the sform. "
                "Save it again with the true one."
            )
    if not pixdim[long].any():
        return None
    return np.where(long | (pixdim > 0), pixdim, 1)


def _rotation(header: np.void) -> Floats:
    """`(3, 3)`: the qform's axes as columns, in RAS."""
    vector = header["quatern"].astype(float)
    # Near a half turn, the fourth component is rounding alone.
    square = 1 - vector @ vector
    scalar, vector = (np.sqrt(square), vector) if square > 1e-7 else (0, vector / np.linalg.norm(vector))
    cross = np.cross(np.eye(3), vector)
    rotation = np.eye(3) + 2 * scalar * cross + 2 * cross @ cross
    return rotation * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
