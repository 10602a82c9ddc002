"""What the drafts of a scene need once it has been loaded."""

from WeritasLib.markups import Markups
from WeritasLib.node_names import unique_name
from WeritasLib.shape_display import remove_nodes
from WeritasLib.sources import file_of

from WeritasTrainLib import DRAFT_ATTRIBUTE
from WeritasTrainLib.annotating.curves import OWN_FILE_ATTRIBUTE, curve_nodes
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.nesting import keep_nested


def follow_segments() -> None:
    """Keep the segments that were opened or proposed nested, as before the scene was saved."""
    for draft in Draft.all():
        if draft.segmentation and draft.segmentation.GetAttribute(DRAFT_ATTRIBUTE) and draft.is_usable:
            keep_nested(draft.segmentation, draft.volume)


def mend_curves() -> None:
    """Give each curve a file, and drop those that had to share one.

    Weritas 0.1.0 named every curve after its structure alone, and two scenes may use the same names.
    """
    by_file: dict[str, list[tuple[Draft, Markups]]] = {}
    for draft in Draft.all():
        for node in (curve.node for curve in draft.landmarks.curves()):
            if not node.GetAttribute(OWN_FILE_ATTRIBUTE) and (file := file_of(node)):
                by_file.setdefault(str(file).lower(), []).append((draft, node))
    for sharing in (sharing for sharing in by_file.values() if len(sharing) > 1):
        drafts, nodes = zip(*sharing, strict=True)
        # All are now copies of one outline. If several scans shared the file, nothing says whose it is.
        remove_nodes(*(nodes[1:] if len(set(drafts)) == 1 else nodes))
        for draft in drafts:
            draft.mark_landmarks_lost()
    for node in reversed(curve_nodes()):
        node.SetName(unique_name(node.GetName(), node))
        node.SetAttribute(OWN_FILE_ATTRIBUTE, "1")
