"""Go through the results of a batch: correct, accept or reject each."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.batch import Record

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.review import SceneReview
from WeritasLib.screen import scan_on_screen
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Button, Notice, column, quiet, row, text_label

_FOLDER_SETTING = "Weritas/BatchFolder"


class Reviewing:
    """The list of a batch's cases, and the buttons that decide on the present one.

    Args:
        outline_of: gives a volume's present outline, with every click applied.
        show: makes a volume the panel's present one.
    """

    def __init__(
        self,
        form: qt.QFormLayout,
        outline_of: Callable[[Volume], SceneOutline | None],
        show: Callable[[Volume | None], None],
    ) -> None:
        self._outline_of, self._show = outline_of, show
        self.review: SceneReview | None = None

        self.open_button = Button(
            _("Open a batch…"),
            _("Choose the folder that 'weritas segment' wrote for several scans."),
            self._ask,
        )
        self.close_button = Button(_("Close"), _("Stop for now. You will go on from here."), self.close)
        self.progress = text_label()
        self.cases = qt.QListWidget()
        self.cases.setToolTip(_("The doubtful cases come first. Click one to open it."))
        self.cases.setMaximumHeight(130)
        self.cases.connect("currentRowChanged(int)", self._row_chosen)
        self.accept_button = Button(
            _("Accept"),
            _("Keep the outline as it is now, and go on."),
            lambda: self._decide(True),
            primary=True,
        )
        self.reject_button = Button(
            _("Reject"), _("Mark it as unusable, and go on."), lambda: self._decide(False)
        )
        self.next_button = Button(_("Next"), _("Decide later. Your corrections are kept."), self._next)
        self._buttons = row(self.accept_button, self.reject_button, self.next_button)
        self.notice = Notice()
        form.addRow(
            column(
                self._buttons,
                self.notice,
                self.progress,
                self.cases,
                row(self.open_button, self.close_button),
            )
        )
        self.refresh()

    @property
    def case(self) -> str | None:
        """The name of the case that is in the scene."""
        return self.review.case if self.review else None

    @property
    def volume(self) -> Volume | None:
        return self.review.volume if self.review else None

    def open(self, folder: str | Path) -> None:
        """Open a batch where its review was left."""
        with self.notice.catching():
            self.save()
            review = SceneReview(folder, self._outline_of)
            if self.review:
                self.review.leave()
            self.review = review
            self._go_to(self.review.batch.current())
        self.refresh()

    def close(self) -> None:
        with self.notice.catching():
            if self.review:
                self.review.leave()
            self.review = None
            self.notice.say("")
            self._show(None)

    def save(self) -> None:
        """Write the present case's corrections to the batch."""
        with self.notice.catching():
            if self.review:
                self.review.save()

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("Batch", str(self.review.batch.folder.path) if self.review else "")
        settings.SetNodeReferenceID("BatchVolume", self.volume.GetID() if self.volume else None)

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        """Go on with a review that the scene was saved in."""
        self.review = None
        if folder := settings.GetParameter("Batch"):
            with self.notice.catching():
                self.review = SceneReview(folder, self._outline_of, settings.GetNodeReference("BatchVolume"))
        self.refresh()

    def refresh(self) -> None:
        records = self.review.batch.records if self.review else ()
        shown = self.case if scan_on_screen(self.volume) in (self.volume, None) else None
        for widget in (self._buttons, self.progress, self.cases, self.close_button):
            widget.setVisible(bool(records))
        outlined = [record for record in records if record.status == "ok"]
        done = sum(bool(record.decision) for record in outlined)
        self.progress.setText(_("{done} of {all} reviewed").format(done=done, all=len(outlined)))
        with quiet(self.cases):
            if self.cases.count != len(records):
                self.cases.clear()
                self.cases.addItems([""] * len(records))
            for index, record in enumerate(records):
                self.cases.item(index).setText(f"{record.case}  ·  {_state(record)}")
            self.cases.setCurrentRow(next((n for n, r in enumerate(records) if r.case == shown), -1))
        for button in (self.accept_button, self.reject_button):
            button.disable_with_reason(None if shown else _("Choose a case in the list."))
        waiting = any(not record.decision and record.case != self.case for record in outlined)
        self.next_button.disable_with_reason(None if waiting else _("No other case is waiting."))

    def _ask(self) -> None:
        last = qt.QSettings().value(_FOLDER_SETTING) or ""
        folder = qt.QFileDialog.getExistingDirectory(self.open_button, _("Open a batch's results"), last)
        if folder:
            qt.QSettings().setValue(_FOLDER_SETTING, folder)
            self.open(folder)

    def _row_chosen(self, index: int) -> None:
        if self.review is not None and index >= 0:
            with self.notice.catching():
                self._go_to(self.review.batch.records[index])
            self.refresh()

    def _next(self) -> None:
        assert self.review is not None
        with self.notice.catching():
            self._go_to(self.review.batch.next())
        self.refresh()

    def _decide(self, accepted: bool) -> None:
        assert self.review is not None
        with self.notice.catching():
            self.review.decide(accepted)
            notes = self.review.batch.notes
            self._go_to(self.review.batch.next())
            if notes:
                self.notice.say(" ".join(notes), "warning")
        self.refresh()

    def _go_to(self, record: Record | None) -> None:
        assert self.review is not None
        if record is None:
            self.review.leave()
            self.notice.say(_("Every case has been reviewed. The decisions are in measurements.csv."), "good")
            self._show(None)
        elif record.status != "ok":
            self.notice.say(record.error or _("The batch has not reached this scan yet."), "warning")
        else:
            self.notice.say("")
            with slicer.util.WaitCursor():
                self.review.go_to(record.case)
                self._show(self.review.volume)


def _state(record: Record) -> str:
    if record.status != "ok":
        return _("no outline")
    decisions = {"accepted": _("accepted"), "rejected": _("rejected")}
    state = decisions.get(record.decision, _("doubtful") if record.doubtful else _("to review"))
    return _("{state}, edited").format(state=state) if record.edited else state
