"""A result in the scene, which keeps its measurements true and stays off other patients' scans."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import ClassVar

import numpy as np
import qt
import slicer
import vtk
from slicer.i18n import tr as _
from weritas.errors import WeritasError
from weritas.measuring import Measurements, checked_psa
from weritas.reporting import CaseReport

from WeritasLib import RECORD_ATTRIBUTE
from WeritasLib.markups import stop_placing
from WeritasLib.outlining.calipers import Calipers
from WeritasLib.outlining.contrast import Contrast
from WeritasLib.outlining.corrections import Corrections
from WeritasLib.outlining.measuring import TABLE, fill_table, measuring, report_of
from WeritasLib.outlining.record import OutlineRecord
from WeritasLib.outlining.stored import VOLUME, StoredOutline, stored_record
from WeritasLib.outlining.surfaces import surface_of
from WeritasLib.screen import ScreenWatcher, keep_to_scan
from WeritasLib.segments import Segmentation, show_in_3d
from WeritasLib.shape_display import remove_nodes
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.views import show_organ, show_point
from WeritasLib.volumes import Volume

_AFTER_BRUSH_STROKE = 0.2  # seconds


class SceneOutline(StoredOutline, slicer.util.VTKObservationMixin):
    """There is one for each segmentation node that Weritas has filled. Get it with `of`.

    Attributes:
        corrections: the user's boundary points, with undo and redo.
        calipers: a prostate's diameters, which the user can move.
        contrast: the phase after contrast that goes with breasts.
        listeners: called after the measurements or the views have changed.
    """

    _known: ClassVar[dict[Segmentation, "SceneOutline"]] = {}

    def __init__(self, segmentation: Segmentation, record: OutlineRecord) -> None:
        StoredOutline.__init__(self, segmentation, record)
        slicer.util.VTKObservationMixin.__init__(self)
        if segmentation in self._known:
            self._known[segmentation]._forget()
        self._known[segmentation] = self
        self.corrections = Corrections(self, self.measure_soon)
        self.calipers = Calipers(self, self._publish_soon)
        self.contrast = Contrast(self, self.measure_soon)
        self._measured: tuple[Measurements, ...] = ()  # before any caliper was moved
        self._edited = False
        self.listeners: list[Callable[[], None]] = []
        self._stepper, self._publisher = Stepper(), Stepper()
        self._screen = ScreenWatcher(self._screen_changed)
        events = slicer.vtkSegmentation
        for event in (events.SourceRepresentationModified, events.SegmentRemoved, events.SegmentModified):
            self.addObserver(segmentation, event, self._segments_changed)
        self.addObserver(segmentation, segmentation.TransformModifiedEvent, self._segments_changed)
        self.addObserver(self.volume, self.volume.ImageDataModifiedEvent, self._voxels_changed)
        self.addObserver(self.volume, self.volume.TransformModifiedEvent, self._segments_changed)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._node_leaving)
        self.addObserver(scene, scene.StartCloseEvent, self._forget)

    @classmethod
    def of(cls, segmentation: Segmentation) -> "SceneOutline":
        """The outline in a segmentation node, also after the scene was reopened."""
        if segmentation in cls._known:
            return cls._known[segmentation]
        words = {"name": segmentation.GetName()}
        if not segmentation.GetAttribute(RECORD_ATTRIBUTE):
            raise WeritasError(_("'{name}' was not made by Weritas.").format(**words))
        if segmentation.GetNodeReference(VOLUME) is None:
            raise WeritasError(_("The scan of '{name}' is not in the scene.").format(**words))
        return cls(segmentation, stored_record(segmentation))

    @classmethod
    def all(cls, volume: Volume | None = None) -> list["SceneOutline"]:
        """Those in the scene, or of one volume, that can be worked on; the oldest first."""
        return [found for found in cls._found(volume) if isinstance(found, cls) and found.exists]

    @classmethod
    def fault(cls, volume: Volume) -> str:
        """Why an outline of the volume is only an ordinary segmentation to us; empty if none is."""
        found = list(cls._found(volume))
        if errors := [str(error) for error in found if isinstance(error, WeritasError)]:
            return errors[0]
        if not cls.all(volume) and any(isinstance(own, cls) and own.scan_replaced for own in found):
            return _("The volume has changed since it was outlined. Segment it again.")
        return ""

    @classmethod
    def _found(cls, volume: Volume | None) -> Iterator["SceneOutline | WeritasError"]:
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if volume is None or node.GetNodeReference(VOLUME) is volume:
                try:
                    yield cls.of(node)
                except WeritasError as error:
                    yield error

    @property
    def exists(self) -> bool:
        """Whether the scan that was outlined and at least one segment are still in the scene."""
        has_volume = self.volume is not None and self.volume.GetImageData() is not None
        known = self._known.get(self.segmentation) is self
        return known and has_volume and bool(self.parts) and not self.scan_replaced

    @property
    def busy(self) -> bool:
        """Whether it has yet to catch up with the segments or the views."""
        return self._stepper.running or self._publisher.running or self._screen.pending

    @property
    def table(self) -> slicer.vtkMRMLTableNode:
        """The measurements, a row for each structure; None before the first measuring."""
        return self.segmentation.GetNodeReference(TABLE)

    @property
    def measurements(self) -> tuple[Measurements, ...]:
        """As in the table node. They follow any change to the segments or the calipers."""
        return self._measured if self.volume is None else self.report.measurements

    @property
    def report(self) -> CaseReport:
        """The latest measurements, with all that is said of them."""
        report = report_of(self, self._measured, self._edited)
        return self.contrast.noted_in(self.calipers.applied_to(report))

    def set_psa(self, psa: float | None) -> None:
        """Set the serum PSA, in ng/mL, from which the density follows."""
        self.record = replace(self.record, psa=None if psa is None else checked_psa(psa))
        self._publish_soon()

    def measure(self) -> tuple[Measurements, ...]:
        """Bring the measurements, table and lines up to date at once."""
        self.measure_soon()
        self.catch_up()
        return self.measurements

    def catch_up(self) -> None:
        """Do at once any measuring that is due."""
        if not (self._measured or self._stepper.running):
            self.measure_soon()
        self._stepper.finish()
        self._publisher.finish()

    def measure_soon(self, delay: float = 0) -> None:
        """Do the same in short steps, between the window's events."""
        self._stepper.start(self._measuring(), delay)

    def is_untouched(self) -> bool:
        return super().is_untouched() and not self.calipers.moved

    def add_surface(self) -> None:
        """Let the 3D views show the segments. Slicer keeps the surface up to date from then on."""
        if self.view.dimensions == 3:
            view, result = self.view, self.corrections.result if self.corrections.ready else None
            known = {own.segment_id: surface_of(self.mask(own), own, view, result) for own in self.parts}
            show_in_3d(self.segmentation, self.volume, known)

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
        self.show_calipers(self.calipers.wanted)

    def show_calipers(self, wanted: bool) -> None:
        """Whether the lines are drawn whenever the segments are. At first they are not."""
        self.calipers.wanted = wanted
        for line in self.calipers.lines:
            line.SetDisplayVisibility(wanted and self.is_visible())
        self._keep_to_scan()

    def show_in_views(self) -> None:
        """Zoom the views to the outline, on the middle slices of its first segment."""
        outer = [self.mask(part) for part in self.parts if not part.structure.inside or part is self.parts[0]]
        show_organ(self.volume, reduce(np.logical_or, outer), self.record.plane)
        if (middle := self.middle()) is not None:
            show_point(self.volume, middle)

    def remove(self) -> None:
        """Take the segmentation out of the scene, with its points, table and lines."""
        companions = self._companions()
        self._forget()
        remove_nodes(*companions, self.segmentation)

    def _companions(self) -> list[slicer.vtkMRMLNode]:
        stop_placing(self.corrections.node)
        return [self.corrections.node, self.table, *self.calipers.lines]

    def _keep_to_scan(self) -> None:
        if self.volume is not None:
            keep_to_scan(self.volume, [self.segmentation, *self.calipers.lines])

    def _screen_changed(self) -> None:
        self._keep_to_scan()
        self._tell_listeners()

    def _tell_listeners(self) -> None:
        for listener in list(self.listeners):
            listener()

    def _measuring(self) -> Work:
        self._publisher.stop()
        sizes: tuple[Measurements, ...] = ()
        if self.exists:
            stacking, self._edited = self.labels_later(), self.origin() == "corrected"
            factors = [None if self.is_painted(part) else part.size_factor for part in self.parts]
            labels = yield from in_thread(stacking)
            enhancement = yield from self.contrast.aligning(labels)
            sizes = yield from measuring(self.volume, labels, factors, enhancement)
        self._measured = sizes
        yield from self._publishing()

    def _publish_soon(self) -> None:
        if self._stepper.running or not self._measured:
            self.measure_soon()
        else:
            self._publisher.start(self._publishing())

    def _publishing(self) -> Work:
        if self.volume is not None:
            report, is_new = self.report, self.table is None
            fill_table(self.segmentation, report)
            yield from self.calipers.drawing(report.calipers)
            if is_new:  # Later, the user may have chosen to see it on another scan.
                self._keep_to_scan()
        self._tell_listeners()

    def _voxels_changed(self, *_event: object) -> None:
        if self.scan_replaced:
            self.set_visible(False)

    def _segments_changed(self, *_event: object) -> None:
        self.measure_soon(_AFTER_BRUSH_STROKE)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _node_leaving(self, _scene: object, _event: str, node: slicer.vtkMRMLNode) -> None:
        if node is self.volume:
            self._stepper.stop()
            self.corrections.release()
        elif (after := self.contrast.after) and node is after.volume:
            self.measure_soon()
        elif node is self.segmentation:
            companions = self._companions()
            self._forget()
            # Not at once: the user may be deleting these in the same sweep.
            qt.QTimer.singleShot(0, lambda: remove_nodes(*companions))

    def _forget(self, *_event: object) -> None:
        self._stepper.stop()
        self._publisher.stop()
        self._screen.close()
        self.calipers.removeObservers()
        self.segments.close()
        self.removeObservers()
        self.corrections.release()
        self._known.pop(self.segmentation, None)
