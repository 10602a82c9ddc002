"""The two rows that only an outline of breasts has: the tissue's threshold, and the phase after contrast."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _
from weritas.fitting import DEFAULT_THRESHOLD

from WeritasLib.outlining.contrast import Phase
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.tissue_preview import TissuePreview
from WeritasLib.stepper import Stepper, Work
from WeritasLib.widgets import Button, Notice, column, narrow_combo, offer, quiet, row

_STEPS = 100
_PAUSE = 0.4  # seconds after the last key or notch of the wheel


class TissueThreshold:
    """The tissue follows the slider at once. The segments and numbers do when it comes to rest.

    `settle` applies any click that is still waiting.
    """

    def __init__(self, form: qt.QFormLayout, settle: Callable[[], None]) -> None:
        self._settle = settle
        self._outline: SceneOutline | None = None
        self.preview: TissuePreview | None = None
        self._stepper = Stepper()
        self.slider = qt.QSlider(qt.Qt.Horizontal)
        self.slider.setRange(5, _STEPS - 5)
        self.slider.setToolTip(_("How readily a voxel counts as fibroglandular tissue."))
        self.slider.connect("valueChanged(int)", lambda _value: self._slid())
        self.slider.connect("sliderReleased()", self._stepper.hurry)
        self.reset_button = Button(_("Reset"), _("Go back to the model's own threshold."), self._reset)
        self.notice = Notice()
        ends = qt.QLabel(_("Less")), qt.QLabel(_("More"))
        title = qt.QLabel(_("Fibroglandular tissue:"))
        self._box = column(row(title, ends[0], self.slider, ends[1], self.reset_button), self.notice)
        form.addRow(self._box)

    @property
    def busy(self) -> bool:
        return self.preview is not None

    def show(self, outline: SceneOutline | None) -> None:
        if outline is not self._outline:
            self.finish()
            self.notice.say("")
        self._outline = outline
        self._box.setVisible(outline is not None and outline.contrast.applies)
        if outline is not None and self.preview is None:
            result, threshold = outline.corrections.result, outline.record.threshold
            ready = outline.corrections.ready and result is not None and result.tissue is not None
            self.slider.setEnabled(ready)
            self.reset_button.setEnabled(ready and threshold != DEFAULT_THRESHOLD)
            with quiet(self.slider):
                self.slider.setValue(round(_STEPS * (1 - threshold)))

    def finish(self) -> None:
        """Give the outline the threshold that is being previewed, if any."""
        outline, preview, self.preview = self._outline, self.preview, None
        self._stepper.stop()
        if outline is None or preview is None:
            return
        threshold = self._threshold()
        preview.remove()
        if outline.exists:
            self._settle()
            with self.notice.catching():
                outline.corrections.set_threshold(threshold)

    def _threshold(self) -> float:
        return (_STEPS - self.slider.value) / _STEPS

    def _slid(self) -> None:
        outline = self._outline
        if outline is not None and outline.exists and outline.corrections.result is not None:
            self.preview = self.preview or TissuePreview(outline, outline.corrections.result)
            self.preview.show(self._threshold())
            self._stepper.start(self._resting(outline), _PAUSE)

    def _resting(self, outline: SceneOutline) -> Work:
        corrections = outline.corrections
        while self.slider.sliderDown:
            yield _PAUSE
        with self.notice.catching():
            if outline.exists:
                result = yield from corrections.searching(corrections.points, self._threshold())
                yield from corrections.revising(result)
        self.finish()

    def _reset(self) -> None:
        self.slider.setValue(round(_STEPS * (1 - DEFAULT_THRESHOLD)))
        self._stepper.hurry()


class ContrastChooser:
    """Lists the scene's volumes, and each phase of its sequences."""

    def __init__(self, form: qt.QFormLayout) -> None:
        self._outline: SceneOutline | None = None
        self._phases: dict[str, Phase] = {}
        self._label = qt.QLabel(_("After contrast:"))
        self.box = narrow_combo(_("The first phase after contrast, for the background enhancement."))
        self.box.connect("currentIndexChanged(int)", self._chosen)
        form.addRow(self._label, self.box)

    def show(self, outline: SceneOutline | None) -> None:
        self._outline = outline
        contrast = outline.contrast if outline else None
        wanted = contrast is not None and contrast.applies and not contrast.from_batch
        for widget in (self._label, self.box):
            widget.setVisible(wanted)
        self._phases = {_key(own): own for own in contrast.offered()} if contrast and wanted else {}
        titles = {key: _title(own) for key, own in self._phases.items()}
        offer(
            self.box, {"": _("None"), **titles}, _key(contrast.after) if contrast and contrast.after else ""
        )

    def _chosen(self, _index: int) -> None:
        if self._outline is not None and self._outline.exists:
            self._outline.contrast.choose(self._phases.get(self.box.currentData))


def _key(phase: Phase) -> str:
    return f"{phase.volume.GetID()} {phase.number}"


def _title(phase: Phase) -> str:
    name = phase.volume.GetName()
    return name if phase.number is None else _("{name}, phase {phase}").format(name=name, phase=phase.number)
