"""Segments as masks, and masks as segments. No temporary node enters the scene."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support
from weritas import __version__
from weritas.arrays import Bools
from weritas.errors import WeritasError
from weritas.formats.terminology import terminology
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.scan import Labels, Structure

from WeritasLib.volumes import Volume, grid_of, transform_between

Segmentation = slicer.vtkMRMLSegmentationNode
_Resample = slicer.vtkOrientedImageDataResample
_LABELMAP = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()


def new_segmentation(volume: Volume, name: str) -> Segmentation:
    """An empty segmentation on the volume's grid and under its transform."""
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(name))
    lay_on(node, volume)
    node.GetDisplayNode().SetOpacity2DFill(0.15)  # The boundary has to be judged through the fill.
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    return node


def lay_on(node: Segmentation, volume: Volume) -> None:
    """Give a segmentation that is still empty the volume's grid and transform."""
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)


def add_segment(node: Segmentation, name: str) -> str:
    """Add an empty segment with the colour and terminology that go with its name, and return its ID."""
    term = terminology(name, node.GetSegmentation().GetNumberOfSegments())
    segment_id = node.GetSegmentation().AddEmptySegment("", name, [part / 255 for part in term.colour])
    segment = node.GetSegmentation().GetSegment(segment_id)
    segment.SetTag(slicer.vtkSegment.GetTerminologyEntryTagName(), term.slicer_entry)
    segment.SetTag("DICOM.SegmentAlgorithmType", "SEMIAUTOMATIC")
    segment.SetTag("DICOM.SegmentAlgorithmName", f"Weritas {__version__}")
    return segment_id


def segmentation_from_labels(labels: Labels, volume: Volume, name: str) -> Segmentation:
    """A new segmentation with a segment for each structure, in order. `labels` lie on the volume's grid."""
    node = new_segmentation(volume, name)
    for structure, mask in zip(labels.structures, labels.masks, strict=True):
        write_mask(node, add_segment(node, structure.name), mask, volume)
    return node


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
    first, last = np.reshape(image.GetExtent(), (3, 2))[::-1].T
    values = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(last - first + 1)
    low = np.maximum(first, 0)
    high = np.maximum(np.minimum(last + 1, grid.shape), low)
    mask[tuple(map(slice, low, high))] = values[tuple(map(slice, low - first, high - first))] > 0
    return mask


def write_mask(node: Segmentation, segment_id: str, mask: Bools, volume: Volume) -> None:
    """Replace one segment by a mask `[k, j, i]` on the volume's grid. Other segments stay whole."""
    box = bounding_box(mask, 1) or (slice(0, 1),) * 3
    image = _empty_image(grid_of(volume), box)
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(mask[box].astype(np.uint8).ravel(), deep=True))
    if node.GetTransformNodeID() != volume.GetTransformNodeID():
        _Resample.TransformOrientedImage(image, transform_between(volume, node))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(image, node, segment_id, logic.MODE_REPLACE)


def _empty_image(grid: Grid, box: tuple[slice, ...]) -> vtk.vtkImageData:
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    image.SetExtent([end for part in reversed(box) for end in (part.start, part.stop - 1)])
    return image


def _resampled(image: vtk.vtkImageData, reference: vtk.vtkImageData) -> vtk.vtkImageData:
    resampled = slicer.vtkOrientedImageData()
    _Resample.ResampleOrientedImageToReferenceOrientedImage(image, reference, resampled)
    return resampled
