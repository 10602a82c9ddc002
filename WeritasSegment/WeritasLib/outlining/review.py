"""A batch under review, with one case at a time in the scene as an outline that can be corrected."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _
from weritas.batch import Record, Review
from weritas.core import Labels
from weritas.errors import WeritasError
from weritas.formats import resampled
from weritas.geometry import View
from weritas.reporting import LIBRARIES

from WeritasLib.libraries import require
from WeritasLib.outlining.contrast import Phase
from WeritasLib.outlining.export import require_writer
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.record import OutlineRecord, Part, checksum, start_to_view
from WeritasLib.outlining.stored import VOLUME
from WeritasLib.segments import segmentation_from_labels
from WeritasLib.shape_display import remove_nodes
from WeritasLib.volumes import Volume, grid_of, volume_from_scan, voxel_checksum

_CASE = "Weritas.BatchCase"


class SceneReview:
    """The present case's corrections are written whenever it is left.

    Args:
        outline_of: gives the outline that counts for a volume, with every click applied.
        volume: the case that a reopened scene already holds.
    """

    def __init__(
        self,
        folder: str | Path,
        outline_of: Callable[[Volume], SceneOutline | None],
        volume: Volume | None = None,
    ) -> None:
        self.batch, self._outline_of = Review(folder), outline_of
        known = [record.case for record in self.batch.records]
        self._volume = volume if volume and volume.GetAttribute(_CASE) in known else None

    @property
    def volume(self) -> Volume | None:
        """The present case's scan."""
        return self._volume if self._volume and self._volume.GetScene() else None

    @property
    def case(self) -> str | None:
        return self.volume.GetAttribute(_CASE) if self.volume else None

    def go_to(self, case: str) -> None:
        """Leave the present case, and add this one's scan and mask to the scene."""
        self.leave()
        self._volume = self._opened(self.batch.go_to(case))

    def decide(self, accepted: bool) -> None:
        """Accept or reject the present case, and leave it."""
        case = self.case
        assert case is not None
        if accepted and self._outline_of(self.volume) is None:
            raise WeritasError(_("The outline was deleted. Reject the case, or segment it again."))
        self.save()
        if accepted:
            self.batch.accept(case)
        else:
            self.batch.reject(case)
        self._remove_case()

    def leave(self) -> None:
        self.save()
        self._remove_case()

    def save(self) -> None:
        """Write the present case's corrections, PSA and calipers to the batch."""
        case = self.case
        if case is None or (outline := self._outline_of(self.volume)) is None:
            return
        record = next(record for record in self.batch.records if record.case == case)
        saved = resampled(self.batch.load(case)[1], grid_of(outline.volume))
        reviewed = _reviewed(saved, outline)
        if outline.origin() == "corrected" or outline.calipers.moved or outline.record.psa != record.psa:
            with suppress(
                WeritasError
            ):  # The corrections are kept all the same, and the batch leaves a note.
                require(
                    _("This batch's report"), *(name for kind in record.reports for name in LIBRARIES[kind])
                )
        if not np.array_equal(reviewed.masks, saved.masks):
            require_writer(record.format)
            self.batch.save(case, reviewed)
        if outline.record.psa != record.psa:
            self.batch.set_psa(case, outline.record.psa)
        # Last, since new masks get new calipers.
        if calipers := next(own for own in self.batch.records if own.case == case).shown.calipers:
            moved = {name: (start, end) for name, (start, end) in outline.calipers.moved.items()}
            if moved or any(caliper.edited for caliper in calipers):
                self.batch.set_calipers(case, moved)

    def _opened(self, record: Record) -> Volume:
        scan, labels = self.batch.load(record.case)
        volume = volume_from_scan(scan, record.case)
        volume.SetAttribute(_CASE, record.case)
        view = View.of(scan.grid, record.plane)
        segmentation = segmentation_from_labels(labels, volume, f"{record.case} outline")
        segmentation.SetNodeReferenceID(VOLUME, volume.GetID())
        # Without a checksum, a mask that was edited in an earlier review never passes for an untouched one.
        parts = tuple(
            Part(segment_id, structure, 0 if record.edited else checksum(mask, view))
            for segment_id, structure, mask in zip(
                segmentation.GetSegmentation().GetSegmentIDs(), labels.structures, labels.masks, strict=True
            )
        )
        start, voxels = start_to_view(record.job.start, view), voxel_checksum(volume, None)
        made = OutlineRecord(
            record.model, view.plane, view.shape, scan.phase, start, parts, voxels, psa=record.psa
        )
        outline = SceneOutline(segmentation, made.with_verdict(record.shown))
        for caliper in record.shown.calipers:
            if caliper.edited:
                outline.calipers.move(caliper.name, np.array([caliper.start, caliper.end]))
        if outline.contrast.applies:
            later, name = self.batch.phase_after(record.case), _("{case} after contrast")
            after = Phase(volume_from_scan(later, name.format(case=record.case))) if later else None
            outline.contrast.choose(after, from_batch=True)
        return volume

    def _remove_case(self) -> None:
        """Remove what the batch has on disk. An outline that holds more of the user's stays."""
        volume, self._volume = self.volume, None
        if volume is None:
            return
        saved, spared = self._outline_of(volume), False
        loaded = [own.contrast.after for own in SceneOutline.all(volume) if own.contrast.from_batch]
        for outline in SceneOutline.all(volume):
            segments = outline.segmentation.GetSegmentation().GetNumberOfSegments()
            if outline.is_untouched() or (outline is saved and segments == len(outline.parts)):
                outline.remove()
            else:
                spared = True
        if not spared:
            remove_nodes(volume, *(after.volume for after in loaded if after))


def _reviewed(saved: Labels, outline: SceneOutline) -> Labels:
    """The case's masks, with the outline's segments in their place. A deleted segment is an empty mask."""
    names, masks = [structure.name for structure in saved.structures], saved.masks.copy()
    outline.segments.settle()
    for part in outline.record.parts:
        if part.name not in names:
            raise WeritasError(
                _("This outline is of '{name}', but the batch has {names}.").format(
                    name=part.name, names=", ".join(names)
                )
            )
        masks[names.index(part.name)] = outline.mask(part) if part in outline.parts else False
    return replace(saved, masks=masks).with_whole_parents()
