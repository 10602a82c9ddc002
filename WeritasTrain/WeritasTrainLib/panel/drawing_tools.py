"""Drawing a structure on a few slices."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _
from WeritasLib.markups import stop_placing
from WeritasLib.segments import open_segment_editor
from WeritasLib.views import show_volume
from WeritasLib.volumes import grid_of
from WeritasLib.widgets import Button, Notice, column, quiet, row, text_label

from WeritasTrainLib.annotating.draft import Draft

_ENOUGH_SLICES = 5


class DrawingTools:
    """Its keys are those of the same tools in Weritas Segment. `changed` has to call `show`."""

    def __init__(self, form: qt.QFormLayout, notice: Notice, changed: Callable[[], None]) -> None:
        self._notice, self._changed = notice, changed
        self._draft: Draft | None = None
        self._structure = ""
        self.advice, self.progress = text_label(), text_label()
        self.draw_button = self._button(
            _("Draw slice"), _("Click round the whole boundary, in any view."), self._draw, "6"
        )
        self.draw_button.setCheckable(True)
        self.undo_button = self._button(
            _("Undo"), _("Take back the last point, or the last slice."), lambda d: d.slices.undo(), "Z"
        )
        self.clear_button = self._button(_("Start over"), _("Remove all that you drew here."), self._clear)
        self.editor_button = self._button(_("Paint…"), _("Paint or erase in Segment Editor."), self._paint)
        self._others = row(self.undo_button, self.clear_button, self.editor_button)
        self.box = column(self.advice, self.draw_button, self._others, self.progress)
        form.addRow(self.box)

    def is_enough(self) -> bool:
        """Whether saving is now the thing to do, rather than drawing on."""
        draft = self._draft
        if draft is None or self._structure in draft.segments:
            return True
        solid = grid_of(draft.volume).dimensions == 3
        return len(draft.slices.slices(self._structure)) >= (_ENOUGH_SLICES if solid else 1)

    def show(self, draft: Draft | None, structure: str) -> None:
        """None hides the tools."""
        self._draft, self._structure = draft, structure
        self.box.setVisible(draft is not None)
        if draft is None:
            return
        drawing, any_drawn = draft.slices.being_drawn() is not None, bool(draft.slices.curves())
        with quiet(self.draw_button):
            self.draw_button.setChecked(drawing)
        self.draw_button.set_primary(not self.is_enough())
        for button in (self.undo_button, self.clear_button):
            button.disable_with_reason("" if any_drawn else _("Nothing is drawn yet."))
        self.editor_button.setVisible(structure in draft.segments)
        self._others.setVisible(any_drawn or structure in draft.segments)
        self.advice.setText(self._advice(draft, drawing).format(structure=structure))
        summary = draft.slices.summary(structure) if grid_of(draft.volume).dimensions == 3 else ""
        self.progress.setText(_("Slices drawn: {summary}.").format(summary=summary))
        self.progress.setVisible(bool(summary))

    def _advice(self, draft: Draft, drawing: bool) -> str:
        if drawing:
            return _("Click round the boundary of {structure}. Right-click to finish.")
        if self._structure in draft.segments:
            return _("Where {structure} is wrong, draw that slice again.")
        if grid_of(draft.volume).dimensions == 2:
            return _("Drag any point to adjust it.") if self.is_enough() else _("Draw round {structure}.")
        if self.is_enough():
            return _(
                "Scroll through the shaded filling. Where it is off, draw that slice too, or drag a point."
            )
        return _(
            "Draw {structure} on about five slices, in any view: one near each end, and the rest between. "
            "Weritas fills in the others."
        )

    def _button(self, text: str, tip: str, action: Callable[[Draft], None], key: str = "") -> Button:
        act = self._notice.guarded(lambda: action(self._draft) if self._draft else None, self._changed)
        return Button(text, tip, act, key=key)

    def _draw(self, draft: Draft) -> None:
        if (curve := draft.slices.being_drawn()) is not None:
            stop_placing(curve.node)
        else:
            show_volume(draft.volume)
            draft.slices.begin(self._structure)

    def _clear(self, draft: Draft) -> None:
        question = _("Remove all slices that you drew on this scan? A case that was saved stays as it is.")
        if slicer.util.confirmOkCancelDisplay(question):
            draft.slices.clear()

    def _paint(self, draft: Draft) -> None:
        open_segment_editor(draft.segmentation, draft.volume, draft.segments[self._structure])
