"""Check an outline, and correct it by the click."""

from collections.abc import Callable

import numpy as np
import qt
import slicer
import vtk
from slicer.i18n import tr as _
from weritas.errors import WeritasError
from weritas.fitting import END_KINDS, CorrectionKind, DoubtfulSlice
from weritas.stepping import finish

from WeritasLib.markups import Markups, interaction_node, is_placing, start_placing, stop_placing
from WeritasLib.outlining.corrections import Corrections
from WeritasLib.outlining.doubts import verdict_on
from WeritasLib.outlining.handles import label_of
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.record import index_in
from WeritasLib.panel.tools import CURVES, Tools, finished_line, new_curve
from WeritasLib.segments import open_segment_editor
from WeritasLib.shape_display import CORRECTING, DOUBTFUL, ShapeDisplay
from WeritasLib.stepper import Stepper, Work
from WeritasLib.views import show_point, show_volume
from WeritasLib.widgets import Button, Notice, column, narrow_combo, offer, row, text_label


class Correcting(slicer.util.VTKObservationMixin):
    """Works on one outline at a time, and only while the module is open."""

    def __init__(self, form: qt.QFormLayout) -> None:
        super().__init__()
        self._outline: SceneOutline | None = None
        self._points: Markups | None = None
        self._curve: Markups | None = None
        self._curve_kind: CorrectionKind = "drawn"
        self._stepper, self._changer = Stepper(), Stepper()  # Only the first's work can be begun anew.
        self._dragging = False
        self._obstacle = ""
        self._slices: list[DoubtfulSlice] = []
        self._visited: set[int] = set()
        self.preview = ShapeDisplay(CORRECTING, in_3d=False)
        self.doubt = ShapeDisplay(DOUBTFUL, width=4, in_3d=False)

        self.verdict, self.notice, self.hint = Notice(), Notice(), text_label()
        self.next_button = Button(
            _("Next doubtful slice"), _("Go to where the model is least sure."), self._next_doubt
        )
        self.editor_button = Button(
            _("Paint…"), _("Paint or erase in Segment Editor. Later clicks keep that."), self._open_editor
        )
        self.tools = Tools(self._toggle)
        self.click_button = self.tools.buttons["boundary"]
        self.structure_box = narrow_combo(_("Which structure your next clicks correct."))
        self.structure_box.connect("currentIndexChanged(int)", self._structure_chosen)
        self.undo_button = Button(
            _("Undo"),
            _("Take back the last change."),
            lambda: self._change(Corrections.undoing),
            key="Z",
        )
        self.redo_button = Button(
            _("Redo"),
            _("Make that change again."),
            lambda: self._change(Corrections.redoing),
            key="Y",
        )
        self.clear_button = Button(
            _("Undo all"),
            _("Remove all your points and drawings."),
            lambda: self._change(lambda own: own.applying(own.points[:0])),
        )
        form.addRow(
            column(
                self.verdict,
                row(self.next_button, self.structure_box),
                self.hint,
                self.tools.widget,
                row(self.undo_button, self.redo_button, self.clear_button, self.editor_button),
                self.notice,
            )
        )

    @property
    def busy(self) -> bool:
        """Whether the outline has yet to catch up with the points."""
        return self._stepper.running or self._changer.running

    def work_on(self, outline: SceneOutline | None) -> None:
        """Take over an outline, or with None let go of the present one and hide its points."""
        if outline is self._outline:
            return
        self.finish()
        self.removeObservers()
        if self._outline is not None:
            self._outline.listeners.remove(self.refresh)
        if self._points is not None and not slicer.mrmlScene.IsClosing():
            stop_placing(self._points)
            self._points.SetDisplayVisibility(False)
        self.preview.remove()
        self.doubt.remove()
        self._outline, self._points = outline, None
        self._dragging, self._obstacle, self._slices, self._visited = False, "", [], set()
        self.notice.say("")
        if outline is not None:
            outline.listeners.append(self.refresh)
            interaction = interaction_node()
            self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._mouse_changed)
            self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeAboutToBeRemovedEvent, self._node_leaving)
            self._show_verdict(outline)
            self._watch_points()
            self._stepper.start(self._opening(outline))
            self._refresh_buttons()

    def finish(self) -> None:
        """Apply at once a click that is still waiting for its turn, and a line that is being drawn."""
        self._changer.finish()
        self._stepper.stop()
        outline = self._outline
        if outline and outline.exists and outline.corrections.moved_points() is not None:
            self._dragging = False
            finish(self._following(outline))
        self._end_drawing()
        self._changer.finish()
        self._stepper.stop()

    def put_down(self) -> None:
        """Finish, and give the mouse back to the views."""
        self.finish()
        stop_placing(self._points)

    def refresh(self) -> None:
        """Show the outline's doubts as they are now."""
        outline = self._outline
        if outline is None or not outline.exists or outline.corrections.result is None:
            return
        if not outline.corrections.ready:
            self._follow()
            return
        outline.corrections.note_edits()
        self._show_verdict(outline)
        self._watch_points()
        self._refresh_buttons()

    def _show_verdict(self, outline: SceneOutline) -> None:
        verdict, result = verdict_on(outline), outline.corrections.result
        self._slices = verdict.slices
        if result is None or verdict.points is None:
            self.doubt.remove()
        else:
            self.doubt.show(result.shape, outline.volume, result.plane, verdict.points)
        text = f"{verdict.text} {self._obstacle}".strip() or _("Looking for doubtful places…")
        self.verdict.say(text, "warning" if verdict.warning or self._obstacle else "info")

    def _list_structures(self, outline: SceneOutline) -> None:
        box, corrections = self.structure_box, outline.corrections
        titles = {"": _("Correct the nearest structure")}
        for part, structure in zip(outline.parts, outline.structures, strict=True):
            titles[part.name] = _("Correct {name}").format(name=structure.name)
        offer(box, titles, corrections.structure if corrections.structure in titles else "")
        corrections.structure = box.currentData
        box.setVisible(len(titles) > 2)

    def _structure_chosen(self, _index: int) -> None:
        if self._outline is not None:
            self._outline.corrections.structure = self.structure_box.currentData

    def _refresh_buttons(self, *_event: object) -> None:
        outline = self._outline
        if outline is None:
            return
        self._list_structures(outline)
        corrections, tool = outline.corrections, self.tool
        self.tools.show(tool, self._obstacle, outline.view.dimensions)
        self.next_button.disable_with_reason(
            None if self._slices else self._obstacle or _("No slice is doubtful.")
        )
        self.undo_button.disable_with_reason(None if corrections.can_undo else _("There is nothing to undo."))
        self.redo_button.disable_with_reason(None if corrections.can_redo else _("There is nothing to redo."))
        self.clear_button.disable_with_reason(
            self._obstacle if outline.record.corrections else _("You have made no corrections.")
        )
        if tool:
            self.hint.setText(self.tools.hint(tool))
        elif outline.record.corrections:
            self.hint.setText(_("Drag a green point to move it, or choose a tool:"))
        else:
            self.hint.setText(_("If the outline is wrong, choose a tool:"))

    @property
    def tool(self) -> CorrectionKind | None:
        """The kind of correction that a click in a view would make."""
        if is_placing(self._curve):
            return self._curve_kind
        return self._outline.corrections.kind if self._outline and is_placing(self._points) else None

    def _mouse_changed(self, *_event: object) -> None:
        if self._curve is not None:  # Slicer is still using the curve, so it is taken in the next step.
            self._follow()
        self._refresh_buttons()

    def _end_drawing(self) -> None:
        """Make a correction of the curve, if there is one, and take it out of the scene."""
        curve, self._curve, outline = self._curve, None, self._outline
        if curve is None or slicer.mrmlScene.IsClosing():
            return
        if outline and outline.exists and len(line := finished_line(curve, outline.volume)):
            adding = outline.corrections.adding(line, self._curve_kind, outline.corrections.structure)
            self._changer.start(self._changing(outline, adding))
        stop_placing(curve)
        slicer.mrmlScene.RemoveNode(curve)

    def _watch_points(self) -> None:
        node = self._outline.corrections.node if self._outline else None
        if node is None or node is self._points:
            return
        self._points = node
        node.SetDisplayVisibility(True)
        for event in (node.PointPositionDefinedEvent, node.PointModifiedEvent, node.PointRemovedEvent):
            self.addObserver(node, event, self._follow)
        self.addObserver(node, node.PointStartInteractionEvent, self._grabbed)
        self.addObserver(node, node.PointEndInteractionEvent, self._dropped)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _node_leaving(self, _scene: object, _event: str, node: slicer.vtkMRMLNode) -> None:
        if node is self._points:  # The outline keeps its points, and the next click shows them again.
            stop_placing(node)
            self._points = None
        elif node is self._curve:
            self._curve = None
            stop_placing(node)

    def _grabbed(self, *_event: object) -> None:
        self._dragging = True

    def _dropped(self, *_event: object) -> None:
        self._dragging = False
        self._follow()

    def _follow(self, *_event: object) -> None:
        if self._outline is not None and not self.busy:
            self._stepper.start(self._following(self._outline))

    def _opening(self, outline: SceneOutline) -> Work:
        yield from self._following(outline)
        self.refresh()

    def _following(self, outline: SceneOutline) -> Work:
        """Bring the outline to the points. While one is dragged, only a contour follows, which is quicker."""
        corrections = outline.corrections
        if self._obstacle or not outline.exists:
            return
        try:
            if not corrections.ready:
                yield from corrections.preparing()
                self.refresh()
        except WeritasError as error:
            self._obstacle = _("Clicks cannot correct this outline, but Segment Editor can.") + f" {error}"
            self._show_verdict(outline)
            stop_placing(self._points)
            self._refresh_buttons()
            return
        try:
            while (points := corrections.moved_points()) is not None:
                result = yield from corrections.searching(points)
                shown = np.isin(
                    result.shape.structure_index, [index_in(result, part) for part in outline.parts]
                )
                self.preview.show(result.shape, outline.volume, outline.record.plane, shown)
                if self._dragging:
                    return
                yield from corrections.revising(result)
                yield None
                if not outline.exists:
                    break
                latest = corrections.moved_points()
                if not self._dragging and latest is not None and np.array_equal(points, latest):
                    corrections.apply(points)
                    self.notice.say("")
        except WeritasError as error:
            self.notice.say(str(error), "warning")
            if not self._dragging:
                corrections.show_points()
        if not is_placing(self._curve):
            self._end_drawing()
        self.preview.remove()
        self._refresh_buttons()

    def _toggle(self, kind: CorrectionKind) -> None:
        assert self._outline is not None
        corrections, was = self._outline.corrections, self.tool
        self.notice.say("")
        self.put_down()
        if kind != was and kind in CURVES:
            self._curve, self._curve_kind = new_curve(kind), kind
            start_placing(self._curve, several=True)
        elif kind != was:
            corrections.kind, node = kind, corrections.show_points()
            self._watch_points()
            node.SetDisplayVisibility(True)
            node.SetControlPointLabelFormat(label_of(kind))
            start_placing(node, several=kind not in END_KINDS)
        self._follow()
        self._refresh_buttons()

    def _change(self, change: Callable[[Corrections], Work]) -> None:
        assert self._outline is not None
        self.finish()
        self.notice.say("")
        self._changer.start(self._changing(self._outline, change(self._outline.corrections)))

    def _changing(self, outline: SceneOutline, change: Work) -> Work:
        with self.notice.catching():
            while outline.exists and next(change, False) is None:
                yield None
        self._refresh_buttons()
        self._stepper.start(self._following(outline))

    def _next_doubt(self) -> None:
        assert self._outline is not None
        unseen = [doubtful for doubtful in self._slices if doubtful.index not in self._visited]
        if not unseen:
            self._visited.clear()
        doubtful = (unseen or self._slices)[0]
        self._visited.add(doubtful.index)
        show_volume(self._outline.volume, self._outline.record.plane)
        show_point(self._outline.volume, doubtful.position)

    def _open_editor(self) -> None:
        outline = self._outline
        assert outline is not None
        open_segment_editor(outline.segmentation, outline.volume, outline.segment_ids[0])
