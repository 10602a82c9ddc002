"""Structures within structures: which a case may lack, and keeping a case's own segments nested."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import slicer
from weritas.core import DRAWN_INSIDE, Labels, Structure, coverage, nested, with_known_parents
from WeritasLib.nested_segments import NestedSegments
from WeritasLib.segments import Segmentation, labels_from_segmentation
from WeritasLib.volumes import Volume

_KEPT: dict[Segmentation, NestedSegments] = {}


def with_nesting(labels: Labels, least: float = DRAWN_INSIDE) -> Labels:
    """With the parents that the names or the masks show. A parent covers at `least` so much of its child."""
    return replace(
        labels, structures=nested(with_known_parents(labels.structures), coverage(labels.masks), least)
    )


def needed(structures: Sequence[Structure], present: Collection[str]) -> list[str]:
    """The names that a case must have, given those `present`: the outer ones, unless all their parts are."""
    names = []
    for own in structures:
        parts = [other.name for other in structures if other.inside == own.name]
        if own.name in present or not (own.inside or (len(parts) > 1 and {*parts} <= {*present})):
            names.append(own.name)
    return names


def keep_nested(node: Segmentation, volume: Volume) -> None:
    """From now on, painting one segment takes along those that now lie wholly inside it, or round it."""
    for gone in [other for other in _KEPT if other.GetScene() is not slicer.mrmlScene]:
        _KEPT.pop(gone).close()
    segmentation = node.GetSegmentation()
    if node not in _KEPT and segmentation.GetNumberOfSegments() > 1:
        labels = with_nesting(labels_from_segmentation(node, volume), 1)
        known = dict(zip(segmentation.GetSegmentIDs(), labels.structures, strict=True))
        _KEPT[node] = NestedSegments(
            node,
            volume,
            None,
            lambda: {key: own for key, own in known.items() if segmentation.GetSegment(key)},
        )


def settle(node: Segmentation) -> None:
    """Mend at once what the last stroke left."""
    if node in _KEPT:
        _KEPT[node].settle()
