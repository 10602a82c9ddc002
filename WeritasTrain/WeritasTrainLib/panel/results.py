"""The last section: how good the newest model is, and what it learned."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import Accuracy, Card
from weritas.model_file import read_card
from WeritasLib.widgets import Button, Notice, ask_save_path, row, section, text_label

from WeritasTrainLib.panel.learned import FeatureMaps, ShapeModes
from WeritasTrainLib.panel.parts import CaseLinks, headline
from WeritasTrainLib.running.changes import cases_changed
from WeritasTrainLib.running.history import Training, copy_whole

_WORST_SHOWN = 3


class Results:
    """It stays hidden until the training set has a model."""

    def __init__(self, layout: qt.QLayout, open_case: Callable[[str], None]) -> None:
        self.training: Training | None = None
        self.box, form = section(layout, _("4. Your model"))
        self.accuracy, self.explanation, self.about = headline(), text_label(), text_label()
        self._worst_title = text_label(
            _("The cases it outlines worst. Check that your own outline is right:")
        )
        for widget in (self.accuracy, self.explanation, self._worst_title):
            form.addRow(widget)
        self.worst = CaseLinks(form, open_case)
        self.notice = Notice()
        self.use_button = Button(
            _("Use this model"), _("Outline new scans with it in Weritas Segment."), self._use, primary=True
        )
        self.report_button = Button(
            _("Open the report"), _("See all the results in your browser."), self._report
        )
        self.copy_button = Button(
            _("Save a copy…"), _("Give the model to a colleague. It holds no names and no paths."), self._copy
        )
        for widget in (self.about, self.notice, self.use_button, row(self.report_button, self.copy_button)):
            form.addRow(widget)
        self.modes = ShapeModes(form, self.notice)
        self.features = FeatureMaps(form)

    def show(self, training: Training | None, *, measuring: bool) -> None:
        """`measuring` says that the accuracy and the report may still come."""
        self.training = training
        self.box.setVisible(training is not None)
        if training is None:
            return
        outdated = _("The cases have changed since this model was made. Train again to learn from them.")
        with self.notice.catching():
            card = read_card(training.model)
            self._show_card(card, training, measuring)
            self.notice.say(outdated if cases_changed(training, card) else "")
        worst = training.scores[:_WORST_SHOWN]
        self._worst_title.setVisible(bool(worst))
        self.worst.show([(s.case, s.failure or _("Dice {dice:.2f}").format(dice=s.dice)) for s in worst])
        missing = _("The report is not written yet.") if measuring else _("This training wrote no report.")
        self.report_button.disable_with_reason(None if training.report else missing)
        self.modes.show(training)
        self.features.show(training)

    def _show_card(self, card: Card, training: Training, measuring: bool) -> None:
        saved = _("It is among your models as '{name}'.").format(name=training.model.stem)
        self.about.setText("\n".join([*card.notes, saved]))
        self.about.setToolTip(str(training.model))
        self.explanation.setVisible(card.accuracy is not None)
        if card.accuracy is None:
            self.accuracy.setText(
                _("Accuracy: being measured…") if measuring else _("Accuracy: not measured")
            )
            return
        self.accuracy.setText(_("Accuracy: Dice {dice:.2f}").format(dice=card.accuracy.dice))
        self.explanation.setText(_explanation(card, card.accuracy))

    def _use(self) -> None:
        if self.training is not None:
            slicer.util.selectModule("WeritasSegment")
            slicer.util.getModuleWidget("WeritasSegment").use_model(self.training.model)

    def _report(self) -> None:
        if self.training is not None:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self.training.report)))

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
