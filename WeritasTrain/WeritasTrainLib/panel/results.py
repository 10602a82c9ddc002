"""The last section: how good the newest model is, and what it learned."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import Accuracy, Card
from weritas.formats import write_markups
from weritas.methods import METHODS
from WeritasLib.model_folder import model_folder
from WeritasLib.outlining.models import model_named
from WeritasLib.widgets import Button, Notice, Steps, ask_save_path, column, row, text_label

from WeritasTrainLib.panel.learned import FeatureMaps, ShapeModes
from WeritasTrainLib.panel.parts import CaseLinks, headline
from WeritasTrainLib.running.history import Training, copy_whole
from WeritasTrainLib.set_state import SetState

_WORST_SHOWN = 3


class Results:
    """It can be opened once there is a case. The trainer adds its rows to `form`."""

    def __init__(self, steps: Steps, open_case: Callable[[str], None]) -> None:
        self.training: Training | None = None
        self.measured: Training | None = None
        self.box, self.form = steps.add(_("3. Your model"))
        self.about, self.accuracy, self.explanation = text_label(), headline(), text_label()
        self._worst_title = text_label(_("It does worst on these. Check your own outlines:"))
        self.worst, self.notice = CaseLinks(open_case), Notice()
        self.use_button = Button(
            _("Use this model"),
            _("Keep it among your models, and open it in Weritas Segment."),
            self._use,
            primary=True,
        )
        self.report_button = Button(_("Report"), _("See all the results in your browser."), self._report)
        self.copy_button = Button(
            _("Save a copy…"), _("Give the model to a colleague. It holds no names and no paths."), self._copy
        )
        self.landmarks_button = Button(
            _("Landmarks…"), _("Save the model's mean shape as landmarks."), self._export_landmarks
        )
        self._rows = column(
            self.about,
            self.use_button,
            row(self.copy_button, self.landmarks_button, self.report_button),
            self.notice,
            self.accuracy,
            self.explanation,
            self._worst_title,
            self.worst.label,
        )
        self.form.addRow(self._rows)

    def add_what_was_learned(self) -> None:
        self.modes = ShapeModes(self.form, self.notice)
        self.features = FeatureMaps(self.form)

    def show(self, state: SetState, *, measuring: bool) -> None:
        """`measuring` says that the accuracy and the report may still come."""
        training, card = state.training, state.card
        if training != self.training:
            self.notice.say("")
        self.training, self.measured = training, state.measured
        self.box.setEnabled(state.training_set is not None)
        for widget in (self._rows, self.features.box):
            widget.setVisible(training is not None)
        for widget in (self.modes.box, self.landmarks_button):  # The breast's method has no mean shape.
            widget.setVisible(card is not None and card.method in METHODS)
        if training is None or card is None:
            return
        kept = (
            []
            if training.interim
            else [_("It is among your models as '{name}'.").format(name=training.model.stem)]
        )
        self.about.setText(" ".join([*card.notes, *kept]))
        self.about.setVisible(bool(self.about.text))
        self.about.setToolTip(str(training.model))
        self._show_accuracy(None if measuring and not training.scores else state.measured_card, measuring)
        missing = _("The report is not written yet.") if measuring else _("Measure the accuracy first.")
        self.report_button.disable_with_reason(None if self.measured and self.measured.report else missing)
        self.modes.show(training)
        self.features.show(training)

    def _show_accuracy(self, measured: Card | None, measuring: bool) -> None:
        accuracy = measured.accuracy if measured else None
        worst = self.measured.scores[:_WORST_SHOWN] if self.measured and measured else ()
        self._worst_title.setVisible(bool(worst))
        self.worst.show([(s.case, s.failure or _("Dice {dice:.2f}").format(dice=s.dice)) for s in worst])
        self.explanation.setVisible(accuracy is not None)
        if measured is None or accuracy is None:
            self.accuracy.setText(
                _("Accuracy: being measured…") if measuring else _("Accuracy: not measured")
            )
            return
        text = _("Accuracy: Dice {dice:.2f}")
        if self.measured != self.training:
            text = _("Accuracy of an earlier model: Dice {dice:.2f}")
        self.accuracy.setText(text.format(dice=accuracy.dice))
        self.explanation.setText(_explanation(measured, accuracy))

    def _use(self) -> None:
        if self.training is not None:
            with self.notice.catching():
                model = self.training.kept_in(model_folder())
                slicer.util.selectModule("WeritasSegment")
                slicer.util.getModuleWidget("WeritasSegment").use_model(model)

    def _export_landmarks(self) -> None:
        if self.training is None:
            return
        model, title = self.training.model, _("Save the mean shape's landmarks")
        suggested = Path.home() / f"{model.stem}.mrk.json"
        if target := ask_save_path(self.box, title, suggested, _("Markups"), [".mrk.json"]):
            with self.notice.catching():
                write_markups(model_named(model).mean_landmarks(), target)
                self.notice.say(_("Saved as {path}").format(path=target), "good")

    def _report(self) -> None:
        if self.measured is not None:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self.measured.report)))

    def _copy(self) -> None:
        if self.training is None:
            return
        model = self.training.model
        title, kind = _("Save a copy"), _("Weritas models")
        if target := ask_save_path(self.box, title, Path.home() / model.name, kind, [model.suffix]):
            with self.notice.catching():
                copy_whole(model, target)
                self.notice.say(_("Saved as {path}").format(path=target), "good")


def _explanation(card: Card, accuracy: Accuracy) -> str:
    sentences = [_("The mean overlap with your outlines, where 1 is perfect.")]
    if accuracy.by_patient:
        sentences.append(_("Each of {cases} cases was outlined by a model that had not seen that patient."))
    else:
        sentences.append(_("Each of {cases} cases was outlined by a model that had not seen that case."))
        sentences.append(_("If any are of one person, give them one patient code and train again."))
    if accuracy.cases < card.cases:
        sentences.append(_("Outlines that a model began are not counted."))
    if card.retrained:
        sentences.append(_("Those models were trained afresh, while this one went on from an earlier model."))
    return " ".join(sentences).format(cases=accuracy.cases)
