"""Volume nodes as scans, and scans as volume nodes."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtk.util import numpy_support
from weritas.arrays import Floats
from weritas.core import Scan
from weritas.errors import WeritasError
from weritas.formats import PICTURE_SUFFIXES, grey, suffix
from weritas.geometry import Grid

from WeritasLib.node_names import unique_name
from WeritasLib.sources import file_of, frame_of_reference, note_source, source_of

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
_UNIT = "Weritas.Unit"
# In voxels. Slicer warps a DICOM series by less than this just because its positions are rounded.
_NEGLIGIBLE_WARP = 0.1
_CHECKSUMS: dict[int, int] = {}


def grid_of(volume: Volume) -> Grid:
    """The volume's grid, in its own frame."""
    if volume.GetImageData() is None or volume.GetImageData().GetNumberOfPoints() == 0:
        raise WeritasError(_("The volume '{name}' is empty.").format(name=volume.GetName()))
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    file = file_of(volume)
    picture = volume.GetAttribute(_UNIT) == "px" or (file is not None and suffix(file) in PICTURE_SUFFIXES)
    in_pixels = picture and volume.GetSpacing()[:2] == (1, 1)  # The user may have typed a spacing since.
    shape = volume.GetImageData().GetDimensions()[::-1]
    return Grid(shape, slicer.util.arrayFromVTKMatrix(matrix), "px" if in_pixels else "mm")


def lies_in(grid: Grid, points: ArrayLike) -> bool:
    """Whether all points `(..., 3)` of a volume's own frame are inside it, or face it if it is one slice."""
    off_centre = np.abs(grid.to_index(points) - np.subtract(grid.shape, 1) / 2)
    return bool(((off_centre <= np.divide(grid.shape, 2)) | np.equal(grid.shape, 1)).all())


def scan_from_volume(volume: Volume, phase: int | None = None) -> Scan:
    """A copy of the volume, in its own frame.

    Args:
        phase: for a volume that shows a sequence, which phase to take, from 0; by default the one on
            display. An ordinary volume ignores it.
    """
    name = volume.GetName()
    if volume.IsA("vtkMRMLMultiVolumeNode") or volume.IsA("vtkMRMLDiffusionWeightedVolumeNode"):
        raise WeritasError(
            _("'{name}' holds several volumes. Load it again as a volume sequence.").format(name=name)
        )
    phases = phase_count(volume)
    if phases == 1:
        phase = None
    elif phase is None:
        phase = shown_phase(volume)
    elif not 0 <= phase < phases:
        raise WeritasError(
            _("'{name}' has the phases 0 to {last}, and no phase {phase}.").format(
                name=name, last=phases - 1, phase=phase
            )
        )
    source, frame = source_of(volume), frame_of_reference(volume)
    if source is not None and phases > 1:
        source = replace(source, phases=phases)
    if phase != shown_phase(volume):
        volume = _browser(volume).GetSequenceNode(volume).GetNthDataNode(phase)
    grid = replace(grid_of(volume), frame_of_reference=frame)
    voxels = slicer.util.arrayFromVolume(volume)
    if voxels.ndim == 3:
        return Scan(voxels.copy(), grid, phase, source)
    if voxels.ndim == 4 and grid.dimensions == 2 and voxels.shape[3] in (3, 4):
        return Scan(grey(voxels).copy(), grid, phase, source)  # A colour picture.
    raise WeritasError(
        _("'{name}' has several values in each voxel. Choose a grey-level volume.").format(name=name)
    )


def voxel_checksum(volume: Volume, phase: int | None) -> int:
    """A number that changes with the voxels' values, but not with their order, which Slicer may reverse."""
    if phase is not None and phase < phase_count(volume) > 1:
        volume = _browser(volume).GetSequenceNode(volume).GetNthDataNode(phase)
    changed = volume.GetImageData().GetMTime()  # VTK never gives two changes the same time.
    if changed not in _CHECKSUMS:
        scalars = volume.GetImageData().GetPointData().GetScalars()  # None while it is being filled.
        voxels = numpy_support.vtk_to_numpy(scalars) if scalars else np.zeros(0)
        _CHECKSUMS[changed] = int(voxels.view(f"u{voxels.itemsize}").sum(dtype=np.uint64))
    return _CHECKSUMS[changed]


