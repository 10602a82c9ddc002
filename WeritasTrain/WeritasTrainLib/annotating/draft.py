"""The case that is being made of one volume. All its state is in the scene, and is saved with it."""

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.core import Example, Labels, OutlineOrigin
from weritas.datasets import TrainingSet
from weritas.errors import WeritasError
from weritas.geometry import View, bounding_box
from WeritasLib.outlining.record import checksum
from WeritasLib.segments import Segmentation, labels_from_segmentation, segmentation_from_labels
from WeritasLib.volumes import Volume, grid_of, scan_from_volume

from WeritasTrainLib import DRAFT_ATTRIBUTE
from WeritasTrainLib.annotating.conventions import matching, numbered
from WeritasTrainLib.annotating.landmarks import LandmarkCurves, filled
from WeritasTrainLib.annotating.nesting import keep_nested, settle, with_nesting
from WeritasTrainLib.annotating.ownership import (
    is_case_of,
    note_use,
    other_scan_of,
    patient_item,
    scan_of,
    scene_outline_origin,
    tagged_origin,
)

OutlineKind = Literal["landmarks", "segments"]


@dataclass(frozen=True)
class Draft:
    """A hidden node that ties a volume to its landmarks or segments, and to the case they are saved as."""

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
    def of(cls, volume: Volume, kind: OutlineKind = "landmarks") -> "Draft":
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
    def landmarks(self) -> LandmarkCurves:
        return LandmarkCurves(self.node, self.volume)

    @property
    def kind(self) -> OutlineKind:
        """Which of the two kinds of outline is the case's."""
        return "segments" if self.node.GetParameter("source") == "segments" else "landmarks"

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
        return (
            {*self.segments} if self.kind == "segments" else {o.structure for o in self.landmarks.outlines()}
        )

    def choose_segments(self, segmentation: Segmentation | None, segments: Mapping[str, str]) -> None:
        """Take the outlines from segments, given by structure."""
        self.node.SetNodeReferenceID("segmentation", segmentation.GetID() if segmentation else None)
        self.node.SetParameter("segments", json.dumps(dict(segments)))
        self.use("segments")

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

    def show_own_segments(self) -> None:
        """Hide the segments that were opened or proposed for other scans: they would lie over this one."""
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if node.GetAttribute(DRAFT_ATTRIBUTE):
                node.SetDisplayVisibility(node is self.segmentation and self.kind == "segments")

    def middle(self) -> Floats | None:
        """A point `(3,)` in the middle of the outline, in the volume's own frame; None if there is none."""
        if self.kind == "landmarks":
            outlines = self.landmarks.outlines()
            return (
                max(outlines, key=lambda o: o.points.var(axis=0).sum()).points.mean(axis=0)
                if outlines
                else None
            )
        box = bounding_box(self._segment_labels(self.segments).masks[0]) if self.segments else None
        return (
            grid_of(self.volume).to_ras([(side.start + side.stop - 1) / 2 for side in box]) if box else None
        )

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
    def lost_landmarks(self) -> bool:
        """Whether its scene came back without some of its curves, and it has not been saved since."""
        return bool(self.node.GetParameter("lost landmarks"))

    def mark_landmarks_lost(self) -> None:
        """Untie it from its case, so that what is left never replaces the whole outline."""
        self.node.SetParameter("lost landmarks", "1")
        self.node.SetParameter("case", "")

    @property
    def has_unsaved_landmarks(self) -> bool:
        return self._points_checksum() != (self.node.GetParameter("saved points") or "0")

    def obstacle_to_saving(self, structures: Sequence[str]) -> str:
        """What keeps it from being saved, in a sentence; empty if nothing does."""
        if not structures:
            return _("Name the structure to outline first.")
        if self.kind == "landmarks":
            return self.landmarks.obstacle_to_saving(structures)
        if self.segmentation and (other := other_scan_of(self.segmentation, self.volume)):
            return _(
                "'{segmentation}' outlines the scan '{other}'. If it fits this scan too, say so with "
                "Specify geometry in Segment Editor."
            ).format(segmentation=self.segmentation.GetName(), other=other.GetName())
        for structure in structures:
            if structure not in self.segments:
                return _("Choose the segment that outlines {structure}.").format(structure=structure)
        if len({self.segments[structure] for structure in structures}) < len(structures):
            return _("Each structure needs a segment of its own.")
        return ""

    def follow_names(self, earlier: Sequence[str], structures: Sequence[str]) -> None:
        """Keep the outline of a structure that the user has just given another name."""
        curves, segments = self.landmarks.curves(), self.segments
        present = {curve.structure for curve in curves} | set(segments)
        old, new = present - set(structures), set(structures) - set(earlier) - present
        if len(old) == len(new) == 1:
            before, after = old.pop(), new.pop()
            for curve in self.landmarks.curves(before):
                curve.rename(after)
            renamed = {after if name == before else name: key for name, key in segments.items()}
            self.node.SetParameter("segments", json.dumps(renamed))

    def began_as(self, origin: OutlineOrigin) -> None:
        """Record where the present outline came from, so that saving can tell if it has changed."""
        labels = self.landmarks.labels() if self.kind == "landmarks" else self._segment_labels(self.segments)
        self.node.SetParameter(f"{self.kind} began", json.dumps([origin, _checksums(labels)]))

    def start_over(self) -> None:
        """Remove all landmarks, so that the next ones count as drawn."""
        self.landmarks.clear()
        self.node.SetParameter("landmarks began", "")

    def show_case(self, training_set: TrainingSet, name: str, example: Example | None) -> None:
        """Become a saved case, whose scan the volume holds. None stands for one without an outline."""
        entry = next(entry for entry in training_set.entries() if entry.name == name)
        if example is not None and entry.outlined and example.labels.structures:
            if entry.has_labels:
                self.add_segments(example.labels)
            else:
                self.landmarks.add(example.outlines)
            self.began_as(entry.origin)
        self.set_patient(entry.patient)
        self._tie_to(training_set, name)

    def save(self, training_set: TrainingSet, structures: Sequence[str], *, flat_ends: bool = False) -> str:
        """Add it to the training set, or update its case there, and return the case's name.

        With `flat_ends`, the checks will not hold it against the case that its outline ends abruptly.
        """
        if problem := self.obstacle_to_saving(structures):
            raise WeritasError(problem)
        scan = scan_from_volume(self.volume)
        outlines = self.landmarks.outlines() if self.kind == "landmarks" else []
        outlines.sort(key=lambda outline: structures.index(outline.structure))
        labels = filled(outlines, scan.grid) if outlines else self._segment_labels(structures)
        for structure, mask in zip(labels.structures, labels.masks, strict=True):
            if not mask.any():
                text = _("The outline of {structure} is empty, or does not lie on this scan.")
                raise WeritasError(text.format(structure=structure.name))
        origin = self._origin(labels)
        masks = None if outlines else labels
        name = self.case_in(training_set)
        if name and is_case_of(training_set, name, scan):
            training_set.set_outline(name, labels=masks, outlines=outlines, origin=origin)
            training_set.set_patient(name, self.patient)
        else:
            name = training_set.add(
                scan, labels=masks, outlines=outlines, patient=self.patient, origin=origin
            )
        if flat_ends:
            training_set.set_flat_ends(name)
        if self.kind == "segments":
            note_use(self.segmentation, self.volume)
        # The training set may have known the DICOM patient already.
        self.set_patient(next(entry.patient for entry in training_set.entries() if entry.name == name))
        self._tie_to(training_set, name)
        return name

    def _tie_to(self, training_set: TrainingSet, name: str) -> None:
        self.node.SetParameter("folder", str(training_set.folder))
        self.node.SetParameter("case", name)
        self.node.SetParameter("lost landmarks", "")
        self.node.SetParameter("saved points", self._points_checksum())

    def _points_checksum(self) -> str:
        points = [np.rint(100 * curve.points).astype(np.int64) for curve in self.landmarks.curves()]
        return str(zlib.crc32(b"".join(part.tobytes() for part in points)))

    def _segment_labels(self, structures: Collection[str]) -> Labels:
        settle(self.segmentation)
        chosen = [self.segments[structure] for structure in structures]
        labels = labels_from_segmentation(self.segmentation, self.volume, chosen)
        return replace(labels, structures=numbered(structures))

    def _origin(self, labels: Labels) -> OutlineOrigin:
        origin, checksums = json.loads(self.node.GetParameter(f"{self.kind} began") or '["drawn", []]')
        node, segment_ids = self.segmentation, self.segments.values()
        if self.kind == "segments" and node is not None:
            if known := scene_outline_origin(node, segment_ids):
                return known
            if origin == "drawn" and not (
                node.GetAttribute(DRAFT_ATTRIBUTE) and scan_of(node) is self.volume
            ):
                return tagged_origin(node, segment_ids)
        return "corrected" if origin == "accepted" and checksums != _checksums(labels) else origin


def segment_names(segmentation: Segmentation | None) -> dict[str, str]:
    """By segment ID."""
    segments = segmentation.GetSegmentation() if segmentation else None
    return {key: segments.GetSegment(key).GetName() for key in segments.GetSegmentIDs()} if segments else {}


def _checksums(labels: Labels) -> list[int]:
    return sorted(checksum(mask, View.of(labels.grid)) for mask in labels.masks)
