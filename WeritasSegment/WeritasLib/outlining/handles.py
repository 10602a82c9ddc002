"""The point list that shows an outline's corrections, one point each, to be dragged or deleted."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.fitting import END_KINDS, Correction, CorrectionKind

from WeritasLib.markups import Markups, placed_points
from WeritasLib.outlining.record import as_point
from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.segments import add_node
from WeritasLib.shape_display import CORRECTING

POINTS = "WeritasPoints"
SAME_PLACE = 1e-3  # mm


def label_of(kind: CorrectionKind) -> str:
    """Beside a point. It is never empty, or Slicer would make one up."""
    words = {"inside": _("inside"), "outside": _("outside"), "starts": _("starts"), "ends": _("ends")}
    return (words | {"drawn": _("drawn"), "stroke": _("drawn")}).get(kind, " ")


def positions(corrections: Sequence[Correction]) -> Floats:
    """`(p, 3)`, RAS, mm."""
    return np.reshape([own.point for own in corrections], (-1, 3))


def moved_handles(outline: StoredOutline, corrections: Sequence[Correction]) -> Floats | None:
    """The list's points `(p, 3)`, in the volume's own frame, unless they are those of the `corrections`."""
    if (node := outline.segmentation.GetNodeReference(POINTS)) is None:
        return None
    view, known = outline.view, positions(corrections)
    placed = view.to_ras(view.from_ras(placed_points(node, outline.volume)))
    return None if placed.shape == known.shape and np.allclose(placed, known, 0, SAME_PLACE) else placed


def show_handles(outline: StoredOutline, corrections: Sequence[Correction]) -> Markups:
    """Make the list agree with the `corrections`, adding one to the scene if need be, and return it."""
    segmentation = outline.segmentation
    if (node := segmentation.GetNodeReference(POINTS)) is None:
        name = _("{name} corrections").format(name=segmentation.GetName())
        node = add_node("vtkMRMLMarkupsFiducialNode", name, segmentation)
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSelectedColor(CORRECTING)
        node.GetDisplayNode().SetGlyphScale(2.2)
        segmentation.SetNodeReferenceID(POINTS, node.GetID())
    moved = moved_handles(outline, corrections) is not None
    if moved or not node.GetNumberOfControlPoints():
        node.SetAndObserveTransformNodeID(outline.volume.GetTransformNodeID())
    if moved:
        node.RemoveAllControlPoints()
        for own in corrections:
            node.AddControlPoint(*own.point)
    for index, own in enumerate(corrections):
        node.SetNthControlPointLabel(index, label_of(own.kind))
        node.SetNthControlPointLocked(index, own.kind in ("drawn", "stroke"))
    node.GetDisplayNode().SetPointLabelsVisibility(True)
    return node


def corrections_at(
    points: Floats, applied: Sequence[Correction], new: Callable[[Floats], Correction]
) -> list[Correction]:
    """A point that was there before, or has been dragged, keeps its kind and structure. Others are `new`."""
    known, corrections = positions(applied), []
    for place, point in enumerate(points):
        same = np.flatnonzero(np.linalg.norm(known - point, axis=1) <= SAME_PLACE).tolist()
        if same and (place < len(applied) or len(points) <= len(applied)):
            corrections.append(applied[place if place in same else same[0]])
        elif len(points) == len(applied):
            corrections.append(replace(applied[place], point=as_point(point)))
        else:
            corrections.append(new(point))
    return corrections


def without_superseded(corrections: Sequence[Correction]) -> list[Correction]:
    """A structure starts in one slice only, and ends in one."""
    latest = {(own.kind, own.structure): own for own in corrections}
    return [own for own in corrections if own.kind not in END_KINDS or own is latest[own.kind, own.structure]]
