"""Segments as masks, and masks as segments. No temporary node enters the scene."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support
from weritas import __version__
from weritas.arrays import Array, Bools, Ints
from weritas.core import Labels, Structure
from weritas.errors import WeritasError
from weritas.geometry import Grid, bounding_box
from weritas.shapes import Shape

from WeritasLib.node_names import unique_name
from WeritasLib.screen import keep_to_scan
from WeritasLib.shape_display import Colour, passing_node, polydata_of
from WeritasLib.volumes import Volume, grid_of, transform_between

Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode
_Resample = slicer.vtkOrientedImageDataResample
_LABELMAP = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()
_SURFACE = slicer.vtkSegmentationConverter.GetSegmentationClosedSurfaceRepresentationName()


def add_node(class_name: str, name: str, beside: slicer.vtkMRMLNode) -> slicer.vtkMRMLNode:
    """A new node that is saved in a file of its own, and filed with another."""
    node = slicer.mrmlScene.AddNewNodeByClass(class_name, unique_name(name))
    file_beside(node, beside)
    return node


def file_beside(node: slicer.vtkMRMLNode, other: slicer.vtkMRMLNode) -> None:
    """Put a node in another's study or folder. Slicer's DICOM export takes the patient from there."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(other):
        hierarchy.CreateItem(hierarchy.GetItemParent(item), node)


def new_segmentation(volume: Volume, name: str) -> Segmentation:
    """An empty segmentation on the volume's grid, under its transform and in its study."""
    node = add_node("vtkMRMLSegmentationNode", name, volume)
    lay_on(node, volume)
    node.GetDisplayNode().SetVisibility2DFill(False)  # It would hide what the boundary is judged by.
    node.GetDisplayNode().SetOpacity2DFill(0.25)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    return node


def lay_on(node: Segmentation, volume: Volume) -> None:
    """Give a segmentation that is still empty the volume's grid and transform."""
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)


def add_segment(node: Segmentation, structure: Structure | str) -> str:
    """Add an empty segment with the colour and terminology of a structure or a name, and return its ID."""
    structure = Structure(structure, 1) if isinstance(structure, str) else structure
    term = structure.terminology(node.GetSegmentation().GetNumberOfSegments())
    colour = [part / 255 for part in term.colour]
    segment_id = node.GetSegmentation().AddEmptySegment("", structure.name, colour)
    segment = node.GetSegmentation().GetSegment(segment_id)
    segment.SetTag(slicer.vtkSegment.GetTerminologyEntryTagName(), term.slicer_entry)
    segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC")
    segment.SetTag("DICOM.SegmentAlgorithmName", f"Weritas {__version__}")
    return segment_id


def add_segments(node: Segmentation, structures: Sequence[Structure]) -> list[str]:
    """Add an empty segment for each, and return the IDs. A parent is drawn so as not to hide its children."""
    segment_ids, display = [add_segment(node, own) for own in structures], node.GetDisplayNode()
    parents = {structure.inside for structure in structures}
    for segment_id, structure in zip(segment_ids, structures, strict=True):
        if structure.name in parents and display is not None:
            display.SetSegmentOpacity2DFill(segment_id, 0)
            display.SetSegmentOpacity3D(segment_id, 0.2)
    return segment_ids


def open_segment_editor(node: Segmentation, volume: Volume, segment_id: str) -> None:
    """Switch to Segment Editor, with a segment ready to be painted."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(volume)
    editor.setCurrentSegmentID(segment_id)


def segmentation_from_labels(labels: Labels, volume: Volume, name: str) -> Segmentation:
    """A new segmentation with a segment for each structure, in order. `labels` lie on the volume's grid."""
    node = new_segmentation(volume, name)
    for segment_id, mask in zip(add_segments(node, labels.structures), labels.masks, strict=True):
        write_mask(node, segment_id, mask, volume)
    return node


