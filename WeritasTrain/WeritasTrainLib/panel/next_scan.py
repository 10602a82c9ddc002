"""Going through a folder of scans: which is next, and which of its series."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _
from weritas.batch import Input, read_input, scans_to_outline
from weritas.core import Card, Scan
from weritas.datasets import TrainingSet
from weritas.errors import WeritasError
from weritas.formats import Series, study_series
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.volumes import volume_from_scan
from WeritasLib.widgets import NEXT_KEY, Button, Notice, column, narrow_combo, offer, row, text_label

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.memory import recall, remember
from WeritasTrainLib.running.ranking import RankingRun
from WeritasTrainLib.scan_queue import ScanQueue, name_of

_POLL_SECONDS = 0.5


class NextScan:
    """A scan leaves the scene when the next comes, unless that would lose work.

    `opened` gets the draft of each scan that it loads, or None while the user has to choose a series.
    `changed` has to call `show`. The caller lays out the two buttons.
    """

    def __init__(
        self,
        form: qt.QFormLayout,
        notice: Notice,
        opened: Callable[[Draft | None], None],
        changed: Callable[[], None],
    ) -> None:
        self._notice, self._opened, self._changed = notice, opened, changed
        self._set: TrainingSet | None = None
        self._draft: Draft | None = None
        self._card: Card | None = None
        self.queue = ScanQueue()
        self._listed: object = None
        self._scan: Input | None = None
        self._series: list[Series] = []
        self._phases = 0, 1  # the one in hand, and how many there are
        self._least_sure = False
        self._lister, self._opener, self._ranker = Stepper(), Stepper(), Stepper()
        self._ranked_by: tuple[str, int] | None = None

        self.folder_button = Button(
            _("Folder…"), _("Go through a folder of scans or DICOM studies, one by one."), self._choose_folder
        )
        self.next_button = Button(
            _("Next scan"),
            _("Open the scan that has the most to teach your model."),
            self.open_next,
            key=NEXT_KEY,
        )
        self.status = text_label()
        self.series_box = narrow_combo(_("The study's series to outline. Later studies follow your choice."))
        self.series_box.connect("currentIndexChanged(int)", lambda _index: self._series_chosen())
        self.phase_box = narrow_combo(_("The phase to outline. Later scans follow your choice."))
        self.phase_box.connect("currentIndexChanged(int)", lambda _index: self._phase_chosen())
        self._choices = row(self.series_box, self.phase_box)
        self._rows = column(self._choices, self.status)
        form.addRow(self._rows)

    @property
    def opening(self) -> bool:
        return self._opener.running

    @property
    def busy(self) -> bool:
        return self._lister.running or self.opening

    @property
    def ranking(self) -> bool:
        return self._ranker.running

    def others_waiting(self) -> list[Input]:
        """The next first, without the one in hand."""
        if self._set is None:
            return []
        in_hand = self._draft.queued_as if self._draft else ""
        return self.queue.waiting([*recall(self._set.folder).done, in_hand])

    def show(
        self,
        training_set: TrainingSet | None,
        draft: Draft | None,
        model: str,
        card: Card | None,
        *,
        settled: bool,
    ) -> None:
        """`model` and its `card` choose the series and rank the scans. It is `settled` unless learning."""
        self._set, self._draft, self._card = training_set, draft, card
        folder, waiting = self._follow_folder(), self.others_waiting()
        if training_set and card and waiting and not (self.ranking or self.busy):
            last_model, last_cases = self._ranked_by or ("", 0)
            if model != last_model and (settled or card.cases != last_cases):
                self._ranked_by = model, card.cases
                self._ranker.start(self._ranking(Path(folder), model, training_set.folder))

        in_hand = self._scan is not None and (draft.queued_as == name_of(self._scan) if draft else True)
        titles = {series.uid: _("Series {name}").format(name=series.name) for series in self._series}
        chosen = draft.series_uid if draft else ""
        offer(self.series_box, titles if chosen in titles else {"": _("Choose the series"), **titles}, chosen)
        open_to_choice = in_hand and not (draft and draft.proposal)  # A model has its own series.
        choosing = open_to_choice and len(titles) > 1
        self.series_box.setVisible(choosing)
        self._choices.setEnabled(not self.busy)
        phases = {str(n): _("Phase {phase}").format(phase=n) for n in range(self._phases[1])}
        offer(self.phase_box, phases, str(self._phases[0]))
        self.phase_box.setVisible(in_hand and len(phases) > 1)
        self._choices.setVisible(choosing or (open_to_choice and len(phases) > 1))
        self.status.setText(self._status(len(waiting), in_hand and draft is not None) if folder else "")
        self._rows.setVisible(bool(folder))

    def offer_next(self, *, skipping: bool, primary: bool) -> None:
        """The button either skips the scan in hand, or follows it."""
        waiting = bool(self.others_waiting())
        self.next_button.setText(f"{_('Skip') if skipping else _('Next scan')} ({NEXT_KEY})")
        self.next_button.setVisible(waiting)
        self.next_button.disable_with_reason(_("A scan is being opened.") if self.busy else "")
        self.next_button.set_primary(primary)
        self.folder_button.set_primary(self._draft is None and not (waiting or self.busy))

    def saved(self, draft: Draft) -> None:
        """Strike a scan off the list."""
        if self._set and draft.queued_as and draft.queued_as not in (done := recall(self._set.folder).done):
            remember(self._set.folder, done=[*done, draft.queued_as])

    def use_folder(self, folder: Path) -> None:
        """Go through this folder from now on, and open its first scan."""
        if self._set is not None:
            remember(self._set.folder, scans=str(folder))
            self._notice.say("")
            self._listed = None
            self._follow_folder()
            self._open(self._opening_next())

    def open_next(self) -> None:
        """The scan in hand, unless it has been saved, comes again after all others."""
        skipped = self._draft.queued_as if self._draft else self._scan and name_of(self._scan)
        self.queue.put_off += [skipped] if skipped else []
        self._open(self._opening_next())

    def let_go(self) -> None:
        """Stop opening a scan. Listing and ranking go on."""
        self._opener.stop()
        self._scan, self._series, self._draft = None, [], None

    def stop(self) -> None:
        self._lister.stop()
        self._ranker.stop()

    def _follow_folder(self) -> str:
        """The set's folder of scans, or empty. It is listed again if need be."""
        folder, card = recall(self._set.folder).scans if self._set else "", self._card
        listed = self._set, folder, bool(card and card.measures_enhancement)
        if listed != self._listed:
            self.stop()
            self._listed, self.queue, self._ranked_by = listed, ScanQueue(), None
            if folder:
                self._lister.start(self._listing(Path(folder), self._set, card))
        return folder

    def _status(self, waiting: int, in_hand: bool) -> str:
        if self.busy:
            return _("Looking through the folder…") if self._lister.running else _("Opening the scan…")
        if waiting and in_hand and self._least_sure:
            return _("The model is least sure of this one. Scans left: {count}.").format(count=waiting)
        if waiting:
            return _("Scans left in the folder: {count}.").format(count=waiting)
        return _("No other scan is left in the folder.")

    def _choose_folder(self) -> None:
        if self._set is None:
            return
        beside = recall(self._set.folder).scans or str(self._set.folder.parent)
        title = _("Choose a folder of scans to outline")
        if folder := qt.QFileDialog.getExistingDirectory(self.status, title, beside):
            self.use_folder(Path(folder))

    def _series_chosen(self) -> None:
        chosen = next((series for series in self._series if series.uid == self.series_box.currentData), None)
        if chosen is not None and self._scan is not None and self._set is not None:
            remember(self._set.folder, series=chosen.description)
            self._ranker.stop()
            self.queue.ranked = self._ranked_by = None
            self._open(self._opening(self._scan, chosen.uid))

    def _phase_chosen(self) -> None:
        if self._scan is not None and self._set is not None and self._draft is not None:
            remember(self._set.folder, phase=self.phase_box.currentIndex)
            self._open(self._opening(self._scan, self._draft.series_uid))

    def _open(self, work: Work) -> None:
        def reporting() -> Work:
            with self._notice.catching():
                yield from work
            self._changed()

        self._opener.start(reporting())
        self._changed()

    def _listing(self, folder: Path, training_set: TrainingSet | None, card: Card | None) -> Work:
        with self._notice.catching():
            found = yield from in_thread(partial(scans_to_outline, folder, training_set, card))
            self.queue.scans = [scan for scan in found if scan.files or scan.path.is_file()]
            if not self.queue.scans:
                raise WeritasError(_("No scans were found in {folder}.").format(folder=folder))
        self._changed()

    def _opening_next(self) -> Work:
        while self._lister.running:
            yield 0.02
        for scan in self.others_waiting():
            self._least_sure = self.queue.is_least_sure(scan)
            try:
                assert self._set is not None
                return (yield from self._opening(scan, recall(self._set.folder).series))
            except WeritasError as error:
                self.queue.unreadable.add(name_of(scan))
                self._notice.say(_("A scan was passed over. {why}").format(why=error), "warning")

    def _opening(self, given: Input, series: str) -> Work:
        assert self._set is not None
        name, phase = name_of(given), recall(self._set.folder).phase
        if phase is None:
            phase = self._card.phase or 0 if self._card else 0
        scan, self._series = yield from in_thread(partial(_read, given, self._card, series, phase))
        earlier, self._scan, self._phases, draft = self._draft, given, (0, 1), None
        if scan is not None and scan.source is not None:
            self._phases, same = (
                (scan.phase or 0, scan.source.phases),
                (name, scan.source.series_uid, scan.phase),
            )
            draft = next(
                (d for d in Draft.all() if (d.queued_as, d.series_uid, d.queued_phase) == same), None
            )
            if draft is None:
                draft = Draft.of(volume_from_scan(scan, given.named_as.name.partition(".")[0]))
                draft.queue_as(name, scan.phase)
        self._opened(draft)
        yield 0.01  # The views turn to it first.
        if (
            earlier
            and earlier != draft
            and earlier.is_usable
            and earlier.queued_as
            and not earlier.has_unsaved_work
        ):
            removing = earlier.removing()
            next(removing, None)  # Its scan goes in the first step.
            if draft is None:  # The list of scans has moved on by itself.
                self._opened(None)
            yield from removing

    def _ranking(self, folder: Path, model: str, training_set: Path) -> Work:
        with self._notice.catching():
            run = RankingRun(folder, model, training_set, recall(training_set).series)
            try:
                while (yield from in_thread(run.poll)):
                    yield _POLL_SECONDS
            finally:
                run.cancel()
            if run.ranked is None:  # The scans still come, in their earlier order.
                logging.warning("Weritas: the scans were not ranked. %s", run.error)
            else:
                self.queue.ranked = run.ranked
        self._changed()


def _read(given: Input, card: Card | None, series: str, phase: int) -> tuple[Scan | None, list[Series]]:
    """A scan, and its study's series. It is None if the user has to choose among those."""
    choices = study_series(given.path, given.files) if given.files else []
    try:
        return read_input(given, card, series, phase), choices
    except WeritasError:
        if len(choices) < 2 or series in {own.uid for own in choices}:
            raise
        return None, choices