def volume_from_scan(scan: Scan, name: str) -> Volume:
    """A new volume node in the scene."""
    volume = slicer.util.addVolumeFromArray(
        np.ascontiguousarray(scan.voxels), scan.grid.ijk_to_ras, unique_name(name)
    )
    volume.SetAttribute(_UNIT, scan.grid.unit)
    note_source(volume, scan)
    return volume


def phase_count(volume: Volume) -> int:
    """How many phases the sequence behind the volume has; 1 for an ordinary volume."""
    browser = _browser(volume)
    return max(browser.GetSequenceNode(volume).GetNumberOfDataNodes(), 1) if browser else 1


def shown_phase(volume: Volume) -> int | None:
    """The phase on display, from 0; None for an ordinary volume."""
    if phase_count(volume) == 1:
        return None
    browser = _browser(volume)
    moment = browser.GetMasterSequenceNode().GetNthIndexValue(max(browser.GetSelectedItemNumber(), 0))
    return max(browser.GetSequenceNode(volume).GetItemNumberFromIndexValue(moment, False), 0)


def show_phase(volume: Volume, phase: int | None) -> None:
    """Move the volume's sequence to a phase, if it has a sequence with that one."""
    if phase is None or max(phase, 1) >= phase_count(volume):
        return
    browser = _browser(volume)
    moment = browser.GetSequenceNode(volume).GetNthIndexValue(phase)
    browser.SetSelectedItemNumber(browser.GetMasterSequenceNode().GetItemNumberFromIndexValue(moment, False))


def _browser(volume: Volume) -> slicer.vtkMRMLSequenceBrowserNode:
    """None for an ordinary volume."""
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)


def transform_between(source: slicer.vtkMRMLNode | None, target: slicer.vtkMRMLNode | None) -> vtk.vtkObject:
    """The VTK transform from one node's own frame to another's. None stands for the world."""
    transform = vtk.vtkGeneralTransform()
    parents = [node.GetParentTransformNode() if node else None for node in (source, target)]
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def is_resized(volume: Volume) -> bool:
    """Whether a transform scales, shears or warps the volume, and so changes its sizes."""
    if volume.GetParentTransformNode() is None:
        return False
    own, displayed = (points - points.mean(axis=0) for points in _probes(volume))
    left, _scales, right = np.linalg.svd(displayed.T @ own)
    errors = displayed @ left @ right - own  # What the nearest rigid motion leaves unexplained.
    return bool(np.abs(errors @ np.linalg.inv(grid_of(volume).steps)).max() > _NEGLIGIBLE_WARP)


def affine_to_world(volume: Volume) -> Floats:
    """`(4, 4)`, RAS, mm: the volume's transform or, for a warp, the affine one that is nearest to it."""
    matrix = np.eye(4)
    if volume.GetParentTransformNode() is not None:
        own, displayed = _probes(volume)
        matrix[:3] = np.linalg.lstsq(np.c_[own, np.ones(len(own))], displayed, rcond=None)[0].T
    return matrix


def _probes(volume: Volume) -> tuple[Floats, Floats]:
    """Points `(n, 3)` spread through the volume, in its own frame and as displayed."""
    grid = grid_of(volume)
    ticks = [np.linspace(-0.5, size - 0.5, 9) for size in grid.shape]
    own = grid.to_ras(np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 3))
    return own, to_world(volume, own)


def to_world(volume: Volume, points: ArrayLike) -> Floats:
    """Where points `(..., 3)` of the volume's own frame are displayed; RAS, mm."""
    return _transformed(points, transform_between(volume, None))


def from_world(volume: Volume, points: ArrayLike) -> Floats:
    """Displayed points `(..., 3)` in the volume's own frame; RAS, mm."""
    return _transformed(points, transform_between(None, volume))


def _transformed(points: ArrayLike, transform: vtk.vtkObject) -> Floats:
    given, moved = vtk.vtkPoints(), vtk.vtkPoints()
    given.SetData(numpy_support.numpy_to_vtk(np.array(points, float).reshape(-1, 3), deep=True))
    moved.SetDataTypeToDouble()
    transform.TransformPoints(given, moved)
    return numpy_support.vtk_to_numpy(moved.GetData()).reshape(np.shape(points)).copy()
