"""The phase after contrast that goes with an outline of breasts, aligned with the one that was outlined."""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.core import FIBROGLANDULAR, Labels, Scan, Source
from weritas.errors import WeritasError
from weritas.fitting import Flag
from weritas.formats import first_enhanced
from weritas.measuring import Enhancement
from weritas.reporting import CaseReport

from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.series_choice import volume_after
from WeritasLib.sources import other_study
from WeritasLib.volumes import (
    Volume,
    affine_to_world,
    grid_of,
    is_resized,
    phase_count,
    scan_from_volume,
    voxel_checksum,
)

_VOLUME, _CHOICE = "WeritasAfterContrast", "Weritas.AfterContrast"


@dataclass(frozen=True)
class Phase:
    """An ordinary volume, or one phase of a sequence by its `number` from 0."""

    volume: Volume
    number: int | None = None


class Contrast:
    """The scene keeps the choice. `changed` is called after each."""

    def __init__(self, outline: StoredOutline, changed: Callable[[], None]) -> None:
        self._outline, self._changed = outline, changed
        self._aligned_for: object = None
        self._aligned: Enhancement | str | None = None  # text says why it could not be

    @property
    def applies(self) -> bool:
        """Whether the outline has tissue whose enhancement is measured."""
        return any(own.anatomy == FIBROGLANDULAR and own.inside for own in self._outline.structures)

    @property
    def after(self) -> Phase | None:
        volume = self._outline.segmentation.GetNodeReference(_VOLUME)
        return Phase(volume, self._choice()["phase"]) if volume and volume.GetImageData() else None

    @property
    def from_batch(self) -> bool:
        """Whether a batch chose the phase. Its record then says which, and the choice is not the user's."""
        return bool(self._choice()["batch"])

    def choose(self, after: Phase | None, *, from_batch: bool = False) -> None:
        node = self._outline.segmentation
        node.SetNodeReferenceID(_VOLUME, after.volume.GetID() if after else None)
        node.SetAttribute(_CHOICE, json.dumps({"phase": after and after.number, "batch": from_batch}))
        self._changed()

    def usual(self) -> Phase | None:
        """The phase that the command line would take, of the scan's own sequence or study."""
        volume, phase = self._outline.volume, self._outline.record.phase
        if phase is None:
            later = volume_after(volume)
            return later and Phase(later, 0 if phase_count(later) > 1 else None)
        phases = (scan_from_volume(volume, number) for number in range(1, phase_count(volume)))
        found = first_enhanced(scan_from_volume(volume, 0), phases) if phase == 0 else None
        return Phase(volume, found.phase) if found else None

    def offered(self) -> list[Phase]:
        """Every phase in the scene but the outlined one and those of other exams."""
        own = Phase(self._outline.volume, self._outline.record.phase)
        phases = [
            Phase(volume, number)
            for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
            if volume.GetClassName() == "vtkMRMLScalarVolumeNode" and volume.GetImageData()
            if not volume.GetHideFromEditors() and not other_study(own.volume, volume)
            for number in (range(phase_count(volume)) if phase_count(volume) > 1 else [None])
        ]
        return [phase for phase in phases if phase != own]

    def aligning(self, labels: Labels) -> Generator[None, None, Enhancement | None]:
        """The enhancement in and round `labels`, in short steps. It is kept until either phase changes."""
        volume, after = self._outline.volume, self.after if self.applies else None
        if after is None:
            self._aligned_for = self._aligned = None
            return None
        to_own = np.linalg.inv(affine_to_world(volume)) @ affine_to_world(after.volume)
        places = [grid_of(volume).ijk_to_ras, to_own @ grid_of(after.volume).ijk_to_ras]
        state = (
            after,
            voxel_checksum(after.volume, after.number),
            np.round(places, 4).tolist(),
            is_resized(volume),
        )
        if state != self._aligned_for:
            try:
                before, later = self._scans(after)
                source = later.source or Source(Path(after.volume.GetName()))  # for the note to name
                later = replace(later, grid=replace(later.grid, ijk_to_ras=places[1]), source=source)
                self._aligned = yield from Enhancement.aligning(
                    before, later, np.logical_or.reduce(labels.masks)
                )
            except WeritasError as error:
                self._aligned = str(error)
            self._aligned_for = state
        return self._aligned if isinstance(self._aligned, Enhancement) else None

    def noted_in(self, report: CaseReport) -> CaseReport:
        """With a note on what was compared, or a flag that says why nothing could be."""
        aligned = self._aligned
        if isinstance(aligned, str):
            return replace(report, flags=tuple(dict.fromkeys([*report.flags, Flag("enhancement", aligned)])))
        return (
            replace(report, notes=(*report.notes, aligned.note))
            if aligned and not self.from_batch
            else report
        )

    def _scans(self, after: Phase) -> tuple[Scan, Scan]:
        volume = self._outline.volume
        if other_study(volume, after.volume):
            raise WeritasError(_("The phase after contrast is of another patient or exam."))
        if is_resized(volume):
            raise WeritasError(_("Enhancement is not measured under a transform that resizes the scan."))
        return scan_from_volume(volume, self._outline.record.phase), scan_from_volume(
            after.volume, after.number
        )

    def _choice(self) -> dict[str, int | None]:
        return json.loads(
            self._outline.segmentation.GetAttribute(_CHOICE) or '{"phase": null, "batch": false}'
        )
