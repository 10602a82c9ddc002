"""Go through the results of a batch: correct, accept or reject each."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.batch import Record, Review

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.review import SceneReview
from WeritasLib.screen import scan_on_screen
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.volumes import Volume
from WeritasLib.widgets import (
    ACCEPT_KEY,
    NEXT_KEY,
    REJECT_KEY,
    Button,
    Notice,
    column,
    narrow_combo,
    offer,
    row,
)

_FOLDER_SETTING = "Weritas/BatchFolder"
Leaving = Generator[float | None, None, Record | None]
"""Work that saves the present case, and gives the one to go to, if any."""


class Reviewing:
    """A bar above the steps, with the list of a batch's cases and the buttons that decide on the present one.

    Args:
        outline_of: gives a volume's present outline, with every click applied.
        show: makes a volume the panel's present one.
        changed: brings the whole panel up to date.

    Attributes:
        turning: whether one case is making way for another. A key pressed meanwhile does nothing.
    """

    def __init__(
        self,
        layout: qt.QLayout,
        outline_of: Callable[[Volume], SceneOutline | None],
        show: Callable[[Volume], None],
        changed: Callable[[], None],
    ) -> None:
        self._outline_of, self._show, self._changed = outline_of, show, changed
        self.review: SceneReview | None = None
        self.turning = self._writing = self._stopping = False
        self._stepper = Stepper()
        self._ahead: Iterator[float | None] = iter(())

        self.open_button = Button(
            _("Review a batch…"),
            _("Choose the folder that 'weritas segment' wrote for several scans."),
            self._ask,
        )
        self.close_button = Button(_("End review"), _("Next time you will go on from here."), self.close)
        self.progress = qt.QLabel()
        self.cases = narrow_combo(_("The batch's cases. The doubtful ones come first."))
        self.cases.setFocusPolicy(qt.Qt.NoFocus)  # A letter would choose a case by its name.
        self.cases.connect("currentIndexChanged(int)", self._row_chosen)
        self.accept_button = Button(
            _("Accept"),
            _("Accept the outline as it is now, and go on."),
            lambda: self._turn(self._deciding(True)),
            primary=True,
            key=ACCEPT_KEY,
        )
        self.reject_button = Button(
            _("Reject"),
            _("Mark the outline as unusable, and go on."),
            lambda: self._turn(self._deciding(False)),
            key=REJECT_KEY,
        )
        self.next_button = Button(
            _("Next"),
            _("Decide later. Your corrections are saved."),
            lambda: self._turn(self._saving(self.review.batch.upcoming() if self.review else None)),
            key=NEXT_KEY,
        )
        self._bar = column(
            row(self.cases, self.progress, self.close_button),
            row(self.accept_button, self.reject_button, self.next_button),
        )
        self.notice = Notice()
        layout.addWidget(self._bar)
        layout.addWidget(self.notice)
        self.refresh(True)

    @property
    def case(self) -> str | None:
        """The name of the case that is in the scene."""
        return self.review.case if self.review else None

    @property
    def volume(self) -> Volume | None:
        return self.review.volume if self.review else None

    @property
    def busy(self) -> bool:
        return self._stepper.running

    def open(self, folder: str | Path) -> None:
        """Open a batch where its review was left."""
        self._turn(self._replacing(folder))

    def close(self) -> None:
        self._turn(self._replacing(None))

    def save(self) -> None:
        """Write the present case to the batch at once, with any decision under way, and open no other."""
        if not self.turning:
            self._turn(self._saving(None))
        self._stopping = True
        if self._writing:
            self._stepper.finish()
        self._stepper.stop()
        self.turning = self._stopping = False

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("Batch", str(self.review.batch.folder.path) if self.review else "")
        settings.SetNodeReferenceID("BatchVolume", self.volume.GetID() if self.volume else None)

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        """Go on with a review that the scene was saved in."""
        self.review = None
        if folder := settings.GetParameter("Batch"):
            with self.notice.catching():
                self.review = SceneReview(
                    Review(folder), self._outline_of, settings.GetNodeReference("BatchVolume")
                )

    def refresh(self, idle: bool) -> None:
        """Unless the panel is `idle`, an outline is being placed or made, and the case must stay."""
        records = self.review.batch.records if self.review else ()
        shown = self.case if scan_on_screen(self.volume) in (self.volume, None) else None
        self._bar.setVisible(bool(records) and idle)
        self.open_button.setVisible(idle)
        outlined = [record for record in records if record.status == "ok"]
        done = sum(bool(record.decision) for record in outlined)
        self.progress.setText(_("{done} of {all} reviewed").format(done=done, all=len(outlined)))
        offer(
            self.cases, {record.case: f"{record.case} · {_state(record)}" for record in records}, shown or ""
        )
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
        assert self.review is not None
        record = self.review.batch.records[index]
        if record.status == "ok":
            self._turn(self._saving(record))
        else:
            self.notice.say(record.error or _("The batch has not reached this scan yet."), "warning")
            self._changed()

    def _turn(self, leaving: Leaving) -> None:
        if not self.turning:
            self.turning = self._writing = True
            self.notice.say("")
            self._stepper.start(self._turning(leaving))
            self._changed()

    def _turning(self, leaving: Leaving) -> Work:
        try:
            for _step in self._ahead:  # Unlike `yield from`, a loop lets it outlive this work.
                yield None
            with self.notice.catching():
                record = yield from leaving
                self._writing = False
                if record and self.review and not self._stopping:
                    with (
                        slicer.util.RenderBlocker()
                    ):  # Between two cases, Slicer shows any other scan it has.
                        yield from self.review.opening(record.case)
                        self._show(self.review.volume)
                        yield None
        finally:
            self.turning = self._writing = False
            self._changed()
        if self.review and not self._stopping:
            self._ahead = self.review.reading_ahead()
            for _step in self._ahead:
                yield None

    def _saving(self, then: Record | None) -> Leaving:
        if self.review:
            yield from self.review.saving()
        return then

    def _replacing(self, folder: str | Path | None) -> Leaving:
        yield from self._saving(None)
        batch = None if folder is None else (yield from in_thread(partial(Review, folder)))
        if self.review:
            self.review.remove_case()
        self.review = SceneReview(batch, self._outline_of) if batch else None
        return self._or_finished(batch.current()) if batch else None

    def _deciding(self, accepted: bool) -> Leaving:
        assert self.review is not None
        yield from self.review.deciding(accepted)
        record = self._or_finished(self.review.batch.upcoming())
        if notes := self.review.batch.notes:
            self.notice.say(" ".join(notes), "warning")
        return record

    def _or_finished(self, record: Record | None) -> Record | None:
        if record is None and self.review:
            self.review.remove_case()
            self.notice.say(_("Every case has been reviewed. The decisions are in measurements.csv."), "good")
        return record


def _state(record: Record) -> str:
    if record.status != "ok":
        return _("no outline")
    decisions = {"accepted": _("accepted"), "rejected": _("rejected")}
    state = decisions.get(record.decision, _("doubtful") if record.doubtful else _("to review"))
    return _("{state}, edited").format(state=state) if record.edited else state
