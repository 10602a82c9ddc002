"""A prostate's diameters as line markups whose ends the user can drag."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import slicer
from slicer.i18n import tr as _
from weritas.arrays import Floats
from weritas.measuring import Diameter
from weritas.reporting import CaseReport

from WeritasLib.markups import referred_to
from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.segments import add_node
from WeritasLib.shape_display import remove_nodes
from WeritasLib.volumes import affine_to_world, from_world, is_resized, to_world

Line: TypeAlias = slicer.vtkMRMLMarkupsLineNode
_LINES, _MOVED = "WeritasDiameter", "Weritas.MovedCalipers"
_COLOUR = (0.2, 1.0, 1.0)
_SAME_PLACE = 1e-3  # mm


class Calipers(slicer.util.VTKObservationMixin):
    """One that the user has moved stays where it is when the outline changes, until it is reset.

    A report's ends are in the volume's own frame or, if its transform resizes it, as displayed. The scene
    keeps moved ends in view coordinates, as it does corrections. `changed` is called whenever one moves.
    """

    def __init__(self, outline: StoredOutline, changed: Callable[[], None]) -> None:
        super().__init__()
        self._outline, self._changed = outline, changed
        self._drawn: dict[Line, tuple[Diameter, str | None]] = {}  # with the ID of its transform
        self.wanted = any(line.GetDisplayVisibility() for line in self.lines)

    @property
    def lines(self) -> list[Line]:
        """Those that are still in the scene."""
        return referred_to(self._outline.segmentation, _LINES)

    @property
    def moved(self) -> dict[str, Floats]:
        """The ends `(2, 3)` that the user chose, in the volume's own frame, by the diameter's name."""
        self._note_drags()
        return {name: self._outline.view.to_ras(np.array(ends)) for name, ends in self._stored().items()}

    def move(self, name: str, ends: Floats) -> None:
        """Put a caliper's ends at two points `(2, 3)` of the volume's own frame."""
        self._store(self._stored() | {name: self._outline.view.from_ras(ends).tolist()})
        self._changed()

    def reset(self, name: str | None = None) -> None:
        """Let one caliper, or all, follow the outline again."""
        self._note_drags()
        self._store({own: ends for own, ends in self._stored().items() if name not in (own, None)})
        self._drawn.clear()
        self._changed()

    def applied_to(self, report: CaseReport) -> CaseReport:
        """The report with the user's ends in place of the automatic ones."""
        volume, names = self._outline.volume, [caliper.name for caliper in report.calipers]
        for name, ends in self.moved.items() if names else ():
            if names.count(name) == 1:
                report = report.with_caliper(name, *(to_world(volume, ends) if is_resized(volume) else ends))
        return report

    def section(self, caliper: Diameter) -> Floats:
        """`(4, 4)`: the SliceToRAS of a view that shows one of the report's calipers where it was taken."""
        volume = self._outline.volume
        if not is_resized(volume):
            start, end = map(tuple, to_world(volume, [caliper.start, caliper.end]))
            normal = affine_to_world(volume)[:3, :3] @ caliper.section[:3, 2]
            caliper = replace(caliper, start=start, end=end, normal=tuple(normal))
        return caliper.section

    def drawing(self, calipers: Sequence[Diameter]) -> Iterator[None]:
        """Bring the lines up to date. A step ends before each line that has to be added."""
        volume = self._outline.volume
        if len(self.lines) != len(calipers):
            self.removeObservers()
            self._drawn.clear()
            remove_nodes(*self.lines)
            self._outline.segmentation.RemoveNodeReferenceIDs(_LINES)
            for caliper in calipers:
                yield
                self._add_line(caliper)
        frame = volume.GetTransformNodeID() if calipers and not is_resized(volume) else None
        self.removeObservers()
        self._drawn = {line: (caliper, frame) for line, caliper in zip(self.lines, calipers, strict=True)}
        for line, (caliper, frame) in self._drawn.items():
            _draw(line, caliper, frame)
            self.addObserver(line, line.PointModifiedEvent, self._dragged)

    def _dragged(self, *_event: object) -> None:
        self._changed()

    def _note_drags(self) -> None:
        """Hardening a transform moves the ends too, but it also takes the line out of that transform."""
        volume = self._outline.volume
        for line, (caliper, frame) in self._drawn.items():
            ends = _ends(line)
            same_frame = line.GetScene() and line.GetTransformNodeID() == frame and len(ends) == 2
            if volume and same_frame and not np.allclose(ends, [caliper.start, caliper.end], 0, _SAME_PLACE):
                self._drawn[line] = caliper.moved(*ends), frame
                own = ends if frame else from_world(volume, ends)
                self._store(self._stored() | {caliper.name: self._outline.view.from_ras(own).tolist()})

    def _stored(self) -> dict[str, list[list[float]]]:
        return json.loads(self._outline.segmentation.GetAttribute(_MOVED) or "{}")

    def _store(self, moved: dict[str, list[list[float]]]) -> None:
        self._outline.segmentation.SetAttribute(_MOVED, json.dumps(moved))

    def _add_line(self, caliper: Diameter) -> None:
        segmentation = self._outline.segmentation
        line = add_node("vtkMRMLMarkupsLineNode", caliper.name.capitalize(), segmentation)
        line.CreateDefaultDisplayNodes()
        line.SetDisplayVisibility(self.wanted and segmentation.GetDisplayVisibility())
        segmentation.AddNodeReferenceID(_LINES, line.GetID())


def _ends(line: Line) -> Floats:
    count = line.GetNumberOfControlPoints()
    return np.reshape([tuple(line.GetNthControlPointPosition(n)) for n in range(count)], (-1, 3))


def _draw(line: Line, caliper: Diameter, frame: str | None) -> None:
    """The points are moved, never replaced: the user may be holding one."""
    short = {"transverse": _("TR"), "anteroposterior": _("AP"), "craniocaudal": _("CC")}
    line.SetAndObserveTransformNodeID(frame)
    with slicer.util.NodeModify(line):
        for index, end in enumerate((caliper.start, caliper.end)):
            if index == line.GetNumberOfControlPoints():
                line.AddControlPoint(*end)
            line.SetNthControlPointPosition(index, *end)
        # At the right or top end: the lines cross in the middle, and Slicer writes to a point's right.
        labelled = int(caliper.name == "craniocaudal")
        line.SetNthControlPointLabel(labelled, f"{short[caliper.name]} {caliper.length:.1f} mm")
        line.SetNthControlPointLabel(1 - labelled, "")
    if not line.GetFixedNumberOfControlPoints():  # It is new, or from a scene of the first release.
        line.SetFixedNumberOfControlPoints(True)
        line.SetLocked(False)
        display = line.GetDisplayNode()
        display.SetSelectedColor(_COLOUR)
        display.SetGlyphScale(1.8)
        display.SetLineThickness(0.3)  # of the glyph's size
        display.SetPointLabelsVisibility(True)
        display.SetPropertiesLabelVisibility(False)
