"""A result in the scene: ordinary segments, which know their making and keep their measurements true."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
import qt
import slicer
import vtk
from slicer.i18n import tr as _
from weritas.arrays import Bools, Floats
from weritas.core.anatomy import PROSTATE, parse_name
from weritas.core.cases import OutlineOrigin
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import View
from weritas.measuring.measurements import Measurements, checked_psa, measure

from WeritasLib import RECORD_ATTRIBUTE
from WeritasLib.markups import Markups, stop_placing
from WeritasLib.outlining import measuring
from WeritasLib.outlining.corrections import POINTS, Corrections
from WeritasLib.outlining.record import OutlineRecord, Part, checksum
from WeritasLib.segments import Segmentation, as_displayed, read_mask, show_in_3d
from WeritasLib.shape_display import remove_nodes
from WeritasLib.stepper import Stepper, Work
from WeritasLib.volumes import Volume, grid_of, is_resized

VOLUME = "WeritasVolume"
_AFTER_BRUSH_STROKE = 0.2  # seconds


class SceneOutline(slicer.util.VTKObservationMixin):
    """There is one for each segmentation node that Weritas has filled. Get it with `of`.

    Attributes:
        corrections: the user's boundary points, with undo and redo.
        measurements: as in the table node. They follow any change to the segments.
        listeners: called after the measurements have changed.
    """

    _known: ClassVar[dict[Segmentation, "SceneOutline"]] = {}

    def __init__(self, segmentation: Segmentation, record: OutlineRecord) -> None:
        super().__init__()
        if segmentation in self._known:
            self._known[segmentation]._forget()
        self._known[segmentation] = self
        self.segmentation = segmentation
        self.record = record
        self.corrections = Corrections(self)
        self.measurements: tuple[Measurements, ...] = ()
        self.listeners: list[Callable[[], None]] = []
        self._stepper = Stepper()
        events = slicer.vtkSegmentation
        for event in (events.SourceRepresentationModified, events.SegmentRemoved, events.SegmentModified):
            self.addObserver(segmentation, event, self._segments_changed)
        self.addObserver(segmentation, segmentation.TransformModifiedEvent, self._segments_changed)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._node_leaving)
        self.addObserver(scene, scene.StartCloseEvent, self._forget)

    @classmethod
    def of(cls, segmentation: Segmentation) -> "SceneOutline":
        """The outline in a segmentation node, also after the scene was reopened."""
        if segmentation in cls._known:
            return cls._known[segmentation]
        text = segmentation.GetAttribute(RECORD_ATTRIBUTE)
        if not text:
            raise WeritasError(_("'{name}' was not made by Weritas.").format(name=segmentation.GetName()))
        return cls(segmentation, OutlineRecord.from_json(text))

    @classmethod
    def all(cls) -> list["SceneOutline"]:
        """Those in the scene that can be worked on, the oldest first."""
        outlines = []
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            try:
                outlines.append(cls.of(node))
            except WeritasError:
                continue  # To us it is an ordinary segmentation.
        return [outline for outline in outlines if outline.exists]

    @property
    def record(self) -> OutlineRecord:
        return self._record

    @record.setter
    def record(self, record: OutlineRecord) -> None:
        self._record = record
        self.segmentation.SetAttribute(RECORD_ATTRIBUTE, record.to_json())

    @property
    def volume(self) -> Volume:
        """The volume that was outlined; None once it has left the scene."""
        return self.segmentation.GetNodeReference(VOLUME)

    @property
    def view(self) -> View:
        return View.of(grid_of(self.volume), self.record.plane)

    @property
    def parts(self) -> list[Part]:
        """The structures whose segments the user has not deleted."""
        return [part for part in self.record.parts if self._segment(part)]

    @property
    def segment_ids(self) -> list[str]:
        return [part.segment_id for part in self.parts]

    @property
    def exists(self) -> bool:
        """Whether the volume and at least one segment are still in the scene."""
        has_volume = self.volume is not None and self.volume.GetImageData() is not None
        return self._known.get(self.segmentation) is self and has_volume and bool(self.parts)

    @property
    def busy(self) -> bool:
        """Whether the measurements have yet to catch up with the segments."""
        return self._stepper.running

    @property
    def table(self) -> slicer.vtkMRMLTableNode:
        """The measurements, a row for each structure; None before the first measuring."""
        return self.segmentation.GetNodeReference(measuring.TABLE)

    @property
    def diameter_lines(self) -> list[slicer.vtkMRMLMarkupsLineNode]:
        return measuring.diameter_lines(self.segmentation)

    def mask(self, part: Part) -> Bools:
        """A segment as it is now, `[k, j, i]` on the volume's grid."""
        return read_mask(self.segmentation, part.segment_id, self.volume)

    def labels(self) -> Labels:
        """The segments as they are now, with their names and the model's label values."""
        structures = tuple(Structure(self._segment(part).GetName(), part.label) for part in self.parts)
        return Labels(np.stack([self.mask(part) for part in self.parts]), grid_of(self.volume), structures)

    def origin(self) -> OutlineOrigin:
        """Whether the user has changed the boundary in any way, or left it as the model gave it."""
        view = self.view
        changed = self.record.points or any(checksum(self.mask(p), view) != p.fitted for p in self.parts)
        return "corrected" if changed else "accepted"

    def is_untouched(self) -> bool:
        """Whether the node holds nothing of the user's: no correction, edit, new name or other segment."""
        return (
            self.segmentation.GetSegmentation().GetNumberOfSegments()
            == len(self.record.parts)
            == len(self.parts)
            and all(self._segment(part).GetName() == part.name for part in self.parts)
            and self.origin() == "accepted"
        )

    def set_psa(self, psa: float | None) -> None:
        """Set the serum PSA, in ng/mL, from which the density follows."""
        self.record = replace(self.record, psa=None if psa is None else checked_psa(psa))
        self.measure_soon()

    def measure(self) -> tuple[Measurements, ...]:
        """Bring the measurements, table and lines up to date at once."""
        self._stepper.stop()
        for _step in self._measuring():
            pass
        return self.measurements

    def measure_soon(self, delay: float = 0) -> None:
        """Do the same in short steps, between the window's events."""
        self._stepper.start(self._measuring(), delay)

    def add_surface(self) -> None:
        """Let the 3D views show the segments. Slicer keeps the surface up to date from then on."""
        if self.view.dimensions == 3:
            surfaces = {
                part.segment_id: self.corrections.surface(part, self.mask(part)) for part in self.parts
            }
            show_in_3d(self.segmentation, self.volume, surfaces)

    def middle(self) -> Floats | None:
        """`(3,)`, in the volume's own frame: the middle of the first segment; None if that is empty."""
        box = bounding_box(self.mask(self.parts[0]))
        return self.view.grid.to_ras([(side.start + side.stop - 1) / 2 for side in box]) if box else None

    def is_visible(self) -> bool:
        display = self.segmentation.GetDisplayNode()
        return bool(
            display and display.GetVisibility() and any(map(display.GetSegmentVisibility, self.segment_ids))
        )

    def set_visible(self, visible: bool) -> None:
        """Show or hide the outline's own segments and lines."""
        display = self.segmentation.GetDisplayNode()
        if display is not None:
            display.SetVisibility(visible or display.GetVisibility())
            for segment_id in self.segment_ids:
                display.SetSegmentVisibility(segment_id, visible)
        for line in self.diameter_lines:
            line.SetDisplayVisibility(visible)

    def remove(self) -> None:
        """Take the segmentation out of the scene, with its points, table and lines."""
        companions = self._companions()
        self._forget()
        remove_nodes(*companions, self.segmentation)

    def _segment(self, part: Part) -> slicer.vtkSegment:
        return self.segmentation.GetSegmentation().GetSegment(part.segment_id)

    def _companions(self) -> list[slicer.vtkMRMLNode]:
        points: Markups | None = self.segmentation.GetNodeReference(POINTS)
        stop_placing(points)
        return [points, self.table, *self.diameter_lines]

    def _measuring(self) -> Work:
        measurements: list[Measurements] = []
        resized = self.exists and is_resized(self.volume)
        for part in self.parts if self.exists else []:
            # A prostate keeps its diameters under whatever name the user gives the segment.
            name = part.name if parse_name(part.name)[0] == PROSTATE else self._segment(part).GetName()
            mask, grid = self.mask(part), grid_of(self.volume)
            if resized and mask.any():  # Like Segment Statistics and Slicer's rulers.
                mask, grid = as_displayed(mask, self.volume)
            measurements += measure(Labels(mask[None], grid, (Structure(name, part.label),)))
            yield None
        self.measurements = tuple(measurements)
        if self.volume is not None:
            frame = None if resized else self.volume.GetTransformNodeID()
            yield from measuring.publishing(self.segmentation, frame, measurements, self.record.psa)
        for listener in list(self.listeners):
            listener()

    def _segments_changed(self, *_event: object) -> None:
        self.measure_soon(_AFTER_BRUSH_STROKE)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _node_leaving(self, _scene: object, _event: str, node: slicer.vtkMRMLNode) -> None:
        if node is self.volume:
            self._stepper.stop()
            self.corrections.release()
        elif node is self.segmentation:
            companions = self._companions()
            self._forget()
            # Not at once: the user may be deleting these in the same sweep.
            qt.QTimer.singleShot(0, lambda: remove_nodes(*companions))

    def _forget(self, *_event: object) -> None:
        self._stepper.stop()
        self.removeObservers()
        self.corrections.release()
        self._known.pop(self.segmentation, None)