def passing_segmentation(
    masks: Mapping[str, Bools], colours: Sequence[Colour], volume: Volume, fill: float = 0.5
) -> Segmentation:
    """A segmentation that is neither listed nor saved, of masks `[k, j, i]` by their segments' IDs.

    It is kept off other scans. Replace it rather than change it: Slicer logs an error for each change to
    the segments or the display of a hidden node.
    """
    node = slicer.vtkMRMLSegmentationNode()
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    node.SetSelectable(False)
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    for (name, mask), colour in zip(masks.items(), colours, strict=True):
        write_mask(node, node.GetSegmentation().AddEmptySegment(name, name, colour), mask, volume)
    node.SetScene(slicer.mrmlScene)
    node.SetAndObserveDisplayNodeID(passing_node("vtkMRMLSegmentationDisplayNode").GetID())
    node.GetDisplayNode().SetOpacity2DFill(fill)
    keep_to_scan(volume, [node])
    return slicer.mrmlScene.AddNode(node)


def labels_from_segmentation(
    node: Segmentation, volume: Volume, segment_ids: Sequence[str] | None = None
) -> Labels:
    """The segments, by default all, on the volume's grid. They keep their names, and count from 1."""
    segmentation = node.GetSegmentation()
    segment_ids = segmentation.GetSegmentIDs() if segment_ids is None else segment_ids
    if not segment_ids:
        raise WeritasError(_("The segmentation '{name}' has no segments.").format(name=node.GetName()))
    masks = np.stack([read_mask(node, segment_id, volume) for segment_id in segment_ids])
    names = [segmentation.GetSegment(segment_id).GetName() for segment_id in segment_ids]
    return Labels(masks, grid_of(volume), tuple(Structure(name, n) for n, name in enumerate(names, 1)))


def read_mask(node: Segmentation, segment_id: str, volume: Volume) -> Bools:
    """One segment, `[k, j, i]` on the volume's grid, wherever transforms have put the two."""
    if node.GetSegmentation().GetSegment(segment_id) is None:
        raise WeritasError(
            _("The segmentation '{name}' has no segment '{id}'.").format(name=node.GetName(), id=segment_id)
        )
    grid = grid_of(volume)
    mask = np.zeros(grid.shape, bool)
    if not node.GetSegmentation().ContainsRepresentation(_LABELMAP):
        node.CreateBinaryLabelmapRepresentation()
    image = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(segment_id, image)
    if image.IsEmpty():
        return mask
    if node.GetTransformNodeID() != volume.GetTransformNodeID():
        _Resample.TransformOrientedImage(image, transform_between(node, volume))
    reference = _empty_image(grid, tuple(slice(0, size) for size in grid.shape))
    if not _Resample.DoGeometriesMatch(image, reference):
        image = _resampled(image, reference)
        if image.IsEmpty():
            return mask
    values, first = _voxels(image)
    low = np.maximum(first, 0)
    high = np.maximum(np.minimum(first + values.shape, grid.shape), low)
    mask[tuple(map(slice, low, high))] = values[tuple(map(slice, low - first, high - first))] > 0
    return mask


def mask_state(node: Segmentation, segment_id: str, volume: Volume) -> object:
    """Equal to an earlier state only if `read_mask` would give the same mask as it did then."""
    segment = node.GetSegmentation().GetSegment(segment_id)
    labelmap = segment and segment.GetRepresentation(_LABELMAP)
    if not labelmap or node.GetTransformNodeID() != volume.GetTransformNodeID():
        return object()
    grid = grid_of(volume)
    return labelmap.GetMTime(), segment.GetLabelValue(), grid.shape, grid.ijk_to_ras.tobytes()


def write_mask(node: Segmentation, segment_id: str, mask: Bools, volume: Volume) -> None:
    """Replace one segment by a mask `[k, j, i]` on the volume's grid. Other segments stay whole."""
    image = _image(mask, grid_of(volume))
    if node.GetTransformNodeID() != volume.GetTransformNodeID():
        _Resample.TransformOrientedImage(image, transform_between(volume, node))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(image, node, segment_id, logic.MODE_REPLACE)


def write_masks(
    node: Segmentation, masks: Mapping[str, Bools], volume: Volume, known: Mapping[str, Shape | None]
) -> None:
    """As `write_mask`, by segment ID.

    Args:
        known: the masks' own surfaces, in the volume's frame. If the segments are shown in 3D, these spare
            Slicer from extracting any.
    """
    segmentation = node.GetSegmentation()
    replacing = any(known.values()) and is_shown_in_3d(node)
    others = {
        id_: segmentation.GetSegment(id_).GetRepresentation(_SURFACE)
        for id_ in segmentation.GetSegmentIDs()
        if id_ not in masks
    }
    if replacing:
        node.RemoveClosedSurfaceRepresentation()
    for segment_id, mask in masks.items():
        write_mask(node, segment_id, mask, volume)
    if replacing:
        _add_surfaces(node, others | _polydata(node, volume, known))


