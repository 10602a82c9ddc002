"""Choose the scan, its phase, the model and the structures."""

import html
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.core import Card, Structure, ancestors
from weritas.describe import describe, structure_title, summary
from weritas.errors import WeritasError
from weritas.methods import METHODS
from weritas.model_file import READY_MODELS, read_card

from WeritasLib.model_folder import model_folder, own_models
from WeritasLib.outlining.models import located
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.phase_chooser import PhaseChooser
from WeritasLib.series_choice import suited_model
from WeritasLib.volumes import Volume, phase_count, show_phase
from WeritasLib.widgets import Button, narrow_combo, offer, row, text_label, volume_selector

_USUAL_MODEL = "prostate-zones"


class Choices:
    """The first rows of the panel.

    Attributes:
        card: of the chosen model; None if it cannot be read.
        chosen_by_user: whether the model stays, whatever exam is loaded.
    """

    def __init__(self, form: qt.QFormLayout, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.card: Card | None = None
        self._fault = ""
        self.chosen_by_user = False
        self._phase_set_for: object = None
        self.structure_boxes: list[qt.QCheckBox] = []

        self.volume_box = volume_selector(_("The scan to outline."))
        self.volume_box.connect("currentNodeChanged(vtkMRMLNode*)", lambda _node: changed())
        form.addRow(_("Scan:"), self.volume_box)
        self.phases = PhaseChooser(form)

        self.model_box = narrow_combo(_("Weritas picks the ready model for each exam, until you choose one."))
        self.model_box.connect("currentIndexChanged(int)", lambda _index: self._model_chosen())
        self.open_button = Button(_("Open…"), _("Use a model file, such as a colleague's."), self._open_file)
        form.addRow(_("Model:"), row(self.model_box, self.open_button))
        self.summary = text_label()
        self._structures_label, self._structures = qt.QLabel(_("Include:")), qt.QWidget()
        qt.QGridLayout(self._structures).setContentsMargins(0, 0, 0, 0)
        form.addRow(self._structures_label, self._structures)

        self.details = text_label()
        self.details.setTextFormat(qt.Qt.RichText)
        self.details.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        self._list_models(_USUAL_MODEL)

    @property
    def volume(self) -> Volume | None:
        return self.volume_box.currentNode()

    @property
    def model(self) -> str:
        """A ready model's name, or a file."""
        return self.model_box.currentData

    @property
    def structures(self) -> list[str] | None:
        """The names of those that are ticked, and of all inside them; None if there is no choice."""
        if self.card is None or not self.structure_boxes:
            return None
        structures, pairs = self.card.structures, zip(self._outer(), self.structure_boxes, strict=True)
        ticked = [own for own, box in pairs if box.checked]
        outermost = (structures[[n, *ancestors(structures, n)][-1]] for n in range(len(structures)))
        return [own.name for own, outer in zip(structures, outermost, strict=True) if outer in ticked]

    @property
    def has_mean_shape(self) -> bool:
        """Whether the model is of a method that starts from one. Others read the whole scan."""
        return self.card is None or self.card.method in METHODS

    def missing_choice(self) -> str | None:
        """What must still be chosen before a fit, as a sentence."""
        if self.volume is None:
            return _("Load a scan first, with Slicer's DICOM or Add Data button.")
        if self.card is None:
            return self._fault
        if self.structures == []:
            return _("Tick at least one structure to outline.")
        return None

    def set_enabled(self, enabled: bool) -> None:
        for widget in (self.volume_box, self.phases.box, self.model_box, self.open_button, self._structures):
            widget.setEnabled(enabled)

    def choose_model(self, model: str | Path | None = None) -> None:
        """List the models afresh, and choose this one as the user would, or else the present one."""
        self.chosen_by_user |= bool(model)
        self._list_models(located(model or self.model))
        self._changed()

    def suit_model_to(self, volume: Volume | None) -> None:
        """Unless the user has chosen a model, take that of the volume's outline, or the ready one for it."""
        if self.chosen_by_user or volume is None or volume.GetImageData() is None:
            return
        outlines = SceneOutline.all(volume)
        with suppress(WeritasError):  # Segmenting will say what is wrong with the volume.
            model = located(outlines[-1].record.model) if outlines else suited_model(volume)
            if model != self.model:
                self._list_models(model)

    def refresh_phases(self) -> None:
        """Go to the phase that the model learned from, once for each choice of series and model."""
        volume, learned = self.volume, self.card.phase if self.card else None
        pairing = self._pairing()
        if pairing != self._phase_set_for:
            self._phase_set_for = pairing
            if volume:
                show_phase(volume, learned)
        self.phases.refresh(volume, learned)

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetNodeReferenceID("Volume", self.volume_box.currentNodeID or None)
        settings.SetParameter("Model", self.model)
        settings.SetParameter("ModelSuggested", str(not self.chosen_by_user))
        settings.SetParameter("Structures", json.dumps(self.structures))

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        volume, ticked = (
            settings.GetNodeReference("Volume"),
            json.loads(settings.GetParameter("Structures") or "null"),
        )
        if volume is not None:
            self.volume_box.setCurrentNode(volume)
        if model := settings.GetParameter("Model"):
            self.chosen_by_user = settings.GetParameter("ModelSuggested") != "True"
        self._list_models(located(model or self.model))
        if ticked is not None:
            for structure, box in zip(self._outer(), self.structure_boxes, strict=False):
                box.setChecked(structure.name in ticked)
        if volume is not None:
            self._phase_set_for = self._pairing()  # The scene has the phase that the user chose.

    def _outer(self) -> list[Structure]:
        return [own for own in self.card.structures if not own.inside] if self.card else []

    def _pairing(self) -> object:
        return self.volume_box.currentNodeID, self.model, self.volume and phase_count(self.volume)

    def _list_models(self, chosen: str) -> None:
        titles = {
            "prostate": _("Prostate alone"),
            "prostate-zones": _("Prostate and its zones"),
            "prostate-weritas": _("Prostate, slice by slice (WERITAS)"),
            "breast": _("Breasts"),
        }
        models = {name: titles.get(name, name) for name in READY_MODELS}
        opened = [self.model_box.itemData(index) for index in range(self.model_box.count)]
        for file in [*map(str, own_models()), *(name for name in opened if Path(name).is_file()), chosen]:
            models.setdefault(file, Path(file).stem)
        offer(self.model_box, models | ({"": _("Let Weritas choose")} if self.chosen_by_user else {}), chosen)
        self._read_card()

    def _model_chosen(self) -> None:
        self.chosen_by_user = bool(self.model)
        self._list_models(self.model or _USUAL_MODEL)
        self.suit_model_to(self.volume)
        self._changed()

    def _read_card(self) -> None:
        before = self._outer()
        try:
            self.card = read_card(self.model)
        except WeritasError as error:
            self.card, self._fault = None, str(error)
        card = self.card
        self.summary.setText(summary(card) if card else "")
        lines = [map(html.escape, line) for line in describe(card)] if card else []
        self.details.setText("".join("<p><b>{}:</b> {}</p>".format(*line) for line in lines))
        structures = self._outer()
        if structures != before:
            self._list_structures([structure_title(s) for s in structures] if len(structures) > 1 else [])
        self._structures_label.setVisible(bool(self.structure_boxes))
        self._structures.setVisible(bool(self.structure_boxes))

    def _list_structures(self, titles: list[str]) -> None:
        for box in self.structure_boxes:
            box.hide()
            box.deleteLater()
        self.structure_boxes = [qt.QCheckBox(title.replace("&", "&&")) for title in titles]
        for index, box in enumerate(self.structure_boxes):
            box.setChecked(True)
            box.setToolTip(_("Untick a side or structure that you do not need."))
            box.connect("toggled(bool)", lambda _ticked: self._changed())
            self._structures.layout().addWidget(box, index // 2, index % 2)

    def _open_file(self) -> None:
        file = qt.QFileDialog.getOpenFileName(
            self.model_box, _("Open a model"), str(model_folder()), _("Weritas models") + " (*.weritas)"
        )
        if file:
            self.choose_model(file)
