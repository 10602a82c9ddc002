"""One case of a batch in the scene, as a volume with an outline that can be corrected."""

from dataclasses import replace

from slicer.i18n import tr as _
from weritas.batch.records import Record as BatchRecord
from weritas.batch.review import Review
from weritas.core.labels import Labels
from weritas.errors import WeritasError
from weritas.formats.masks import resampled
from weritas.geometry.view import View

from WeritasLib.outlining.outline import VOLUME, SceneOutline
from WeritasLib.outlining.record import OutlineRecord, Part, checksum
from WeritasLib.segments import segmentation_from_labels
from WeritasLib.volumes import Volume, grid_of, volume_from_scan

CASE_ATTRIBUTE = "Weritas.BatchCase"


def open_case(review: Review, record: BatchRecord) -> Volume:
    """Add the case's scan and its present mask to the scene."""
    scan, labels = review.load(record.case)
    volume = volume_from_scan(scan, record.case)
    volume.SetAttribute(CASE_ATTRIBUTE, record.case)
    view = View.of(scan.grid, record.plane)
    segmentation = segmentation_from_labels(labels, volume, f"{record.case} outline")
    segmentation.SetNodeReferenceID(VOLUME, volume.GetID())
    segment_ids = segmentation.GetSegmentation().GetSegmentIDs()
    # Without a checksum, a mask that was edited in an earlier review never passes for an untouched one.
    parts = tuple(
        Part(segment_ids[n], n, s.name, s.label, 0 if record.edited else checksum(labels.masks[n], view))
        for n, s in enumerate(labels.structures)
    )
    SceneOutline(
        segmentation, OutlineRecord(record.model, view.plane, view.shape, None, None, parts, psa=record.psa)
    )
    return volume


def reviewed_labels(review: Review, case: str, outline: SceneOutline) -> Labels:
    """The case's masks, with the outline's segments in their place. A deleted segment is an empty mask."""
    saved = resampled(review.load(case)[1], grid_of(outline.volume))
    names, masks = [structure.name for structure in saved.structures], saved.masks.copy()
    for part in outline.record.parts:
        if part.name not in names:
            raise WeritasError(
                _("This outline is of '{name}', but the batch has {names}.").format(
                    name=part.name, names=", ".join(names)
                )
            )
        masks[names.index(part.name)] = outline.mask(part) if part in outline.parts else False
    return replace(saved, masks=masks)
