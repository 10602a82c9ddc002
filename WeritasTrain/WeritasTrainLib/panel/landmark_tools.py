"""Guided placing of landmarks, slice by slice."""

from collections.abc import Callable, Mapping

import qt
import slicer
from slicer.i18n import tr as _
from weritas.errors import WeritasError
from WeritasLib.markups import is_placing, stop_placing
from WeritasLib.views import show_slice, show_volume, shown_slice
from WeritasLib.widgets import Button, Notice, row, text_label

from WeritasTrainLib.annotating.conventions import guides_in
from WeritasTrainLib.annotating.curves import Curve
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.guide import DEFAULT_POINTS, Guide
from WeritasTrainLib.annotating.landmarks import LandmarkCurves
from WeritasTrainLib.panel.markups_picker import MarkupsPicker
from WeritasTrainLib.panel.parts import group, headline, show_row
from WeritasTrainLib.panel.pictures import guide_picture, show_picture

_DIAGRAM = 120


class LandmarkTools:
    """`changed` is called after each action, and has to call `show`."""

    def __init__(self, form: qt.QFormLayout, notice: Notice, changed: Callable[[], None]) -> None:
        self._notice, self._changed = notice, changed
        self._draft: Draft | None = None
        self._guides: Mapping[str, Guide] = {}
        self.structure = ""
        self._drawn: object = None
        self.box, self._form = group(form)
        form = self._form

        self.count_box = qt.QSpinBox()
        self.count_box.setRange(4, 100)
        self.count_box.setValue(DEFAULT_POINTS)
        self.count_box.setToolTip(_("The first outline fixes the number for the whole training set."))
        self.count_box.connect("valueChanged(int)", lambda _count: changed())
        form.addRow(_("Points on each outline:"), self.count_box)

        self.diagram = qt.QLabel()
        self.diagram.setFixedSize(_DIAGRAM, _DIAGRAM)
        self.diagram.setToolTip(_("Give each number the same place on every slice and in every case."))
        self.counter, self.advice = headline(), text_label()
        self.place_button = self._button(
            _("Place landmarks"), _("Click round the boundary on this slice."), self._place
        )
        beside = qt.QWidget()
        column = qt.QVBoxLayout(beside)
        column.setContentsMargins(0, 0, 0, 0)
        column.addStretch(1)
        for widget in (self.counter, self.advice, self.place_button):
            column.addWidget(widget)
        column.addStretch(1)
        form.addRow(row(self.diagram, beside))

        self.undo_button = self._button(_("Undo point"), _("Place the last point again."), self._undo)
        self.remove_button = self._button(
            _("Remove outline"), _("Remove this slice's outline."), self._remove
        )
        self.clear_button = self._button(
            _("Start over"), _("Remove all landmarks from this scan."), self._clear
        )
        self.previous_button = self._button(
            _("Copy to previous"), _("Start the previous slice from this outline."), lambda: self._copy(-1)
        )
        self.here_button = self._button(
            _("Copy here"), _("Start this slice from the outlines nearest to it."), self._fill_in
        )
        self.next_button = self._button(
            _("Copy to next"), _("Start the next slice from this outline."), lambda: self._copy(1)
        )
        self._copying = row(self.previous_button, self.here_button, self.next_button)
        self.coverage = text_label()
        for widget in (
            self._copying,
            row(self.undo_button, self.remove_button, self.clear_button),
            self.coverage,
        ):
            form.addRow(widget)
        self.picker = MarkupsPicker(form, notice.guarded(self._take, changed))

    def guide(self, structure: str) -> Guide:
        """The training set's, or else that of the outlines on this scan, or else a circle."""
        return self._settled_guide(structure) or Guide.circle(self.count_box.value)

    def use_guides(self, draft: Draft | None, guides: Mapping[str, Guide]) -> None:
        """The training set's, by structure. The draft's own outlines stand in for any that it lacks."""
        self._draft, self._guides = draft, guides

    def show(self, draft: Draft | None, structure: str) -> None:
        """None hides the tools."""
        self.structure = structure
        self.box.setVisible(draft is not None)
        if draft is not None:
            show_row(self._form, self.count_box, self._settled_guide(structure) is None)
            self.picker.show()
            self._show_slice()

    @property
    def _landmarks(self) -> LandmarkCurves:
        assert self._draft is not None
        return self._draft.landmarks

    def _settled_guide(self, structure: str) -> Guide | None:
        if structure in self._guides or self._draft is None:
            return self._guides.get(structure)
        return guides_in(self._landmarks.outlines(), self._landmarks.view).get(structure)

    def _here(self) -> int | None:
        return 0 if self._landmarks.view.dimensions == 2 else shown_slice(self._landmarks.volume)

    def _curve(self) -> Curve | None:
        """The outline that the buttons act on: an unfinished one, or else that of the slice on show."""
        unfinished = [curve for curve in self._landmarks.curves(self.structure) if not curve.complete]
        return unfinished[0] if unfinished else self._landmarks.at(self.structure, self._here())

    def _show_slice(self) -> None:
        landmarks, curve, here = self._landmarks, self._curve(), self._here()
        view, slices = landmarks.view, landmarks.slices(self.structure)
        complete = curve is not None and curve.complete
        between = here is not None and bool(slices) and slices[0] < here < slices[-1]
        title = _("Slice {slice}").format(slice=here) if view.dimensions == 3 else _("Landmarks")
        if curve is not None and not complete:
            number = curve.placed.index(False)
            title = _("Point {number} of {count}").format(number=number + 1, count=len(curve.placed))
            label = curve.node.GetNthControlPointLabel(number)
            title += "" if label == str(number + 1) else f": {label}"
            advice = (
                _("Click on the boundary, where the diagram shows.")
                if is_placing(curve.node)
                else _("Paused.")
            )
        elif here is None:
            title, advice = _("Landmarks"), _("Scroll to a slice of the scan.")
        elif complete:
            advice = _("Outlined. Drag any point to adjust it.")
        elif between:
            advice = _("Interpolated. If it is off, press Copy here and drag the points.")
        elif view.dimensions == 3:
            advice = _("Outline the first and last slice of the structure, and a few between.")
        else:
            advice = _("Click round the boundary, in the order shown.")
        self._show_outline(curve, title, advice)

        no_slice = _("Scroll to a slice of the scan.") if here is None and curve is None else ""
        no_outline = "" if curve else _("This slice has no outline.")
        taken = _("This slice has an outline already.")
        self.place_button.disable_with_reason(no_slice or (taken if complete else ""))
        self.undo_button.disable_with_reason(
            no_outline or ("" if curve and any(curve.placed) else _("No point is placed yet."))
        )
        self.remove_button.disable_with_reason(no_outline)
        self.clear_button.disable_with_reason("" if landmarks.curves() else _("This scan has no landmarks."))
        self._copying.setVisible(view.dimensions == 3)
        self.here_button.disable_with_reason(
            no_slice or (taken if curve else "" if slices else _("Outline one slice first."))
        )
        for button, step in ((self.previous_button, -1), (self.next_button, 1)):
            if here is None or not complete:
                button.disable_with_reason(_("Outline this slice first."))
            elif not 0 <= here + step < view.grid.shape[view.order[0]]:
                button.disable_with_reason(_("The scan ends here."))
            else:
                button.disable_with_reason(
                    _("That slice has an outline already.") if here + step in slices else ""
                )
        self.coverage.setVisible(view.dimensions == 3 and bool(slices))
        if slices:
            self.coverage.setText(
                _("Outlined slices: {slices}. Interpolated between them: {count}.").format(
                    slices=", ".join(map(str, slices)), count=slices[-1] - slices[0] + 1 - len(slices)
                )
            )

    def _show_outline(self, curve: Curve | None, title: str, advice: str) -> None:
        self.counter.setText(title)
        self.advice.setText(advice)
        guide = self.guide(self.structure)
        placed = curve.placed if curve else [False] * len(guide.points)
        if len(placed) != len(guide.points):  # It came from the user's own markups.
            guide = Guide.circle(len(placed))
        coming = placed.index(False) if curve and not all(placed) else None
        if coming is None:
            self.place_button.setText(_("Place landmarks"))
        else:
            self.place_button.setText(_("Pause") if curve and is_placing(curve.node) else _("Continue"))
        wanted = guide.points.tobytes(), placed, coming
        if wanted != self._drawn:
            self._drawn = wanted
            show_picture(self.diagram, guide_picture(guide, placed, coming, _DIAGRAM), _DIAGRAM)

    def _button(self, text: str, tip: str, action: Callable[[], None]) -> Button:
        return Button(text, tip, self._notice.guarded(action, self._changed))

    def _place(self) -> None:
        curve = self._curve()
        if curve is not None and is_placing(curve.node):
            stop_placing(curve.node)
            return
        show_volume(self._landmarks.volume)
        if curve is None:
            curve = self._landmarks.new_curve(self.structure, self.guide(self.structure).names)
        elif curve.slice is not None:
            show_slice(curve.volume, curve.slice)
        if not curve.complete:
            curve.resume()

    def _undo(self) -> None:
        if curve := self._curve():
            curve.take_back(max(number for number, placed in enumerate(curve.placed) if placed))

    def _remove(self) -> None:
        if curve := self._curve():
            curve.remove()

    def _clear(self) -> None:
        question = _("Remove all landmarks from this scan? A case that was saved stays as it is.")
        if self._draft is not None and slicer.util.confirmOkCancelDisplay(question):
            self._draft.start_over()

    def _copy(self, step: int) -> None:
        curve = self._curve()
        if curve is not None and curve.slice is not None:
            self._landmarks.copy(curve, curve.slice + step)
            show_slice(curve.volume, curve.slice + step)

    def _fill_in(self) -> None:
        if (here := self._here()) is not None:
            self._landmarks.fill_in(self.structure, here)

    def _take(self) -> None:
        nodes = self.picker.ticked()
        if not nodes:
            raise WeritasError(_("Tick the point lists or curves to use."))
        self._landmarks.take(nodes, self.structure)
        self.picker.put_away(nodes)
