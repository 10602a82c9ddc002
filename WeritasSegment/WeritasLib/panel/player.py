"""Run a fit between the window's events, and let the user watch, pause, step and cancel it."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _
from weritas.errors import OrganNotFound
from weritas.fitting import Model, Step
from weritas.methods import method_named
from weritas.shapes import Shape

from WeritasLib.logic import Run
from WeritasLib.outlining.models import loading_model
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.start_handles import slices_of
from WeritasLib.shape_display import ShapeDisplay
from WeritasLib.stepper import Stepper, Work, in_thread, steps_in_thread
from WeritasLib.views import remember_views, show_point, show_slice, show_volume, shown_slice
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Button, Notice, column, row, text_label

# Seconds at normal speed. A contour method takes hundreds of steps through a volume, the others dozens.
_SLICE_STEP, _WHOLE_STEP, _SWEEP_STEP = 0.015, 0.1, 0.08
_FRAME = 0.03
_NOTCHES_PER_DOUBLING = 2


class Player:
    """Runs one fit at a time.

    Attributes:
        watch_box: whether to animate.
        box: the controls, which show only while a fit runs.
        refused: the volume and the model of the last fit, if that did not find the organ.
    """

    def __init__(self, notice: Notice, changed: Callable[[], None]) -> None:
        self._notice, self._changed = notice, changed
        self._stepper = Stepper()
        self.display = ShapeDisplay()
        self.running = False
        self.refused: tuple[Volume, Model] | None = None
        self._animating = self._paused = self._steering = False
        self._steps_asked = 0
        self._owed = 0.0

        self.watch_box = qt.QCheckBox(_("Watch step by step"))
        self.watch_box.setToolTip(_("See the outline settle, slice by slice. The result is the same."))
        self.watch_box.connect("toggled(bool)", lambda _ticked: changed())
        self.status = text_label()  # A moving bar would have Slicer repaint all its views for each frame.
        self.pause_button = Button(_("Pause"), _("Stop or go on."), lambda: self._pause(not self._paused))
        self.step_button = Button(_("One step"), _("Show the next step, and wait."), self._single_step)
        self.skip_button = Button(_("Skip to end"), _("Finish without watching."), self.skip)
        self.cancel_button = Button(_("Cancel"), _("Stop, and leave the scene as it was."), self.cancel)
        self.speed_slider = qt.QSlider(qt.Qt.Horizontal)
        self.speed_slider.setRange(-4 * _NOTCHES_PER_DOUBLING, 4 * _NOTCHES_PER_DOUBLING)
        self.speed_slider.setPageStep(_NOTCHES_PER_DOUBLING)
        self.speed_slider.setToolTip(_("How fast the steps are shown."))
        self.speed_slider.connect("valueChanged(int)", lambda _speed: changed())
        self._speed_row = row(qt.QLabel(_("Slow")), self.speed_slider, qt.QLabel(_("Fast")))

        buttons = row(self.pause_button, self.step_button, self.skip_button, self.cancel_button)
        self.box = column(self.status, buttons, self._speed_row)
        self._refresh()

    def start(self, model: str, begin: Callable[[], Run], done: Callable[[SceneOutline], None]) -> None:
        """Load a model, run the fit that `begin` makes with it, and hand its outline to `done`."""
        self.running = self._steering = True
        self.refused = None
        self._animating = self.watch_box.checked
        self._paused, self._steps_asked = False, 0
        self.status.setText(_("Outlining…"))
        self._stepper.start(self._working(model, begin, done))
        self._refresh()
        self._changed()

    def skip(self) -> None:
        self._animating = False
        self._pause(False)

    def leave(self) -> None:
        """Finish unseen: the views belong to another module now."""
        self._steering = False
        self.skip()

    def cancel(self) -> None:
        self._stepper.stop()
        self._finished()

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("Watch", str(self.watch_box.checked))
        settings.SetParameter("Speed", str(self.speed_slider.value))

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        if settings.GetParameter("Watch"):
            self.watch_box.setChecked(settings.GetParameter("Watch") == "True")
            self.speed_slider.setValue(int(settings.GetParameter("Speed")))

    def _finished(self) -> None:
        if self.running:
            self.running = False
            self._refresh()
            self._changed()

    def _pause(self, paused: bool) -> None:
        self._paused, self._steps_asked = paused, 0
        self._stepper.hurry()
        self._refresh()

    def _single_step(self) -> None:
        asked = self._steps_asked
        self._pause(True)
        self._steps_asked = asked + 1

    def _refresh(self) -> None:
        self.box.setVisible(self.running)
        self.pause_button.setText(_("Play") if self._paused else _("Pause"))
        for widget in (self.pause_button, self.step_button, self.skip_button, self._speed_row):
            widget.setVisible(self._animating)

    def _working(self, model: str, begin: Callable[[], Run], done: Callable[[SceneOutline], None]) -> Work:
        restore_views, outline = remember_views(), None
        try:
            with self._notice.catching():
                yield from loading_model(model)
                run = begin()
                try:
                    yield None
                    yield from self._fitting(run)
                    outline = run.keep()
                    yield None
                except OrganNotFound as refusal:
                    self.refused = run.volume, run.model
                    self._notice.say(_advised(refusal, run), "warning")
        finally:
            self.display.remove()
            if outline is not None and outline.exists:
                done(outline)
            elif self._steering:
                restore_views()
            self._finished()

    def _fitting(self, run: Run) -> Work:
        if self._steering:
            show_volume(run.volume, run.view.plane)
        centred = False
        for step in steps_in_thread(run.steps()):
            if step is None or not self._animating or step.shape is None or step.stage == "fill":
                yield None
            elif wait := self._frame(_WHOLE_STEP if step.slice is None else _SLICE_STEP):
                self.display.show(step.shape, run.volume, run.view.plane, run.kept_points(step.shape))
                if step.slice is not None:
                    show_slice(run.volume, step.slice, run.view.plane)
                elif not centred or step.stage == "locate":
                    show_point(run.volume, run.middle(step.shape))
                    centred = True
                self.status.setText(_described(step, run))
                yield from self._waiting(wait)
            else:
                yield None
        result = yield from in_thread(run.result)
        at_once = run.model.reads_whole_scan or not method_named(run.model.card.method).slice_by_slice
        if run.view.dimensions == 3 and at_once:
            yield from self._sweeping(run, result.shape)

    def _sweeping(self, run: Run, surface: Shape) -> Work:
        """A surface moves in all slices at once, so leaf through them when it has settled."""
        first, last = slices_of(surface, run.view)
        if self._animating:
            self.display.show(surface, run.volume, run.view.plane)
        for index in range(first, last + 1):
            if self._animating and (wait := self._frame(_SWEEP_STEP * min(1, 20 / (last - first + 1)))):
                show_slice(run.volume, index, run.view.plane)
                self.status.setText(_("Slice {slice} · finished").format(slice=index))
                yield from self._waiting(wait)

    def _frame(self, seconds: float) -> float:
        """How long to show a step of this length; 0 to leave it out, when steps come faster than frames."""
        self._owed += seconds / 2 ** (self.speed_slider.value / _NOTCHES_PER_DOUBLING)
        if self._owed < _FRAME and not self._paused:
            return 0
        wait, self._owed = self._owed, 0.0
        return wait

    def _waiting(self, seconds: float) -> Work:
        self._steps_asked = max(self._steps_asked - 1, 0)
        yield None if self._paused else seconds
        while self._paused and not self._steps_asked:
            yield 1.0  # Any button cuts this short.


def _advised(refusal: OrganNotFound, run: Run) -> str:
    sentences = [refusal.reason]
    if not run.model.reads_whole_scan:
        sentences.append(_("If the organ is there, press Place by hand and click on it."))
    if run.volume.GetParentTransformNode() is not None:
        sentences.append(_("If the scan's transform mends its orientation, harden that transform first."))
    return " ".join(sentences)


def _described(step: Step, run: Run) -> str:
    """Such as "Slice 12 · refining the boundary"."""
    if step.stage == "search" and step.level == 0:
        doing = _("searching for the boundary")
    else:
        doing = _("finding the organ") if step.stage == "locate" else _("refining the boundary")
    index = shown_slice(run.volume, run.view.plane) if step.slice is None else step.slice
    if run.view.dimensions == 2 or index is None:
        return doing[0].upper() + doing[1:]
    return _("Slice {slice} · {doing}").format(slice=index, doing=doing)
