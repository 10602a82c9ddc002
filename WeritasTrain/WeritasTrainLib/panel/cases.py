"""The first section: the training set and its cases."""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import Structure
from weritas.datasets import Entry, read_dataset
from weritas.errors import WeritasError
from weritas.formats import Selection
from weritas.stepping import mapped
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.widgets import Button, Notice, Steps, column, quiet, row, text_label

from WeritasTrainLib.annotating.conventions import selection_named, usable
from WeritasTrainLib.logic import WeritasTrainLogic
from WeritasTrainLib.panel.structure_names import StructureNames
from WeritasTrainLib.running.ready import with_sides
from WeritasTrainLib.set_state import SetState

NAME, PATIENT, STATE = range(3)
_ROWS_SHOWN = 8


class Cases:
    """`changed` follows each change to the training set, or of it. The last two are for `structures`."""

    def __init__(
        self,
        steps: Steps,
        logic: WeritasTrainLogic,
        changed: Callable[[], None],
        open_case: Callable[[str], None],
        typed: Callable[[Sequence[str]], None],
        rename: Callable[[], None],
    ) -> None:
        self._logic, self._changed, self._open_case, self._typed = logic, changed, open_case, typed
        self._entries: Sequence[Entry] = ()
        self._problem = ""
        self._known: Sequence[str] = ()
        self._copier = Stepper()
        self.box, form = steps.add(_("1. Training set"))
        self.summary = text_label()
        form.addRow(self.summary)
        self.structures = StructureNames(form, self._structures_typed, rename)
        self.start_button = Button(
            _("Start…"),
            _("Choose where to keep copies of your scans, with their outlines."),
            self._create,
            primary=True,
        )
        self.new_button = Button(
            _("New set"), _("Put this training set away, and start another."), self._close
        )
        self.open_button = Button(
            _("Open a set…"), _("Go on with a training set or dataset folder."), self._open
        )

        self.table = table = qt.QTableWidget(0, 3)
        table.setHorizontalHeaderLabels([_("Case"), _("Patient"), _("Outline")])
        table.setToolTip(
            _("Untick a case to leave it out; nothing is deleted. Double-click a patient code to change it.")
        )
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setAlternatingRowColors(True)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 8)
        table.horizontalHeader().setStretchLastSection(True)
        table.horizontalHeader().setHighlightSections(False)
        table.connect("cellChanged(int,int)", self._edited)
        table.connect("cellDoubleClicked(int,int)", self._double_clicked)
        table.connect("itemSelectionChanged()", self._selected)

        self.case_button = Button(
            _("Open case"), _("Show the selected case, to check or change it."), self._show
        )
        self.folder_button = Button(
            _("Add outlined scans…"),
            _("Copy in a folder of scans with masks or landmarks."),
            self._add_folder,
        )
        self._buttons = row(self.case_button, self.folder_button)
        self.notice = Notice()
        form.addRow(
            column(
                table, self._buttons, self.start_button, row(self.new_button, self.open_button), self.notice
            )
        )

    @property
    def busy(self) -> bool:
        return self._copier.running

    def show(self, state: SetState, findings: Mapping[str, str]) -> None:
        """`findings` says, by case, what the last check found."""
        training_set, entries = state.training_set, state.entries
        self._entries, self._known = entries, state.conventions.structures
        title = _("1. Training set")
        self.box.text = f"{title}: {training_set.folder.name}".replace("&", "&&") if training_set else title
        self.summary.setToolTip(str(training_set.folder) if training_set else "")
        self.summary.setText(
            _summary(entries)
            if training_set
            else _("Outline a few slices of one scan. From then on Weritas proposes, and you only correct.")
        )
        if state.problem != self._problem:
            self._problem = state.problem
            self.notice.say(state.problem, "warning")
        self._buttons.setVisible(training_set is not None)
        self.new_button.setVisible(training_set is not None)
        self.start_button.setVisible(training_set is None)
        self.case_button.setVisible(bool(entries))
        self.show_start()
        table = self.table
        table.setVisible(bool(entries))
        with quiet(table):
            table.setRowCount(len(entries))
            for number, entry in enumerate(entries):
                for place, text in enumerate(
                    (entry.name, entry.patient, _state(entry, entry.name in findings))
                ):
                    self._cell(number, place).setText(text)
                table.item(number, NAME).setCheckState(qt.Qt.Unchecked if entry.left_out else qt.Qt.Checked)
                table.item(number, STATE).setToolTip(findings.get(entry.name, ""))
        rows = min(len(entries), _ROWS_SHOWN) * table.verticalHeader().defaultSectionSize
        table.setFixedHeight(rows + table.horizontalHeader().sizeHint.height() + 2 * table.frameWidth)
        self._selected()

    def select(self, name: str) -> None:
        for number, entry in enumerate(self._entries):
            if entry.name == name:
                self.table.setCurrentCell(number, NAME)

    def _cell(self, number: int, column: int) -> qt.QTableWidgetItem:
        # Items are reused: the table is brought up to date while one of them is still reporting its change.
        if self.table.item(number, column) is None:
            item = qt.QTableWidgetItem()
            if column != PATIENT:
                item.setFlags(item.flags() & ~qt.Qt.ItemIsEditable)
            self.table.setItem(number, column, item)
        return self.table.item(number, column)

    def _selected(self) -> None:
        self.case_button.disable_with_reason(
            None if self.table.currentRow() >= 0 else _("Select a case in the list first.")
        )

    def _show(self) -> None:
        self._open_case(self._entries[self.table.currentRow()].name)

    def _double_clicked(self, number: int, column: int) -> None:
        if column != PATIENT:
            self._open_case(self._entries[number].name)

    def _edited(self, number: int, column: int) -> None:
        name, item = self._entries[number].name, self.table.item(number, column)
        self.notice.say("")
        with self.notice.catching():
            if column == PATIENT:
                self._logic.set_patient(name, item.text())
            else:
                self._logic.training_set.set_left_out(name, item.checkState() != qt.Qt.Checked)
        self._changed()

    def show_start(self) -> None:
        self.start_button.disable_with_reason("" if self.structures.names else _("Name the structure first."))

    def _structures_typed(self, earlier: Sequence[str]) -> None:
        self.show_start()
        self._typed(earlier)

    def _create(self) -> None:
        typed = self.structures.names
        self.structures.set_names(with_sides(typed))
        title = _("Choose where to keep the training set")
        self._with_folder(title, lambda folder: self._logic.create_set(_place_in(folder, typed[0])))

    def _close(self) -> None:
        self.notice.say("")
        self._logic.close_set()
        self._changed()

    def _open(self) -> None:
        self._with_folder(_("Open a training set"), self._logic.open_set)

    def _add_folder(self) -> None:
        title = _("Choose a folder of scans with masks or landmarks")
        self._with_folder(title, lambda folder: self._copier.start(self._copying_in(folder)))

    def _with_folder(self, title: str, action: Callable[[Path], object]) -> None:
        beside = self._logic.folder.parent if self._logic.folder else Path.home()
        folder = qt.QFileDialog.getExistingDirectory(self.summary, title, str(beside))
        if folder:
            self.notice.say("")
            with self.notice.catching():
                action(Path(folder))
            self._changed()

    def _copying_in(self, folder: Path) -> Work:
        with self.notice.catching():
            found = (yield from in_thread(partial(read_dataset, folder))).structures
            unnamed = found and all(structure.name.isdecimal() for structure in found)
            selection = self._named(found) if unnamed else None
            if selection != {}:
                added, notes = yield from self._copying(folder, selection)
                news = _("Cases added: {count}.").format(count=len(added))
                self.notice.say("\n".join([news, *notes[:10]]), "warning" if notes else "good")
        self._changed()

    def _copying(
        self, folder: Path, selection: Selection | None
    ) -> Generator[None, None, tuple[list[str], list[str]]]:
        """Behind a dialog, so that nothing else writes to the training set meanwhile."""
        fractions, stopped = [0.0], Event()
        stop = WeritasError(_("Adding was stopped. The cases that were copied until then stay."))

        def progress(task: str, done: float) -> None:
            fractions.append(done)
            if stopped.is_set():
                raise stop

        dialog = slicer.util.createProgressDialog(labelText=_("Adding cases…"), maximum=100)
        dialog.setWindowModality(qt.Qt.ApplicationModal)
        dialog.connect("canceled()", stopped.set)
        adding = partial(self._logic.training_set.add_folder, folder, labels=selection, progress=progress)
        try:
            return (
                yield from mapped(in_thread(adding), lambda _step: dialog.setValue(round(99 * fractions[-1])))
            )
        finally:
            stopped.set()
            dialog.close()
            dialog.deleteLater()

    def _named(self, found: Sequence[Structure]) -> Selection:
        """Ask what label values stand for. Empty if the user cancels."""
        values = ", ".join(structure.name for structure in found)
        question = _(
            "These masks have the values {values}. Give a name for each, separated by commas.\n"
            "Values with the same name become one structure, and those without a name are dropped."
        ).format(values=values)
        known = self._known
        suggested = ", ".join(known) if len(known) == len(found) else values
        typed = qt.QInputDialog.getText(
            self.summary, _("Name the structures"), question, qt.QLineEdit.Normal, suggested
        )
        return selection_named(found, typed) if typed else {}


def _place_in(folder: Path, structure: str) -> Path:
    """The folder if it is empty, or else a new one in it, named after a structure."""
    if not any(folder.iterdir()):
        return folder
    name = re.sub(r"[^\w -]", "_", structure)
    places = (folder / (f"{name} {number}" if number > 1 else name) for number in count(1))
    return next(place for place in places if not place.exists())


def _summary(entries: Sequence[Entry]) -> str:
    used = usable(entries)
    if not entries:
        return _("No cases yet.")
    return _("Cases to train on: {cases}. Patients: {patients}.").format(
        cases=len(used), patients=len({entry.patient for entry in used})
    )


def _state(entry: Entry, has_finding: bool) -> str:
    if entry.left_out:
        return _("Left out")
    if not entry.outlined:
        return _("None yet")
    if has_finding:
        return _("Looks wrong: check it")
    origin = {"drawn": _("Drawn"), "corrected": _("Corrected"), "accepted": _("Accepted")}[entry.origin]
    return origin if entry.has_labels else origin + ", " + _("landmarks")
