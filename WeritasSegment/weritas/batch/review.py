"""Going through a batch's outlines to accept, correct or reject each. It needs only what Slicer ships."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from weritas.batch.folder import BatchFolder
from weritas.batch.record_file import read_record
from weritas.batch.records import Decision, Record
from weritas.batch.reports import write_missing_reports
from weritas.core.labels import Labels
from weritas.core.nested_edits import agreeing
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.masks import resampled
from weritas.formats.names import PathLike
from weritas.formats.results import write_labels
from weritas.geometry.view import View
from weritas.measuring.enhancement import Enhancement
from weritas.measuring.measurements import measure
from weritas.stepping import finish


class Review:
    """A batch's results, the doubtful ones first. Every change is on disk when its call returns.

    Attributes:
        notes: on the reports of the case last changed, such as that one could not be written anew.
    """

    def __init__(self, path: PathLike) -> None:
        """Open a batch by its folder, or by a file in it such as `measurements.csv`."""
        path = Path(path).absolute()
        self.folder = BatchFolder(path.parent if path.is_file() else path)
        records = sorted(self.folder.records(), key=lambda record: record.urgency)
        if not records:
            raise WeritasError(
                f"{path} holds no results of a batch. Choose a folder that 'weritas segment' wrote."
            )
        self._records = {record.case: record for record in records}
        self._scans: dict[str, Scan] = {}  # the last two that were read
        self._phases_after: dict[Scan, Scan | None] = {}
        self.notes: tuple[str, ...] = ()
        bookmark = self.folder.bookmark
        self._place = bookmark.read_text("utf-8", "surrogateescape") if bookmark.is_file() else ""

    @property
    def records(self) -> tuple[Record, ...]:
        """Failed scans, then doubtful ones, then the rest by rising confidence. Reviewing keeps the order."""
        return tuple(self._records.values())

    def current(self) -> Record | None:
        """The case last gone to if it is undecided, or else the next that is. None when all are done."""
        return self._undecided(skip=0)

    def next(self) -> Record | None:
        """Go on to the next undecided case, coming round to any that were passed over."""
        record = self.upcoming()
        return record and self.go_to(record.case)

    def upcoming(self) -> Record | None:
        """The case that `next` would go to. To `load` it ahead makes the next `load` quick."""
        return self._undecided(skip=1)

    def go_to(self, case: str) -> Record:
        """Remember this case as the one to come back to."""
        record = self._records[case]
        with atomic_path(self.folder.bookmark) as temporary:
            temporary.write_text(case, "utf-8", "surrogateescape")
        self._place = case
        return record

    def load(self, case: str) -> tuple[Scan, Labels]:
        """The scan, and its mask as it is now."""
        record = self._outlined(case)
        scan = self._scans.pop(case, None) or self.folder.scan(record)
        self._scans = dict(list(self._scans.items())[-1:]) | {case: scan}
        return scan, self.folder.labels(record, scan)

    def phase_after(self, case: str) -> Scan | None:
        """The phase after contrast from which the case's enhancement was measured, if it was."""
        record = self._outlined(case)
        if not record.post_fingerprint:
            return None
        scan = self._scans.get(case) or self.load(case)[0]
        known = {own: after for own, after in self._phases_after.items() if own in self._scans.values()}
        self._phases_after = known | {scan: known.get(scan) or self.folder.phase_after(record, scan)}
        return self._phases_after[scan]

    def save(self, case: str, labels: Labels) -> Record:
        """Replace the mask, if `labels` differ from it. The first time, the automatic one is kept."""
        return self._store(self._with_mask(case, labels))

    def accept(self, case: str, labels: Labels | None = None) -> Record:
        """Accept the mask as it is, or as corrected to `labels`."""
        record = self._outlined(case) if labels is None else self._with_mask(case, labels)
        return self._decide(record, "accepted")

    def reject(self, case: str) -> Record:
        """Mark the outline as unusable. Its files stay."""
        return self._decide(self._outlined(case), "rejected")

    def set_psa(self, case: str, psa: float | None) -> Record:
        """Record the serum PSA in ng/mL, or remove it."""
        return self._store(self._outlined(case).with_psa(psa))

    def set_calipers(self, case: str, ends: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> Record:
        """Record the two ends, RAS, mm, of each caliper that was moved, by its name. The others are reset."""
        record = self._outlined(case)
        report = record.shown.with_calipers_reset()
        for name, (start, end) in ends.items():
            report = report.with_caliper(name, start, end)
        return self._store(replace(record, report=report))

    def _undecided(self, skip: int) -> Record | None:
        cases = list(self._records)
        first = cases.index(self._place) + skip if self._place in cases else 0
        onwards = (self._records[case] for case in cases[first:] + cases[:first])
        return next((record for record in onwards if record.status == "ok" and not record.decision), None)

    def _outlined(self, case: str) -> Record:
        """As it is on disk now, since a batch or another review may be at work in the folder."""
        record, listed = read_record(self.folder.record_file(case)), self._records[case]
        if listed.fingerprint not in ("", record.fingerprint):
            raise WeritasError(
                f"{case} is being outlined again, or is another scan now. Open the batch anew."
            )
        self._records[case] = record
        if record.status != "ok":
            raise WeritasError(f"{case} has no outline. {record.error or 'Resume the batch to make one.'}")
        return record

    def _with_mask(self, case: str, labels: Labels) -> Record:
        (scan, before), record = self.load(case), self._records[case]
        given = dict(
            zip((s.name for s in labels.structures), resampled(labels, scan.grid).masks, strict=True)
        )
        names = [structure.name for structure in before.structures]
        if sorted(given) != sorted(names):
            raise WeritasError(f"The outline of {case} must have these structures: {', '.join(names)}.")
        after = replace(before, masks=np.array([given[name] for name in names]))
        changed = np.flatnonzero((after.masks != before.masks).any(axis=(1, 2, 3))).tolist()
        painted = changed[0] if len(changed) == 1 else None
        masks = after.masks if painted is not None else after.with_whole_parents().masks
        after = replace(
            after, masks=agreeing(before.masks, masks, after.structures, View.of(scan.grid), painted)
        )
        if np.array_equal(after.masks, before.masks):
            return record
        post = self.phase_after(case)
        outlines = np.logical_or.reduce(before.masks)
        enhancement = finish(Enhancement.aligning(scan, post, outlines)) if post else None
        (mask, format), *shapes = self.folder.outputs(record)
        for path in (mask, *(path for path, _ in shapes)):
            if path.exists() and not self.folder.automatic(path).exists():
                with atomic_path(self.folder.automatic(path)) as temporary:
                    shutil.copyfile(path, temporary)
        self.folder.remove_reports(record)
        write_labels(after, scan, mask, format=format, edited=True)
        # A surface or landmarks cannot follow an edited mask, and must not pass for it.
        for path, _ in shapes:
            path.unlink(missing_ok=True)
        record = self._records[case] = replace(record, report=record.shown.edited_to(after, enhancement))
        self.folder.save(record)
        self.folder.draw(record, scan, after)
        return record

    def _decide(self, record: Record, decision: Decision) -> Record:
        self.go_to(record.case)
        return self._store(replace(record, decision=decision))

    def _store(self, record: Record) -> Record:
        # Version 1 may have measured a structure without those inside it.
        if not record.fingerprint and any(structure.inside for structure in record.structures):
            with suppress(WeritasError):
                sizes = measure(self.load(record.case)[1])
                record = replace(record, report=replace(record.shown, measurements=sizes))
        if not record.reads_as(self._records[record.case]):
            self.folder.remove_reports(record)
        self.folder.save(record)
        self._records[record.case] = record
        try:
            self.notes = write_missing_reports(self.folder, record)
        except WeritasError as error:
            self.notes = (f"{error} Resume the batch to write the reports of {record.case}.",)
        self.folder.publish()
        return record
