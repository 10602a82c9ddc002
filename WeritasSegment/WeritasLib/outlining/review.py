"""A batch under review, with one case at a time in the scene as an outline that can be corrected."""

from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from slicer.i18n import tr as _
from weritas.arrays import Bools
from weritas.batch import Record, Review
from weritas.core import Labels, Scan
from weritas.errors import WeritasError
from weritas.formats import resampled
from weritas.geometry import Grid, View
from weritas.reporting import LIBRARIES

from WeritasLib.libraries import require
from WeritasLib.outlining.contrast import Phase
from WeritasLib.outlining.export import require_writer
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.record import OutlineRecord, Part, checksum, correction_to_view, start_to_view
from WeritasLib.outlining.stored import VOLUME
from WeritasLib.segments import segmentation_from_labels
from WeritasLib.shape_display import remove_nodes
from WeritasLib.stepper import Work, in_thread
from WeritasLib.volumes import Volume, grid_of, volume_from_scan, voxel_checksum

_CASE = "Weritas.BatchCase"


class SceneReview:
    """The batch's files are read and written in a thread, so only one of these works may run at a time.

    Args:
        outline_of: gives the outline that counts for a volume, with every click applied.
        volume: the case that a reopened scene already holds.
    """

    def __init__(
        self,
        batch: Review,
        outline_of: Callable[[Volume], SceneOutline | None],
        volume: Volume | None = None,
    ) -> None:
        self.batch, self._outline_of = batch, outline_of
        known = [record.case for record in self.batch.records]
        self._volume = volume if volume and volume.GetAttribute(_CASE) in known else None

    @property
    def volume(self) -> Volume | None:
        """The present case's scan."""
        return self._volume if self._volume and self._volume.GetScene() else None

    @property
    def case(self) -> str | None:
        return self.volume.GetAttribute(_CASE) if self.volume else None

    def opening(self, case: str) -> Work:
        """Put a case in the scene in place of the present one, which must have been saved."""
        scan, labels, later = yield from in_thread(partial(_read, self.batch, case))
        record = yield from in_thread(partial(self.batch.go_to, case))
        self.remove_case()
        yield None
        self._volume = yield from self._opened(record, scan, labels, later)

    def reading_ahead(self) -> Work:
        """Read the next case while the user looks at this one. Opening it will tell of any fault."""
        if (record := self.batch.upcoming()) is not None and record.case != self.case:
            with suppress(WeritasError, OSError):
                yield from in_thread(partial(_read, self.batch, record.case))

    def deciding(self, accepted: bool) -> Work:
        """Accept or reject the present case."""
        case = self.case
        assert case is not None
        if accepted and self._outline_of(self.volume) is None:
            raise WeritasError(_("The outline was deleted. Reject the case, or segment it again."))
        yield from self.saving()
        yield from in_thread(partial(self.batch.accept if accepted else self.batch.reject, case))

    def saving(self) -> Work:
        """Write the present case's corrections, PSA and calipers to the batch."""
        case = self.case
        if case is None or (outline := self._outline_of(self.volume)) is None:
            return
        record = next(record for record in self.batch.records if record.case == case)
        psa, grid = outline.record.psa, grid_of(outline.volume)
        moved = {name: (start, end) for name, (start, end) in outline.calipers.moved.items()}
        outline.segments.settle()
        masks = {part.name: part in outline.parts and outline.mask(part) for part in outline.record.parts}
        if outline.origin() == "corrected" or moved or psa != record.psa:
            with suppress(
                WeritasError
            ):  # The corrections are saved all the same, and the batch leaves a note.
                libraries = (name for kind in record.reports for name in LIBRARIES[kind])
                require(_("This batch's report"), *libraries)
        if labels := (yield from in_thread(partial(_changed_labels, self.batch, case, grid, masks))):
            require_writer(record.format)
            record = yield from in_thread(partial(self.batch.save, case, labels))
        if psa != record.psa:
            yield from in_thread(partial(self.batch.set_psa, case, psa))
        calipers = record.shown.calipers  # Last, since new masks get new calipers.
        if calipers and (moved or any(caliper.edited for caliper in calipers)):
            yield from in_thread(partial(self.batch.set_calipers, case, moved))

    def _opened(
        self, record: Record, scan: Scan, labels: Labels, later: Scan | None
    ) -> Generator[None, None, Volume]:
        volume = volume_from_scan(scan, record.case)
        volume.SetAttribute(_CASE, record.case)
        view = View.of(scan.grid, record.plane)
        yield None
        segmentation = segmentation_from_labels(labels, volume, f"{record.case} outline")
        segmentation.SetNodeReferenceID(VOLUME, volume.GetID())
        yield None
        # Without a checksum, a mask that was edited in an earlier review never passes for an untouched one.
        parts = tuple(
            Part(segment_id, structure, 0 if record.edited else checksum(mask, view))
            for segment_id, structure, mask in zip(
                segmentation.GetSegmentation().GetSegmentIDs(), labels.structures, labels.masks, strict=True
            )
        )
        start, voxels = start_to_view(record.job.start, view), voxel_checksum(volume, None)
        said = tuple(correction_to_view(own, view) for own in record.job.stated_corrections(view))
        made = OutlineRecord(
            record.model, view.plane, view.shape, scan.phase, start, parts, voxels, said, psa=record.psa
        )
        outline = SceneOutline(segmentation, made.with_verdict(record.shown))
        if said:
            outline.corrections.show_points()
        for caliper in record.shown.calipers:
            if caliper.edited:
                outline.calipers.move(caliper.name, np.array([caliper.start, caliper.end]))
        if outline.contrast.applies:
            yield None
            name = _("{case} after contrast")
            after = Phase(volume_from_scan(later, name.format(case=record.case))) if later else None
            outline.contrast.choose(after, from_batch=True)
        return volume

    def remove_case(self) -> None:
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


def _read(batch: Review, case: str) -> tuple[Scan, Labels, Scan | None]:
    return *batch.load(case), batch.phase_after(case)


def _changed_labels(batch: Review, case: str, grid: Grid, masks: Mapping[str, Bools | bool]) -> Labels | None:
    """The case's labels on `grid`, replaced by name with `masks` `[k, j, i]`; None if they stay the same."""
    saved = resampled(batch.load(case)[1], grid)
    names, merged = [structure.name for structure in saved.structures], saved.masks.copy()
    for name, mask in masks.items():
        if name not in names:
            raise WeritasError(f"This outline is of '{name}', but the batch has {', '.join(names)}.")
        merged[names.index(name)] = mask
    labels = replace(saved, masks=merged).with_whole_parents()
    return None if np.array_equal(labels.masks, saved.masks) else labels
