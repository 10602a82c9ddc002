"""Which scan and patient an outline belongs to, and who made it."""

from collections.abc import Collection

import slicer
import vtk
from weritas.core import OutlineOrigin
from WeritasLib.markups import Markups
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.segments import Segmentation
from WeritasLib.sources import same_study
from WeritasLib.volumes import Volume

_SCAN = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
_USED_FOR = "Weritas.UsedFor"


def note_use(node: Segmentation | Markups, volume: Volume) -> None:
    """Record that a node of the user's outlines this scan."""
    node.SetNodeReferenceID(_USED_FOR, volume.GetID())


def scan_of(node: Segmentation | Markups) -> Volume | None:
    """The scan that it was drawn on or used for, if that is known and still in the scene."""
    return node.GetNodeReference(_SCAN) or node.GetNodeReference(_USED_FOR)


def other_scan_of(node: Segmentation | Markups, volume: Volume) -> Volume | None:
    """The node's own scan, if that is neither this one nor of its study."""
    own = scan_of(node)
    return own if own is not None and not same_study(own, volume) else None


def scene_outline_origin(node: Segmentation, segment_ids: Collection[str]) -> OutlineOrigin | None:
    """None unless Weritas Segment made one of the segments in this scene."""
    for outline in SceneOutline.all():
        if outline.segmentation is node and set(segment_ids) & set(outline.segment_ids):
            return outline.origin()
    return None


def tagged_origin(node: Segmentation, segment_ids: Collection[str]) -> OutlineOrigin:
    """By the segments' tags, which a model's outline keeps when it is cloned, or saved and loaded again."""
    for segment_id in segment_ids:
        algorithm = vtk.reference("")
        node.GetSegmentation().GetSegment(segment_id).GetTag("DICOM.SegmentAlgorithmName", algorithm)
        if algorithm.get().startswith("Weritas"):
            return "accepted"
    return "drawn"


def patient_item(volume: Volume) -> int:
    """The patient item above the volume in the subject hierarchy; 0 if there is none."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    return item and hierarchy.GetItemAncestorAtLevel(item, "Patient")
