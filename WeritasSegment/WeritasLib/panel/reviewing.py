"""Go through the results of a batch: correct, accept or reject each."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.batch.records import Record
from weritas.batch.review import Review
from weritas.errors import WeritasError

from WeritasLib.outlining.batch_case import CASE_ATTRIBUTE, open_case, reviewed_labels
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.shape_display import remove_nodes
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Button, Notice, column, quiet, row, text_label

_FOLDER_SETTING = "Weritas/BatchFolder"


class Reviewing:
    """One case is in the scene at a time. Its corrections are written whenever the user leaves it.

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
        self.review: Review | None = None
        self.volume: Volume | None = None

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
        in_scene = self.volume is not None and self.volume.GetScene() is not None
        return self.volume.GetAttribute(CASE_ATTRIBUTE) if self.volume and in_scene else None

    def open(self, folder: str | Path) -> None:
        """Open a batch where its review was left."""
        with self.notice.catching():
            review = Review(folder)
            self._leave_case()
            self.review = review
            self._go_to(review.current())
        self.refresh()

    def close(self) -> None:
        with self.notice.catching():
            self._leave_case()
            self.forget()

    def save(self) -> None:
        """Write the present case's corrections to the batch."""
        if self.review and self.case and (outline := self._outline_of(self.volume)):
            self.review.save(self.case, reviewed_labels(self.review, self.case, outline))
            if outline.record.psa != self._record(self.case).psa:
                self.review.set_psa(self.case, outline.record.psa)

    def forget(self) -> None:
        """Let go of the batch, and leave the scene as it is."""
        self.review = self.volume = None
        self.notice.say("")
        self._show(None)
        self.refresh()

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("Batch", str(self.review.folder.path) if self.review else "")
        settings.SetNodeReferenceID("BatchVolume", self.volume.GetID() if self.volume and self.case else None)

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        """Go on with a review that the scene was saved in."""
        self.review = self.volume = None
        if settings.GetParameter("Batch"):
            with self.notice.catching():
                self.review = Review(settings.GetParameter("Batch"))
                volume = settings.GetNodeReference("BatchVolume")
                known = [record.case for record in self.review.records]
                self.volume = volume if volume and volume.GetAttribute(CASE_ATTRIBUTE) in known else None
        self.refresh()

    def refresh(self) -> None:
        records = self.review.records if self.review else ()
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
            self.cases.setCurrentRow(next((n for n, r in enumerate(records) if r.case == self.case), -1))
        for button in (self.accept_button, self.reject_button):
            button.disable_with_reason(None if self.case else _("Choose a case in the list."))
        waiting = any(not record.decision and record.case != self.case for record in outlined)
        self.next_button.disable_with_reason(None if waiting else _("No other case is waiting."))

    def _record(self, case: str) -> Record:
        assert self.review is not None
        return next(record for record in self.review.records if record.case == case)

    def _ask(self) -> None:
        last = qt.QSettings().value(_FOLDER_SETTING) or ""
        folder = qt.QFileDialog.getExistingDirectory(self.open_button, _("Open a batch's results"), last)
        if folder:
            qt.QSettings().setValue(_FOLDER_SETTING, folder)
            self.open(folder)

    def _row_chosen(self, index: int) -> None:
        if self.review is not None and index >= 0:
            with self.notice.catching():
                self._go_to(self.review.records[index])
            self.refresh()

    def _next(self) -> None:
        assert self.review is not None
        with self.notice.catching():
            self._go_to(self.review.next())
        self.refresh()

    def _decide(self, accepted: bool) -> None:
        review, case = self.review, self.case
        assert review is not None and case is not None
        with self.notice.catching():
            if accepted and self._outline_of(self.volume) is None:
                raise WeritasError(_("The outline was deleted. Reject the case, or segment it again."))
            self.save()
            if accepted:
                review.accept(case)
            else:
                review.reject(case)
            self._remove_case()
            self._go_to(review.next())
        self.refresh()

    def _go_to(self, record: Record | None) -> None:
        assert self.review is not None
        if record is not None and record.status != "ok":
            self.notice.say(record.error or _("The batch has not reached this scan yet."), "warning")
            return
        self._leave_case()
        if record is None:
            self.notice.say(_("Every case has been reviewed. The decisions are in measurements.csv."), "good")
            self._show(None)
            return
        self.notice.say("")
        with slicer.util.WaitCursor():
            self.review.go_to(record.case)
            self.volume = open_case(self.review, self._record(record.case))
            self._show(self.volume)

    def _leave_case(self) -> None:
        self.save()
        self._remove_case()

    def _remove_case(self) -> None:
        """Remove what the batch has on disk. An outline that holds more of the user's stays."""
        volume, self.volume = self.volume, None
        if volume is None:
            return
        saved, spared = self._outline_of(volume), False
        for outline in [outline for outline in SceneOutline.all() if outline.volume is volume]:
            segments = outline.segmentation.GetSegmentation().GetNumberOfSegments()
            if outline.is_untouched() or (outline is saved and segments == len(outline.parts)):
                outline.remove()
            else:
                outline.segmentation.SetDisplayVisibility(False)
                outline.set_visible(False)
                spared = True
        if not spared:
            remove_nodes(volume)


def _state(record: Record) -> str:
    if record.status != "ok":
        return _("no outline")
    decisions = {"accepted": _("accepted"), "rejected": _("rejected")}
    state = decisions.get(record.decision, _("doubtful") if record.doubtful else _("to review"))
    return _("{state}, edited").format(state=state) if record.edited else state
