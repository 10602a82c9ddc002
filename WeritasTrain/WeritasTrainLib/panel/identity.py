"""Which scan is in hand, and of which patient."""

from collections.abc import Callable, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import Card
from weritas.datasets import Entry
from weritas.errors import WeritasError
from WeritasLib.phase_chooser import PhaseChooser
from WeritasLib.screen import scan_on_screen
from WeritasLib.series_choice import suited_volume
from WeritasLib.sources import caption, source_of
from WeritasLib.volumes import Volume, grid_of, show_phase
from WeritasLib.widgets import narrow_combo, quiet, row, text_label, volume_selector

from WeritasTrainLib.annotating.conventions import Conventions
from WeritasTrainLib.annotating.draft import Draft


class Identity:
    def __init__(self, form: qt.QFormLayout, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._conventions = Conventions()
        self._draft: Draft | None = None
        self._known_volumes: set[str] = set()
        self._phase_set_for: Volume | None = None

        self.volume_box = volume_selector(
            _("The scan to outline. Load more with Slicer's Add Data or DICOM.")
        )
        self.volume_box.connect("currentNodeChanged(vtkMRMLNode*)", lambda _node: changed())
        self._row = row(qt.QLabel(_("Scan:")), self.volume_box)
        self._row.layout().setStretch(1, 1)
        form.addRow(self._row)
        self.caption = text_label()
        form.addRow(self.caption)
        self.phases = PhaseChooser(form)
        self.patient_box = narrow_combo(
            _("For a repeat scan, choose the earlier code, so that accuracy is measured fairly.")
        )
        self.patient_box.setEditable(True)
        self.patient_box.setInsertPolicy(qt.QComboBox.NoInsert)
        # Completing "P1" to "P12" would silently make two people one.
        self.patient_box.setCompleter(None)
        self.patient_box.connect("editTextChanged(QString)", self._patient_typed)

    def add_beside(self, button: qt.QWidget) -> None:
        self._row.layout().addWidget(button)

    def add_patient_row(self, form: qt.QFormLayout) -> None:
        form.addRow(_("Patient code:"), self.patient_box)

    @property
    def patient(self) -> str:
        return self.patient_box.currentText

    def choose(self, volume: Volume | None, *, keep_phase: bool = False) -> None:
        """Choose a scan, which a newly loaded one will not displace."""
        self._known_volumes = set(self._volumes())
        if keep_phase:
            self._phase_set_for = volume
        self.volume_box.setCurrentNode(volume)

    def follow_screen(self) -> None:
        """Choose the scan that the views have turned to."""
        chosen = self.volume_box.currentNode()
        shown = scan_on_screen(chosen)
        if shown is not chosen and shown in self._volumes().values():
            self.choose(shown)

    def usable_volume(self, card: Card | None, *, follow_new: bool) -> tuple[Volume | None, str]:
        """The chosen scan, or why there is none.

        With `follow_new`, a scan that was just loaded is chosen: of a study, the one that suits `card`.
        """
        volumes = self._volumes()
        new = [volume for volume_id, volume in volumes.items() if volume_id not in self._known_volumes]
        self._known_volumes = set(volumes)
        if new and follow_new:
            shown = scan_on_screen()
            self.volume_box.setCurrentNode(suited_volume(shown if shown in new else new[-1], card))
        volume = self.volume_box.currentNode()
        if volume is None:
            return None, _("Load a scan first.")
        try:
            grid_of(volume)
        except WeritasError as error:
            return None, str(error)
        return volume, ""

    def show_set(self, entries: Sequence[Entry], conventions: Conventions) -> None:
        self._conventions = conventions
        typed = self.patient
        with quiet(self.patient_box):
            self.patient_box.clear()
            self.patient_box.addItems(sorted({entry.patient for entry in entries}))
            self.patient_box.setEditText(typed)

    def show(self, draft: Draft | None) -> None:
        self._draft = draft
        volume, learned = draft.volume if draft else None, self._conventions.phase
        if volume is not self._phase_set_for:
            self._phase_set_for = volume
            if volume:
                show_phase(volume, learned)
        self.phases.refresh(volume, learned)
        source = source_of(volume) if volume else None
        identified = bool(source and source.patient_id)
        self.caption.setText(caption(volume) if identified else "")
        self.caption.setVisible(identified)
        self.patient_box.lineEdit().setPlaceholderText(
            _("By the DICOM patient ID") if identified else _("A new patient")
        )
        patient = draft.patient if draft else ""
        if patient != self.patient.strip():
            with quiet(self.patient_box):
                self.patient_box.setEditText(patient)

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetNodeReferenceID("volume", self.volume_box.currentNodeID or None)

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        self._known_volumes = set()
        if volume := settings.GetNodeReference("volume"):
            self.choose(volume, keep_phase=True)

    def _volumes(self) -> dict[str, Volume]:
        nodes, kinds = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"), self.volume_box.nodeTypes
        return {n.GetID(): n for n in nodes if n.GetClassName() in kinds and not n.GetHideFromEditors()}

    def _patient_typed(self, code: str) -> None:
        if self._draft is not None:
            self._draft.set_patient(code)
