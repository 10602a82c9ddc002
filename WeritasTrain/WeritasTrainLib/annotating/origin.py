"""Who made a draft's outline: the user, or a model that the user corrected or accepted."""

import json

from weritas.core import Labels, OutlineOrigin
from weritas.geometry import View
from WeritasLib.outlining.record import checksum

from WeritasTrainLib import DRAFT_ATTRIBUTE
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.ownership import scan_of, scene_outline_origin, tagged_origin
from WeritasTrainLib.annotating.sketch import sketch_of


def began_as(draft: Draft, origin: OutlineOrigin) -> None:
    """Record where the present outline came from, so that saving can tell if it has changed."""
    checksums = (
        mask_checksums(sketch_of(draft, sorted(draft.outlined)).labels()) if origin == "accepted" else []
    )
    draft.node.SetParameter(_began_key(draft), json.dumps([origin, checksums]))


def origin_of(draft: Draft) -> tuple[OutlineOrigin, list[int]]:
    """Who made the outline. An accepted one stays so only while its masks have any checksums given."""
    origin, checksums = json.loads(draft.node.GetParameter(_began_key(draft)) or '["drawn", []]')
    node, segment_ids = draft.segmentation, draft.segments.values()
    if draft.kind == "landmarks":
        return origin, checksums
    if node is None or not segment_ids:
        return "drawn", []
    if known := scene_outline_origin(node, segment_ids):
        return known, []
    if origin == "drawn" and not (node.GetAttribute(DRAFT_ATTRIBUTE) and scan_of(node) is draft.volume):
        return tagged_origin(node, segment_ids), []
    return origin, checksums


def mask_checksums(labels: Labels) -> list[int]:
    return sorted(checksum(mask, View.of(labels.grid)) for mask in labels.masks)


def _began_key(draft: Draft) -> str:
    return "landmarks began" if draft.kind == "landmarks" else "segments began"
