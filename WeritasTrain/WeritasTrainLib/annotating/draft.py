"""The case that is being made of one volume. All its state is in the scene, and is saved with it."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.core import Labels
from weritas.datasets import Entry, TrainingSet
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.segments import Segmentation, read_mask, segmentation_from_labels
from WeritasLib.shape_display import remove_nodes
from WeritasLib.sources import source_of
from WeritasLib.views import show_organ, show_point
from WeritasLib.volumes import Volume

from WeritasTrainLib import DRAFT_ATTRIBUTE
from WeritasTrainLib.annotating.conventions import matching
from WeritasTrainLib.annotating.curves import Curve
from WeritasTrainLib.annotating.landmarks import LandmarkCurves
from WeritasTrainLib.annotating.nesting import keep_nested, with_nesting
from WeritasTrainLib.annotating.ownership import (
    note_use,
    patient_item,
)
from WeritasTrainLib.annotating.slices import DrawnSlices

OutlineKind = Literal["slices", "landmarks", "segments"]
"""With "slices", the user corrects a proposal's or a case's segments, or draws a few slices without any."""


@dataclass(frozen=True)
class Draft:
    """A hidden node that ties a volume to its outline, and to the case that they are saved as."""

    node: slicer.vtkMRMLScriptedModuleNode

    @classmethod
    def all(cls) -> list["Draft"]:
        """Those whose volume is still in the scene."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        return [
            cls(node)
            for node in nodes
            if node.GetAttribute(DRAFT_ATTRIBUTE) and node.GetNodeReference("volume")
        ]

    @classmethod
    def of(cls, volume: Volume, kind: OutlineKind = "slices") -> "Draft":
        """The volume's draft; if it has none, a new one that starts with `kind`."""
        for draft in cls.all():
            if draft.volume is volume:
                return draft
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", "Weritas case")
        node.SetAttribute(DRAFT_ATTRIBUTE, "1")
        node.SetParameter("source", kind)
        node.SetNodeReferenceID("volume", volume.GetID())
        return cls(node)

    @property
    def volume(self) -> Volume:
        return self.node.GetNodeReference("volume")

    @property
    def is_usable(self) -> bool:
        """Whether its scan is still in the scene."""
        return self.volume is not None and self.volume.GetImageData() is not None

    @property
    def slices(self) -> DrawnSlices:
        return DrawnSlices(self.node, self.volume)

    @property
    def landmarks(self) -> LandmarkCurves:
        return LandmarkCurves(self.node, self.volume)

    @property
    def kind(self) -> OutlineKind:
        """Which kind of outline is the case's."""
        kind = self.node.GetParameter("source")
        return kind if kind in get_args(OutlineKind) else "landmarks"

    def curves(self) -> list[Curve]:
        """Those of its kind."""
        if self.kind == "segments":
            return []
        return self.landmarks.curves() if self.kind == "landmarks" else self.slices.curves()

    def use(self, kind: OutlineKind) -> None:
        self.node.SetParameter("source", kind)

    @property
    def segmentation(self) -> Segmentation | None:
        return self.node.GetNodeReference("segmentation")

    @property
    def segments(self) -> dict[str, str]:
        """The ID of each structure's segment, for those that have one."""
        chosen = json.loads(self.node.GetParameter("segments") or "{}")
        present = self.segmentation.GetSegmentation().GetSegmentIDs() if self.segmentation else ()
        return {structure: segment_id for structure, segment_id in chosen.items() if segment_id in present}

    @property
    def outlined(self) -> set[str]:
        """The structures that it has an outline of."""
        if self.kind == "landmarks":
            return {outline.structure for outline in self.landmarks.outlines()}
        return {*self.segments, *(curve.structure for curve in self.drawn_curves())}

    @property
    def proposal(self) -> SceneOutline | None:
        """The model's outline that its segments are, if they can be corrected here."""
        outlines = SceneOutline.all(self.volume) if self.kind == "slices" and self.segments else []
        return next((own for own in outlines if own.segmentation is self.segmentation), None)

    @property
    def declined(self) -> bool:
        """Whether the user would rather draw than have a proposal."""
        return bool(self.node.GetParameter("declined"))

    def decline_proposal(self) -> None:
        if (proposal := self.proposal) is not None:
            proposal.remove()
        self.node.SetParameter("declined", "1")

    @property
    def queued_as(self) -> str:
        """Its name among a folder's scans; empty if the user loaded it."""
        return self.node.GetParameter("queued as")

    @property
    def queued_phase(self) -> int | None:
        return json.loads(self.node.GetParameter("phase") or "null")

    def queue_as(self, name: str, phase: int | None) -> None:
        """`phase` is the one that was read from its file or study."""
        self.node.SetParameter("queued as", name)
        self.node.SetParameter("phase", json.dumps(phase))

    @property
    def series_uid(self) -> str:
        source = source_of(self.volume)
        return source.series_uid if source else ""

    def state(self) -> str:
        """A text that changes with the outline, and is quick to make."""
        segments = self.segments if self.kind != "landmarks" else {}
        changed = [_change_time(self.segmentation, key) for key in segments.values()]
        names = [curve.structure for curve in self.curves()]
        return str(
            [self.kind, self.points_checksum(), names, segments, changed, self.volume.GetTransformNodeID()]
        )

    def removing(self) -> Iterator[None]:
        """Take it out of the scene, with its scan and the outline that was made here, in short steps."""
        own = (
            self.segmentation
            if self.segmentation and self.segmentation.GetAttribute(DRAFT_ATTRIBUTE)
            else None
        )
        if (proposal := self.proposal) is not None:
            proposal.remove()
        curves = self._all_curves()
        remove_nodes(
            own, self.volume, self.node
        )  # First, so that no draft is ever left with half its curves.
        try:
            for curve in curves:
                yield
                curve.remove()
        finally:
            remove_nodes(*(curve.node for curve in curves))

    def choose_segments(self, segmentation: Segmentation | None, segments: Mapping[str, str]) -> None:
        """Take the outlines from segments, given by structure."""
        self.node.SetNodeReferenceID("segmentation", segmentation.GetID() if segmentation else None)
        self.node.SetParameter("segments", json.dumps(dict(segments)))

    def match_segments(
        self,
        segmentation: Segmentation | None,
        names: Mapping[str, str],
        structures: Sequence[str],
        *,
        lone: bool,
    ) -> None:
        """Choose the segment that is named after each structure, if any. `names` are by segment ID."""
        ids = {name: segment_id for segment_id, name in names.items()}
        found = zip(structures, matching(structures, list(names.values()), lone=lone), strict=True)
        self.choose_segments(segmentation, {structure: ids[n] for structure, n in found if n is not None})
        self.use("segments")

    def match_further(self, structures: Sequence[str]) -> None:
        """Choose the free segment that is named after each of these new structures, if any."""
        free = {
            name: key
            for key, name in segment_names(self.segmentation).items()
            if key not in self.segments.values()
        }
        pairs = zip(structures, matching(structures, list(free), lone=False), strict=True)
        if found := {structure: free[name] for structure, name in pairs if name is not None}:
            self.choose_segments(self.segmentation, found | self.segments)

    def add_segments(self, labels: Labels) -> None:
        """Take the outlines from a new segmentation of these masks."""
        name = _("{name} outline").format(name=self.volume.GetName())
        node = segmentation_from_labels(with_nesting(labels, 1), self.volume, name)
        keep_nested(node, self.volume)
        node.SetAttribute(DRAFT_ATTRIBUTE, "1")
        names = [structure.name for structure in labels.structures]
        self.choose_segments(node, dict(zip(names, node.GetSegmentation().GetSegmentIDs(), strict=True)))
        self.use("slices")

    def show_own_segments(self) -> None:
        """Hide the segments that were opened or proposed for other scans: they would lie over this one."""
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if node.GetAttribute(DRAFT_ATTRIBUTE):
                node.SetDisplayVisibility(node is self.segmentation and self.kind != "landmarks")
        for outline in SceneOutline.all(self.volume):
            if outline.segmentation is self.segmentation:
                outline.set_visible(self.kind != "landmarks")

    def show_in_views(self) -> None:
        """Turn the views to the middle of the outline, if it has one."""
        if self.kind != "landmarks" and self.segments:
            show_organ(
                self.volume, read_mask(self.segmentation, next(iter(self.segments.values())), self.volume)
            )
        elif outlines := [curve.points for curve in self.curves() if len(curve.points)]:
            show_point(self.volume, max(outlines, key=lambda points: points.var(axis=0).sum()).mean(axis=0))

    @property
    def patient(self) -> str:
        """The code that it was given, or else that of a scan which DICOM files under the same person."""
        person = patient_item(self.volume)
        relatives = [draft for draft in self.all() if person and patient_item(draft.volume) == person]
        return next(filter(None, (draft.node.GetParameter("patient") for draft in (self, *relatives))), "")

    def set_patient(self, patient: str) -> None:
        self.node.SetParameter("patient", patient.strip())

    def case_in(self, training_set: TrainingSet) -> str:
        """The name that it was saved under, or opened from; empty if neither."""
        same_set = Path(self.node.GetParameter("folder")) == training_set.folder
        return self.node.GetParameter("case") if same_set else ""

    @property
    def was_saved(self) -> bool:
        return bool(self.node.GetParameter("saved state"))

    @property
    def lost_landmarks(self) -> bool:
        """Whether its scene came back without some of its curves, and it has not been saved since."""
        return bool(self.node.GetParameter("lost landmarks"))

    def mark_landmarks_lost(self) -> None:
        """Untie it from its case, so that what is left never replaces the whole outline."""
        self.node.SetParameter("lost landmarks", "1")
        self.node.SetParameter("case", "")

    @property
    def has_unsaved_curves(self) -> bool:
        return self.points_checksum() != (self.node.GetParameter("saved points") or "0")

    @property
    def has_unsaved_work(self) -> bool:
        """Whether taking it out of the scene could lose anything of the user's."""
        proposal = self.proposal
        others = [own for own in SceneOutline.all(self.volume) if own is not proposal]
        hidden = self.slices.curves() if self.kind != "slices" else self.landmarks.curves()
        if others or hidden:
            return True
        if self.was_saved:
            return self.node.GetParameter("saved state") != self.state()
        return bool(self.curves()) or (not proposal.is_untouched() if proposal else bool(self.segments))

    def follow_names(self, earlier: Sequence[str], structures: Sequence[str]) -> None:
        """Keep the outline of a structure that the user has just given another name."""
        present = {curve.structure for curve in self._all_curves()} | set(self.segments)
        old, new = present - set(structures), set(structures) - set(earlier) - present
        if len(old) == len(new) == 1:
            self.rename(old.pop(), new.pop())

    def rename(self, before: str, after: str) -> None:
        """Call a structure something else."""
        for curve in self._all_curves():
            if curve.structure == before:
                curve.rename(after)
        renamed = {after if name == before else name: key for name, key in self.segments.items()}
        self.node.SetParameter("segments", json.dumps(renamed))

    def start_over(self) -> None:
        """Remove all landmarks, so that the next ones count as drawn."""
        self.landmarks.clear()
        self.node.SetParameter("landmarks began", "")

    def saved_as(self, training_set: TrainingSet, entry: Entry, points: str, state: str) -> None:
        """`points` and `state` are the `points_checksum` and the `state` that it had when it was written."""
        if self.kind != "landmarks" and self.segmentation is not None and self.volume is not None:
            note_use(self.segmentation, self.volume)
        self.set_patient(entry.patient)  # The training set may have known the DICOM patient already.
        self.tie_to(training_set, entry.name, points)
        self.node.SetParameter("saved state", state)

    def tie_to(self, training_set: TrainingSet, name: str, points: str) -> None:
        self.node.SetParameter("folder", str(training_set.folder))
        self.node.SetParameter("case", name)
        self.node.SetParameter("lost landmarks", "")
        self.node.SetParameter("saved points", points)

    def drawn_curves(self) -> list[Curve]:
        """The finished outlines of slices, if those are its kind."""
        return self.slices.finished() if self.kind == "slices" else []

    def _all_curves(self) -> list[Curve]:
        return [*self.landmarks.curves(), *self.slices.curves()]

    def points_checksum(self) -> str:
        points = [np.rint(100 * curve.points).astype(np.int64) for curve in self._all_curves()]
        return str(zlib.crc32(b"".join(part.tobytes() for part in points)))


def segment_names(segmentation: Segmentation | None) -> dict[str, str]:
    """By segment ID."""
    segments = segmentation.GetSegmentation() if segmentation else None
    return {key: segments.GetSegment(key).GetName() for key in segments.GetSegmentIDs()} if segments else {}


def _change_time(node: Segmentation, segment_id: str) -> int:
    segments = node.GetSegmentation()
    source = segments.GetSegment(segment_id).GetRepresentation(segments.GetSourceRepresentationName())
    return source.GetMTime() if source else 0
