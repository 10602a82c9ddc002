"""Keep each draft's outline off other scans, whichever module is open."""

from functools import cache

import slicer
from WeritasLib.screen import ScreenWatcher, keep_to_scan

from WeritasTrainLib import DRAFT_ATTRIBUTE
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.ownership import scan_of


@cache
def watch_screen() -> ScreenWatcher:
    """Begin, unless that has been done. It goes on until Slicer quits."""
    return ScreenWatcher(_keep_drafts_to_their_scans)


def keep_draft_to_its_scan(draft: Draft) -> None:
    keep_to_scan(draft.volume, [curve.node for curve in draft.curves()])
    if draft.segmentation is not None:
        keep_to_scan(scan_of(draft.segmentation) or draft.volume, [draft.segmentation])


def _keep_drafts_to_their_scans() -> None:
    for draft in Draft.all():
        if draft.volume.GetImageData() is not None:
            keep_draft_to_its_scan(draft)
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if node.GetAttribute(DRAFT_ATTRIBUTE) and scan_of(node) is None:  # Its scan was deleted.
            node.SetDisplayVisibility(False)
