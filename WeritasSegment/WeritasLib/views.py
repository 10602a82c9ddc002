"""Point the slice views at a volume's own slices. Without views, nothing happens."""

from collections.abc import Callable
from itertools import product

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from weritas.arrays import Bools, Floats
from weritas.geometry import Plane, View, bounding_box

from WeritasLib.volumes import Volume, affine_to_world, from_world, grid_of, to_world

_SAME_PLANE = np.cos(np.radians(45))
_SURROUNDINGS, _LEAST = 1.9, 1.3  # a view's width over its organ's: usually, and where the scan ends sooner


def show_volume(volume: Volume, plane: Plane | None = None) -> None:
    """Show the volume, with the views turned to its own axes, so that an oblique scan has no stripes.

    One view shows `plane`, by default the acquired one. A view that had the volume keeps its zoom.
    """
    view = View.of(grid_of(volume), plane)
    main = _main_logic(volume, view)
    # Slicer cannot turn a view to a volume under a warp, however slight, so it turns to a likeness.
    unwarped = slicer.vtkMRMLScalarVolumeNode()
    unwarped.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(affine_to_world(volume) @ view.grid.ijk_to_ras))
    unwarped.SetAndObserveImageData(volume.GetImageData())
    for logic in slice_logics():
        node, layers = logic.GetSliceNode(), logic.GetSliceCompositeNode()
        refit = layers.GetBackgroundVolumeID() != volume.GetID()
        if logic is main and _facing(node, _normal(volume, view)) < _SAME_PLANE:
            node.SetOrientation(view.plane.capitalize())
            refit = True
        layers.SetBackgroundVolumeID(volume.GetID())
        node.RotateToVolumePlane(unwarped, logic is main)  # Only the main view turns to a lone slice.
        if refit:
            logic.FitSliceToAll()
        logic.SnapSliceOffsetToIJK()
    if (index := shown_slice(volume, plane)) is not None:
        show_slice(volume, index, plane)  # Under a warp, Slicer's own snapping can stop between slices.


def show_slice(volume: Volume, index: int, plane: Plane | None = None) -> None:
    """Move the view of `plane` to a slice, given as an array index along the slice axis."""
    view = View.of(grid_of(volume), plane)
    logic = _main_logic(volume, view)
    if logic is not None:
        voxel = view.grid.to_index(from_world(volume, _centre(logic.GetSliceNode())))
        voxel[view.order[0]] = index
        logic.GetSliceNode().JumpSliceByOffsetting(*to_world(volume, view.grid.to_ras(voxel)))


def shown_slice(volume: Volume, plane: Plane | None = None) -> int | None:
    """The array index of the slice in the view of `plane`; None if off the volume or without views."""
    view = View.of(grid_of(volume), plane)
    logic = _main_logic(volume, view)
    if logic is None:
        return None
    index = round(view.grid.to_index(from_world(volume, _centre(logic.GetSliceNode())))[view.order[0]])
    return index if 0 <= index < view.grid.shape[view.order[0]] else None


def show_point(volume: Volume, point: ArrayLike) -> None:
    """Move every view to the voxel nearest a point `(3,)` of the volume's own frame."""
    grid = grid_of(volume)
    world = to_world(volume, grid.to_ras(np.round(grid.to_index(point))))
    for logic in slice_logics():
        logic.GetSliceNode().JumpSliceByOffsetting(*world)


def show_section(volume: Volume, pose: Floats) -> None:
    """Show the volume, and turn the view that is nearest to it to a plane, given as a SliceToRAS `(4, 4)`."""
    show_volume(volume)
    for logic in slice_logics():
        logic.GetSliceNode().JumpSliceByOffsetting(*pose[:3, 3])
    if (logic := _nearest_logic(pose[:3, 2])) is not None:
        node = logic.GetSliceNode()
        slicer.util.updateVTKMatrixFromArray(node.GetSliceToRAS(), pose)
        node.SetXYZOrigin(0, 0, 0)
        node.UpdateMatrices()


