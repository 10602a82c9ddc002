"""The rows that say what a training set outlines."""

from collections.abc import Callable, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.errors import WeritasError
from WeritasLib.widgets import Button, narrow_combo, offer, quiet, row

from WeritasTrainLib.annotating.conventions import Conventions, distinct
from WeritasTrainLib.panel.parts import show_row
from WeritasTrainLib.running.ready import ready_card, ready_model_for


class StructureNames:
    """`typed` gets the names as they were before each change. `rename` answers the button."""

    def __init__(
        self,
        form: qt.QFormLayout,
        typed: Callable[[Sequence[str]], None],
        rename: Callable[[], None],
    ) -> None:
        self._form, self._changed = form, typed
        self._saved: tuple[str, ...] = ()
        self._typed: tuple[str, ...] = ()
        self._starts = {
            "": _("Something new"),
            "prostate": _("Prostate, from the ready model"),
            "prostate-zones": _("Prostate and zones, from the ready model"),
            "breast": _("Breasts, from the ready model"),
        }
        self.start_box = narrow_combo(
            _("A ready model proposes the very first outline, and yours goes on from it.")
        )
        offer(self.start_box, self._starts, "")
        self.start_box.connect("currentIndexChanged(int)", lambda _index: self._start_chosen())
        form.addRow(_("Teach:"), self.start_box)
        self.edit = qt.QLineEdit()
        self.edit.setPlaceholderText(_("such as: left kidney, right kidney"))
        self.edit.setToolTip(
            _("What to outline, with commas between. You can add further names at any time.")
        )
        self.edit.connect("textChanged(QString)", self._edited)
        self.edit.connect("editingFinished()", self._show)
        self.rename_button = Button(_("Rename…"), _("Rename structures in all cases."), rename)
        form.addRow(_("Structures:"), row(self.edit, self.rename_button))

    @property
    def names(self) -> tuple[str, ...]:
        """The training set's, and any that the user has typed after them."""
        return distinct([*self._saved, *self._typed])

    def set_names(self, names: Sequence[str]) -> tuple[str, ...]:
        """Name the structures of a training set that has none yet, or further ones."""
        self._typed = distinct(names)
        self._show()
        return self.names

    def rename(self, before: str, after: str) -> None:
        """Follow the training set, in which a structure has just been renamed."""
        self._saved, self._typed = (
            tuple(after if name == before else name for name in names) for names in (self._saved, self._typed)
        )
        self._show()

    def show_set(self, conventions: Conventions) -> None:
        saved = conventions.structures
        if saved != self._saved and not (saved and {*saved} <= {*self.names}):
            self._typed = ()
        self._saved = saved
        show_row(self._form, self.start_box, not saved)
        self.rename_button.setVisible(bool(saved))
        self._show()

    def ask_new_names(self) -> dict[str, str]:
        """The new name of each saved structure that gets one."""
        question = _("Change any of these names. Keep their order, with commas between.")
        typed = qt.QInputDialog.getText(
            self.edit, _("Rename structures"), question, qt.QLineEdit.Normal, ", ".join(self._saved)
        )
        names = distinct(typed.split(",")) if typed else self._saved
        if len(names) != len(self._saved):
            text = _("Nothing was renamed: give a name of its own for each of {names}.")
            raise WeritasError(text.format(names=", ".join(self._saved)))
        return {before: after for before, after in zip(self._saved, names, strict=True) if before != after}

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("structures", "\n".join(self._typed))

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        if names := settings.GetParameter("structures"):
            self.set_names(names.split("\n"))

    def _show(self) -> None:
        if distinct(self.edit.text.split(",")) != self.names:
            with quiet(self.edit):
                self.edit.setText(", ".join(self.names))
        self._show_start()

    def _show_start(self) -> None:
        offer(self.start_box, self._starts, ready_model_for(self.names) or "")

    def _start_chosen(self) -> None:
        ready = self.start_box.currentData
        self.edit.setText(", ".join(own.name for own in ready_card(ready).structures) if ready else "")

    def _edited(self, text: str) -> None:
        earlier, self._typed = self.names, distinct(text.split(","))
        self._show_start()
        self._changed(earlier)