def is_shown_in_3d(node: Segmentation) -> bool:
    return node.GetSegmentation().ContainsRepresentation(_SURFACE)


def show_in_3d(node: Segmentation, volume: Volume, known: Mapping[str, Shape | None]) -> None:
    """Give every segment a surface. Some may be `known`, by segment ID, as for `write_masks`."""
    _add_surfaces(node, _polydata(node, volume, known))


def _polydata(
    node: Segmentation, volume: Volume, known: Mapping[str, Shape | None]
) -> dict[str, vtk.vtkPolyData]:
    same_frame = node.GetTransformNodeID() == volume.GetTransformNodeID()
    return {id_: _shaded(shape) for id_, shape in known.items() if shape and same_frame}


def _add_surfaces(node: Segmentation, surfaces: Mapping[str, vtk.vtkPolyData | None]) -> None:
    """Slicer makes any that are missing."""
    segmentation = node.GetSegmentation()
    # Once the segment whose ID sorts first has a surface, a 3D view has Slicer extract all that are missing.
    for segment_id in sorted(segmentation.GetSegmentIDs(), reverse=True):
        if (surface := surfaces.get(segment_id)) is not None:
            segmentation.GetSegment(segment_id).AddRepresentation(_SURFACE, surface)
    node.CreateClosedSurfaceRepresentation()
    # Slicer tells its views only about surfaces that it made itself.
    segmentation.InvokeEvent(slicer.vtkSegmentation.ContainedRepresentationNamesModified)
    if node.GetDisplayNode():
        node.GetDisplayNode().Modified()


def _shaded(surface: Shape) -> vtk.vtkPolyData:
    normals = vtk.vtkPolyDataNormals()
    normals.SetInputData(polydata_of(surface.points, surface.faces[:, :: 1 if surface.volume() > 0 else -1]))
    normals.SplittingOff()
    normals.ConsistencyOff()
    normals.Update()
    return normals.GetOutput()


def as_displayed(masks: Bools, volume: Volume) -> tuple[Bools, Grid]:
    """Masks `[n, k, j, i]` on the volume's grid, carried through its transform as by hardening it."""
    grid, matrix, moved = grid_of(volume), vtk.vtkMatrix4x4(), []
    box = bounding_box(np.logical_or.reduce(masks), 1)
    for mask in masks:
        image = _image(mask, grid, box)
        _Resample.TransformOrientedImage(image, transform_between(volume, None))
        if image.IsEmpty():
            return np.zeros_like(masks), grid
        values, first = _voxels(image)
        moved.append(values > 0)
    image.GetImageToWorldMatrix(matrix)
    ijk_to_ras = slicer.util.arrayFromVTKMatrix(matrix)
    ijk_to_ras[:3, 3] += ijk_to_ras[:3, :3] @ first[::-1]
    return np.array(moved), Grid(values.shape, ijk_to_ras, grid.unit)


def _voxels(image: vtk.vtkImageData) -> tuple[Array, Ints]:
    """An image's values `[k, j, i]`, and the index `(3,)` of the first."""
    first, last = np.reshape(image.GetExtent(), (3, 2))[::-1].T
    return numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(last - first + 1), first


def _image(mask: Bools, grid: Grid, box: tuple[slice, ...] | None = None) -> vtk.vtkImageData:
    box = box or bounding_box(mask, 1) or (slice(0, 1),) * 3
    image = _empty_image(grid, box)
    scalars = numpy_support.numpy_to_vtk(mask[box].astype(np.uint8).ravel(), deep=True)
    scalars.SetName("ImageScalars")  # Slicer's DICOM export takes a segment without this array to be empty.
    image.GetPointData().SetScalars(scalars)
    return image


def _empty_image(grid: Grid, box: tuple[slice, ...]) -> vtk.vtkImageData:
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    image.SetExtent([end for part in reversed(box) for end in (part.start, part.stop - 1)])
    return image


def _resampled(image: vtk.vtkImageData, reference: vtk.vtkImageData) -> vtk.vtkImageData:
    resampled = slicer.vtkOrientedImageData()
    _Resample.ResampleOrientedImageToReferenceOrientedImage(image, reference, resampled)
    return resampled