def show_organ(volume: Volume, mask: Bools, plane: Plane | None = None) -> None:
    """As `show_volume`, and aim all views closely at a mask `[k, j, i]`, unless that is empty."""
    show_volume(volume, plane)
    if not (box := bounding_box(mask)):
        return
    grid = grid_of(volume)
    organ, whole = _corners(volume, box), _corners(volume, tuple(slice(0, size) for size in grid.shape))
    middle = to_world(volume, grid.to_ras([(side.start + side.stop - 1) // 2 for side in box]))
    for node in (logic.GetSliceNode() for logic in slice_logics()):
        axes, pixels = slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, :2], node.GetDimensions()[:2]
        size = np.ptp(organ @ axes, axis=0)
        field = np.minimum(_SURROUNDINGS * size, np.maximum(np.ptp(whole @ axes, axis=0), _LEAST * size))
        with slicer.util.NodeModify(node):
            node.SetXYZOrigin(0, 0, 0)
            node.JumpSliceByCentering(*middle)
            node.SetFieldOfView(*np.multiply(pixels, (field / pixels).max()), node.GetFieldOfView()[2])
    radius = np.linalg.norm(organ - middle, axis=1).max()
    for node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        distance = radius / np.sin(np.radians(node.GetViewAngle() / 2))
        with slicer.util.NodeModify(node):
            position = middle - distance * np.array(node.GetCamera().GetDirectionOfProjection())
            node.SetFocalPoint(middle)
            node.SetPosition(position)
            node.SetParallelScale(radius)
        node.ResetClippingRange()
    for node in slicer.util.getNodesByClass("vtkMRMLViewNode"):
        node.InvokeEvent(node.ResetFocalPointRequestedEvent)  # Moves the box and its letters to the scan.


def remember_views() -> Callable[[], None]:
    """A function that puts the views back as they are now."""
    states = []
    for logic in slice_logics():
        node, pose = logic.GetSliceNode(), vtk.vtkMatrix4x4()
        pose.DeepCopy(node.GetSliceToRAS())
        shown = logic.GetSliceCompositeNode().GetBackgroundVolumeID()
        states.append((logic, shown, pose, node.GetFieldOfView(), node.GetXYZOrigin()))

    def restore() -> None:
        for logic, shown, pose, field, origin in states:
            node = logic.GetSliceNode()
            if node is None:
                continue
            still_there = shown is not None and slicer.mrmlScene.GetNodeByID(shown) is not None
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(shown if still_there else None)
            node.GetSliceToRAS().DeepCopy(pose)
            node.SetFieldOfView(*field)
            node.SetXYZOrigin(*origin)
            node.UpdateMatrices()

    return restore


def slice_logics() -> list[slicer.vtkMRMLSliceLogic]:
    """One for each slice view, on the screen or not."""
    application = slicer.app.applicationLogic()
    logics = [application.GetSliceLogic(node) for node in slicer.util.getNodesByClass("vtkMRMLSliceNode")]
    return [logic for logic in logics if logic is not None]


def _corners(volume: Volume, box: tuple[slice, ...]) -> Floats:
    """`(8, 3)`, RAS, mm, as displayed: those of a box of voxels."""
    indices = list(product(*((side.start - 0.5, side.stop - 0.5) for side in box)))
    return to_world(volume, grid_of(volume).to_ras(indices))


def _main_logic(volume: Volume, view: View) -> slicer.vtkMRMLSliceLogic | None:
    return _nearest_logic(_normal(volume, view))


def _nearest_logic(normal: Floats) -> slicer.vtkMRMLSliceLogic | None:
    """Of the views on the screen, the one that best faces a plane with this normal `(3,)`."""
    return max(
        slice_logics(),
        key=lambda logic: (logic.GetSliceNode().IsMappedInLayout(), _facing(logic.GetSliceNode(), normal)),
        default=None,
    )


def _normal(volume: Volume, view: View) -> Floats:
    """`(3,)`: that of the slices, as displayed."""
    middle = view.grid.to_ras(np.divide(view.grid.shape, 2))
    here, further = to_world(volume, [middle, middle + view.grid.steps[view.order[0]]])
    return (further - here) / np.linalg.norm(further - here)


def _facing(node: slicer.vtkMRMLSliceNode, normal: Floats) -> float:
    """The cosine between a view's normal and another."""
    return float(abs(slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, 2] @ normal))


def _centre(node: slicer.vtkMRMLSliceNode) -> Floats:
    width, height, _depth = node.GetDimensions()
    return np.array(node.GetXYToRAS().MultiplyPoint([width / 2, height / 2, 0, 1])[:3])
